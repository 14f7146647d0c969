"""Who is looking at the web page, and an entity's page."""

from fastapi import APIRouter
from msgspec.structs import asdict

from streams.api.datahub import targets
from streams.api.http.authentication import AnyCaller, LimitedReader
from streams.api.http.inputs import CountParam, OffsetParam, Services
from streams.api.http.records import records_reply
from streams.api.http.replies import JsonReply
from streams.model.privileges import Privilege
from streams.service.lineage.lineage_map import JOINABLE_TYPES
from streams.service.read import profile, timeline
from streams.service.read.summaries import summaries_of

router = APIRouter(prefix="/api/web")

_DIFFERENCES = 200


@router.get("/session")
def session(backend: Services, caller: AnyCaller) -> JsonReply:
    return records_reply(
        tokens=backend.settings.api_tokens,
        actor=caller.actor,
        may_read=caller.has(Privilege.READ),
        may_edit_lineage=caller.has(Privilege.EDIT_LINEAGE),
        may_replay=caller.patterns(Privilege.ADMIN) is None,
        joinable_types=JOINABLE_TYPES,
    )


@router.get("/entity")
def entity(backend: Services, caller: LimitedReader, urn: str) -> JsonReply:
    urn, _ = targets.readable(backend.model, caller, urn)
    found = profile.profile(backend, urn)
    return records_reply(
        urn=urn, **asdict(found), cards=summaries_of(backend, caller, [urn, *found.mentions()])
    )


@router.get("/members")
def members(backend: Services, caller: LimitedReader, urn: str) -> JsonReply:
    urns, has_more = profile.members(backend, caller, targets.readable(backend.model, caller, urn)[0])
    return records_reply(results=list(summaries_of(backend, caller, urns).values()), has_more=has_more)


@router.get("/runs")
def runs(backend: Services, caller: LimitedReader, urn: str, start: OffsetParam = 0) -> JsonReply:
    total, page = profile.runs(backend, caller, targets.readable(backend.model, caller, urn)[0], start)
    cards = summaries_of(backend, caller, (run.job for run in page if run.job))
    return records_reply(total=total, page_size=profile.RUNS_PER_PAGE, results=page, cards=cards)


@router.get("/history")
def history(backend: Services, caller: LimitedReader, urn: str, count: CountParam = 50) -> JsonReply:
    urn, _ = targets.readable(backend.model, caller, urn)
    versions = timeline.history(backend, urn, limit=count + 1)
    results = [
        asdict(each)
        | {"value": None, "differences": each.differences[:_DIFFERENCES], "changes": len(each.differences)}
        for each in versions[:count]
    ]
    cards = summaries_of(backend, caller, (each.actor for each in versions))
    return records_reply(results=results, has_more=len(versions) > count, cards=cards)
