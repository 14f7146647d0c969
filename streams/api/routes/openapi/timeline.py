"""An entity's changes over time."""

import msgspec
from fastapi import APIRouter

from streams.api.datahub import targets
from streams.api.http.inputs import ListParam, MillisParam, PathUrn, listed
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import LimitedReader

router = APIRouter()

_LAST_WEEK = -1


@router.get("/openapi/timeline/v1/{urn:path}")
@router.get("/openapi/v2/timeline/v1/{urn:path}")
def get_timeline(
    services: LimitedReader,
    text: PathUrn,
    categories: ListParam = None,
    startTime: MillisParam = None,
    endTime: MillisParam = None,
    raw: bool = False,
) -> JsonReply:
    """Lists an entity's changes: those of the last 7 days, unless `startTime` is given."""
    urn, _ = targets.readable(services, text)
    start = _LAST_WEEK if startTime is None else startTime
    transactions = services.timeline_of(urn, listed(categories) or None, start=start, end=endTime, raw=raw)
    return JsonReply(msgspec.to_builtins(transactions))
