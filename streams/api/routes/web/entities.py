"""The web page's session, and an entity's history."""

from fastapi import APIRouter
from msgspec.structs import asdict

from streams.api.datahub import targets
from streams.api.http.inputs import CountParam
from streams.api.http.replies import JsonReply, records_reply
from streams.api.http.route_privileges import AnyCaller, LimitedReader
from streams.service.lineage.lineage_map import JOINABLE_TYPES

router = APIRouter(prefix="/api/web")

_DIFFERENCES = 200


@router.get("/session")
def session(services: AnyCaller) -> JsonReply:
    return records_reply(
        tokens=services.tokens_are_on,
        actor=services.authorizer.actor,
        **services.authorizer.abilities(),
        joinable_types=JOINABLE_TYPES,
    )


@router.get("/history")
def history(services: LimitedReader, urn: str, count: CountParam = 50) -> JsonReply:
    urn, _ = targets.readable(services, urn)
    versions = services.history_of(urn, limit=count + 1)
    results = [
        asdict(each)
        | {"value": None, "differences": each.differences[:_DIFFERENCES], "changes": len(each.differences)}
        for each in versions[:count]
    ]
    summaries = services.summaries_of(each.actor for each in versions)
    return records_reply(results=results, has_more=len(versions) > count, summaries=summaries)
