"""Consumer lag, and repairing the indexes."""

from collections.abc import Sequence
from typing import Annotated, Literal

from fastapi import APIRouter

from streams.api.http.authentication import Admin, Reader
from streams.api.http.inputs import Message, Services, Text, body_as
from streams.api.http.replies import JsonReply
from streams.model.metamodel.schema import Json
from streams.service.backend import Backend
from streams.service.indexing.verify import verify
from streams.service.pipeline.progress import PartitionLag, partition_lags
from streams.service.pipeline.roles import ROLES
from streams.service.read.listing import check_like
from streams.service.search.queries import refresh

router = APIRouter()

_TOPIC_KINDS = {"mcp": "proposals", "mcl": "changes", "mcl-timeseries": "timeseries"}


class RestoreRequest(Message):
    urn: Text | None = None
    urn_like: Text | None = None


@router.get("/openapi/operations/messaging/{log}/consumer/lag")
def get_lag(backend: Services, _: Reader, log: Literal["mcp", "mcl", "mcl-timeseries"]) -> JsonReply:
    kind = _TOPIC_KINDS[log]
    topic = getattr(backend.topics, kind)
    groups = {
        backend.group(role.name): {
            topic: _lag([it for it in partition_lags(backend, role) if it.topic == topic])
        }
        for role in ROLES.values()
        if kind in role.topic_kinds
    }
    return JsonReply({"transport": "kafka", "consumerGroups": groups})


@router.post("/aspects?action=restoreIndices")
@router.post("/operations?action=restoreIndices")
def restore_indices(
    backend: Services, _: Admin, body: Annotated[RestoreRequest, body_as(RestoreRequest)]
) -> JsonReply:
    repaired = _repair(backend, None if body.urn is None else [body.urn], body.urn_like)
    return JsonReply({"value": f"repaired {repaired} differences between the indexes and the store"})


@router.get("/openapi/operations/elasticSearch/restoreIndices")
def restore_matching(
    backend: Services, _: Admin, urn: str | None = None, urnLike: str | None = None
) -> JsonReply:
    return JsonReply(
        [{"rowsMigrated": _repair(backend, None if urn is None else [urn], urnLike), "ignored": 0}]
    )


@router.post("/openapi/operations/elasticSearch/restoreIndices")
def restore_listed(backend: Services, _: Admin, urns: Annotated[list[str], body_as(list[Text])]) -> JsonReply:
    return JsonReply([{"rowsMigrated": _repair(backend, urns, None), "ignored": 0}])


def _repair(backend: Backend, urns: Sequence[str] | None, like: str | None) -> int:
    check_like(like or "")
    repaired = sum(drift.repaired for drift in verify(backend, repair=True, urns=urns, like=like))
    refresh(backend)
    return repaired


def _lag(partitions: Sequence[PartitionLag]) -> Json:
    lags = [each.lag for each in partitions]
    return {
        "partitions": {str(each.partition): {"offset": each.offset, "lag": each.lag} for each in partitions},
        "metrics": {"maxLag": max(lags), "avgLag": sum(lags) // len(lags), "totalLag": sum(lags)},
    }
