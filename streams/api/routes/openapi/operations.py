"""Consumer lag, and reading and repairing the indexes."""

from collections.abc import Sequence
from typing import Annotated, Literal

from fastapi import APIRouter
from msgspec import Meta

from streams.api.datahub import targets
from streams.api.http.inputs import MAX_PAGE_SIZE, BodyAs, Text
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import Admin, LimitedReader, Reader
from streams.model.metamodel.schema import Json
from streams.service.pipeline.progress import PartitionLag

router = APIRouter()

_TOPIC_KINDS = {"mcp": "proposals", "mcl": "changes", "mcl-timeseries": "timeseries"}

Urns = Annotated[list[str], Meta(max_length=MAX_PAGE_SIZE)]


@router.get("/openapi/operations/messaging/{log}/consumer/lag")
def get_lag(services: Reader, log: Literal["mcp", "mcl", "mcl-timeseries"]) -> JsonReply:
    """Gives the lag of each group that reads the topic."""
    lags = services.lags_by_group(_TOPIC_KINDS[log])
    groups = {group: {partitions[0].topic: _lag(partitions)} for group, partitions in lags.items()}
    return JsonReply({"transport": "kafka", "consumerGroups": groups})


@router.post("/openapi/operations/elasticSearch/entity/raw")
def get_search_documents(services: LimitedReader, urns: BodyAs[Urns]) -> JsonReply:
    """Gives the search document of each listed entity that has one, under DataHub's field names."""
    return JsonReply(services.raw_documents([targets.readable(services, text)[0] for text in urns]))


@router.get("/openapi/operations/elasticSearch/restoreIndices")
def restore_matching(services: Admin, urn: str | None = None, urnLike: str | None = None) -> JsonReply:
    """Repairs the indexes for one URN, for those like a pattern, or for all."""
    repaired = services.repair_indexes(None if urn is None else [urn], urnLike)
    return JsonReply([{"rowsMigrated": repaired, "ignored": 0}])


@router.post("/openapi/operations/elasticSearch/restoreIndices")
def restore_listed(services: Admin, urns: BodyAs[list[Text]]) -> JsonReply:
    """Repairs the indexes for the listed URNs."""
    return JsonReply([{"rowsMigrated": services.repair_indexes(urns, None), "ignored": 0}])


def _lag(partitions: Sequence[PartitionLag]) -> Json:
    lags = [each.lag for each in partitions]
    return {
        "partitions": {str(each.partition): {"offset": each.offset, "lag": each.lag} for each in partitions},
        "metrics": {"maxLag": max(lags), "avgLag": sum(lags) // len(lags), "totalLag": sum(lags)},
    }
