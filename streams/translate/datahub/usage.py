"""Legacy usage aggregations, which are points of `datasetUsageStatistics` under other field names."""

from typing import Any

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import ChangeType, Proposal
from streams.translate.datahub.fields import expect, optional, payload_of

_SAME_NAME = ("uniqueUserCount", "totalSqlQueries", "topSqlQueries")
# An aggregation may count a user by e-mail address alone, and the aspect needs a URN.
_UNKNOWN_USER = "urn:li:corpuser:unknown"


def proposal_of_usage(aggregation: object) -> Proposal:
    fields: Json = expect(dict, aggregation, "usage")
    metrics: Json = expect(dict, fields.get("metrics"), "metrics")
    point = {
        "timestampMillis": expect(int, fields.get("bucket"), "bucket"),
        "eventGranularity": {"unit": expect(str, fields.get("duration"), "duration"), "multiple": 1},
        **{name: metrics.get(name) for name in _SAME_NAME},
    }
    if (users := _objects(metrics, "users")) is not None:
        point["userCounts"] = [{"user": _UNKNOWN_USER, **_present(user)} for user in users]
    if (columns := _objects(metrics, "fields")) is not None:
        point["fieldCounts"] = [
            {"fieldPath": each.get("fieldName"), "count": each.get("count")} for each in columns
        ]
    urn = expect(str, fields.get("resource"), "resource")
    return Proposal("dataset", urn, ChangeType.UPSERT, "datasetUsageStatistics", payload_of(_present(point)))


def _objects(metrics: Json, name: str) -> list[Json] | None:
    items: list[Any] | None = optional(list, metrics.get(name), f"metrics.{name}")
    if items is None:
        return None
    return [expect(dict, item, f"metrics.{name}[{index}]") for index, item in enumerate(items)]


def _present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
