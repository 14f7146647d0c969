"""Rest.li's statistics of a dataset's usage."""

import time
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter
from msgspec import Meta

from streams.api.datahub import targets
from streams.api.http.inputs import BodyAs, Message, Millis
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import LimitedReader
from streams.model.metamodel.schema import Json
from streams.model.queries.timeseries import CalendarUnit, Selection
from streams.projections.timeseries import usage
from streams.service.auth.guarded_services import GuardedServices

router = APIRouter()


class UsageRequest(Message, kw_only=True):
    resource: str
    duration: Literal["HOUR", "DAY", "WEEK", "MONTH", "YEAR"]
    time_zone: str | None = None


class UsageBetween(UsageRequest):
    start_time: Millis | None = None
    end_time: Millis | None = None
    max_buckets: Annotated[int, Meta(ge=1)] | None = None


class RecentUsage(UsageRequest):
    range_from_end: Literal["HOUR", "DAY", "WEEK", "MONTH", "QUARTER", "HALF_YEAR", "YEAR", "ALL"]


@router.post("/usageStats?action=query")
def query_usage(services: LimitedReader, body: BodyAs[UsageBetween]) -> JsonReply:
    """Sums up a dataset's usage between two times. `maxBuckets` keeps the newest buckets."""
    found = _usage(services, body, body.start_time, body.end_time)
    return JsonReply({"value": found | {"buckets": found["buckets"][-(body.max_buckets or 0) :]}})


@router.post("/usageStats?action=queryRange")
def query_recent_usage(services: LimitedReader, body: BodyAs[RecentUsage]) -> JsonReply:
    """Sums up a dataset's usage over a range of time that ends now."""
    now = time.time_ns() // 1_000_000
    return JsonReply({"value": _usage(services, body, usage.start_of_range(body.range_from_end, now), now)})


def _usage(services: GuardedServices, body: UsageRequest, start: int | None, end: int | None) -> Json:
    urn, spec = targets.readable(services, body.resource)
    sum_up = partial(usage.dataset_usage, usage.Buckets(CalendarUnit(body.duration), body.time_zone))
    chosen = Selection(
        aspect="datasetUsageStatistics", entity_type=spec.name, urns=[urn], start=start, end=end
    )
    found = services.sum_up_series(chosen, sum_up).get(urn) or sum_up([])
    fields = [{"fieldName": it["fieldPath"], "count": it["count"]} for it in found["aggregations"]["fields"]]
    return {
        "buckets": [bucket | {"resource": urn} for bucket in found["buckets"]],
        "aggregations": found["aggregations"] | {"fields": fields},
    }
