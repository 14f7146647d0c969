"""Renders the web page's descriptions."""

from fastapi import APIRouter

from streams.api.http.inputs import BodyAs, Message
from streams.api.http.replies import JsonReply, records_reply
from streams.api.http.route_privileges import LimitedReader
from streams.errors import BadRequest
from streams.projections.views.markdown import MAX_CHARACTERS, rendered

router = APIRouter(prefix="/api/web")

_MAX_TEXTS = 500


class Texts(Message):
    texts: list[str]


@router.post("/markdown")
def render_markdown(_: LimitedReader, body: BodyAs[Texts]) -> JsonReply:
    """Renders each text as a tree of sanitised elements."""
    if len(body.texts) > _MAX_TEXTS or sum(map(len, body.texts)) > MAX_CHARACTERS:
        raise BadRequest(f"one request can have {_MAX_TEXTS} texts, of {MAX_CHARACTERS} characters in all")
    return records_reply(results=list(map(rendered, body.texts)))
