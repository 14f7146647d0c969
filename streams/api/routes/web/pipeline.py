"""The web page's pipeline. A failed record can be about any entity, so limited tokens stay out."""

import time
from typing import Annotated

from fastapi import APIRouter
from msgspec import Struct
from msgspec.structs import asdict

from streams.api.http.authentication import Admin, Reader
from streams.api.http.inputs import OffsetParam, Services, Text, body_as
from streams.api.http.records import records_reply
from streams.api.http.replies import JsonReply
from streams.errors import BadRequest
from streams.service.pipeline.failures import Selection, find_failure, list_failures
from streams.service.pipeline.replay import replay
from streams.service.pipeline.roles import ROLES
from streams.service.pipeline.status import pipeline_status

router = APIRouter(prefix="/api/web")

_PAGE = 20


class Replaying(Struct):
    ids: list[int] = []
    cause: Text | None = None
    force: bool = False


@router.get("/status")
def status(backend: Services, caller: Reader) -> JsonReply:
    found = pipeline_status(backend)
    return records_reply(
        clock=time.time(),
        roles=[asdict(each) | {"writes": ROLES[each.role].writes} for each in found.roles],
        workers=found.workers,
        outbox_messages=found.outbox_messages,
        failed=found.failed,
        lost=found.lost,
    )


@router.get("/failures")
def failures(
    backend: Services, caller: Reader, cause: str | None = None, start: OffsetParam = 0
) -> JsonReply:
    page = list_failures(backend, Selection(cause=cause), start, _PAGE)
    return records_reply(**asdict(page), page_size=_PAGE)


@router.get("/failures/{failure_id}")
def failure(backend: Services, caller: Reader, failure_id: int) -> JsonReply:
    return JsonReply(find_failure(backend, failure_id))


# A record is replayed as the actor who sent it, whatever it changes.
@router.post("/failures/replay")
def replay_failures(
    backend: Services, caller: Admin, asked: Annotated[Replaying, body_as(Replaying)]
) -> JsonReply:
    if not asked.ids and not asked.cause:
        raise BadRequest("name the failures to replay, by ids or by cause")
    return records_reply(**asdict(replay(backend, Selection(asked.ids, cause=asked.cause), asked.force)))
