"""The pipeline's status and failures. A failure can be about any entity, so limited tokens are refused."""

import time
from typing import Annotated

from fastapi import APIRouter, Path
from msgspec import Struct
from msgspec.structs import asdict

from streams.api.http.inputs import BodyAs, OffsetParam, Text
from streams.api.http.replies import JsonReply, records_reply
from streams.api.http.route_privileges import Admin, Reader
from streams.errors import BadRequest
from streams.service.pipeline.failures import Selection
from streams.service.pipeline.roles import ROLES

router = APIRouter(prefix="/api/web")

_PAGE = 20
_SHOWN_LOOPS = 10


class Replaying(Struct):
    ids: list[int] = []
    cause: Text | None = None
    force: bool = False


@router.get("/status")
def status(services: Reader) -> JsonReply:
    found = services.pipeline_status(loops_as_problems=False)  # the page shows them as a table
    return records_reply(
        clock=time.time(),
        roles=[asdict(each) | {"writes": ROLES[each.role].writes} for each in found.roles],
        workers=found.workers,
        outbox_messages=found.outbox_messages,
        failed=found.failed,
        lost=found.lost,
        hooks=found.hooks,
        loops=found.loops,
        summaries=services.summaries_of(each.urn for each in found.loops[:_SHOWN_LOOPS]),
        problems=found.problems,
    )


@router.get("/failures")
def failures(services: Reader, cause: str | None = None, start: OffsetParam = 0) -> JsonReply:
    page = services.list_failures(Selection(cause=cause), start, _PAGE)
    return records_reply(**asdict(page), page_size=_PAGE)


@router.get("/failures/{failure_id}")
def failure(services: Reader, failure_id: int) -> JsonReply:
    return JsonReply(services.find_failure(failure_id))


@router.post("/failures/replay")
def replay_failures(services: Admin, asked: BodyAs[Replaying]) -> JsonReply:
    if not asked.ids and not asked.cause:
        raise BadRequest("name the failures to replay, by ids or by cause")
    return records_reply(**asdict(services.replay(Selection(asked.ids, cause=asked.cause), asked.force)))


@router.get("/replays/{submission}")
def replay_outcome(services: Reader, submission: Annotated[str, Path(pattern="^[0-9a-f]{32}$")]) -> JsonReply:
    receipt = services.receipt_of(submission)
    refused = services.list_failures(Selection(run=submission), 0, 1, False).results if receipt.failed else []
    return records_reply(
        applied=receipt.applied,
        unchanged=receipt.unchanged,
        failed=receipt.failed,
        reason=refused[0].reason if refused else None,
    )
