"""The web page's session, and an entity's history."""

from uuid import uuid4

from fastapi import APIRouter
from msgspec.structs import asdict

from streams.api.datahub import targets
from streams.api.http.inputs import CountParam
from streams.api.http.replies import JsonReply, records_reply
from streams.api.http.route_privileges import AnyCaller, LimitedReader
from streams.model.urns.urn import make_urn
from streams.projections.views.changes import Mention
from streams.service.lineage.lineage_map import JOINABLE_TYPES

router = APIRouter(prefix="/api/web")

_CREATED = ("tag", "glossaryTerm", "domain", "incident")
_SENTENCES, _DIFFERENCES = 6, 200


@router.get("/session")
def session(services: AnyCaller) -> JsonReply:
    return records_reply(
        tokens=services.tokens_are_on,
        actor=services.authorizer.actor,
        **services.authorizer.abilities(),
        # A new one has a random id, which only a pattern for its whole type is sure to cover.
        creatable_types=[it for it in _CREATED if services.authorizer.can_write(make_urn(it, str(uuid4())))],
        joinable_types=JOINABLE_TYPES,
    )


@router.get("/history")
def history(services: LimitedReader, urn: str, count: CountParam = 50, apart: bool = False) -> JsonReply:
    changes = services.changes_of(targets.readable(services, urn)[0], count + 1, apart)
    parts = (part for each in changes for said in each.sentences[:_SENTENCES] for part in said)
    named = [*(it.urn for it in parts if isinstance(it, Mention)), *(it.version.actor for it in changes)]
    results = [
        asdict(each.version)
        | asdict(each)
        | {
            "version": each.version.version,
            "value": None,
            "summary": None,
            "sentences": each.sentences[:_SENTENCES],
            "unsaid": len(each.sentences[_SENTENCES:]),
            "differences": each.version.differences[:_DIFFERENCES],
            "changes": len(each.version.differences),
        }
        for each in changes[:count]
    ]
    return records_reply(
        results=results, has_more=len(changes) > count, summaries=services.summaries_of(named)
    )
