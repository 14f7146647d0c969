"""Consumer lag, and repairing the indexes."""

from collections.abc import Sequence
from typing import Literal

from fastapi import APIRouter

from streams.api.http.inputs import BodyAs, Text
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import Admin, Reader
from streams.model.metamodel.schema import Json
from streams.service.pipeline.progress import PartitionLag

router = APIRouter()

_TOPIC_KINDS = {"mcp": "proposals", "mcl": "changes", "mcl-timeseries": "timeseries"}


@router.get("/openapi/operations/messaging/{log}/consumer/lag")
def get_lag(services: Reader, log: Literal["mcp", "mcl", "mcl-timeseries"]) -> JsonReply:
    lags = services.lags_by_group(_TOPIC_KINDS[log])
    groups = {group: {partitions[0].topic: _lag(partitions)} for group, partitions in lags.items()}
    return JsonReply({"transport": "kafka", "consumerGroups": groups})


@router.get("/openapi/operations/elasticSearch/restoreIndices")
def restore_matching(services: Admin, urn: str | None = None, urnLike: str | None = None) -> JsonReply:
    repaired = services.repair_indexes(None if urn is None else [urn], urnLike)
    return JsonReply([{"rowsMigrated": repaired, "ignored": 0}])


@router.post("/openapi/operations/elasticSearch/restoreIndices")
def restore_listed(services: Admin, urns: BodyAs[list[Text]]) -> JsonReply:
    return JsonReply([{"rowsMigrated": services.repair_indexes(urns, None), "ignored": 0}])


def _lag(partitions: Sequence[PartitionLag]) -> Json:
    lags = [each.lag for each in partitions]
    return {
        "partitions": {str(each.partition): {"offset": each.offset, "lag": each.lag} for each in partitions},
        "metrics": {"maxLag": max(lags), "avgLag": sum(lags) // len(lags), "totalLag": sum(lags)},
    }
