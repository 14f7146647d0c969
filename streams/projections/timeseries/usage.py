"""Sums up one entity's usage and operations, under DataHub's field names. Points come newest first."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.queries.timeseries import MAX_TABLE_ROWS, CalendarUnit, Grouping, Point
from streams.projections.timeseries.periods import Periods

_HOUR, _DAY = 3_600_000, 86_400_000
# Each reaches one window further back than its name says, because a point's time is its window's start.
_RANGES = {"HOUR": 2 * _HOUR, "DAY": 2 * _DAY, "WEEK": 8 * _DAY, "MONTH": 31 * _DAY}
_RANGES |= {"QUARTER": 92 * _DAY, "HALF_YEAR": 183 * _DAY, "YEAR": 366 * _DAY}
_UNDER_A_DAY = (CalendarUnit.SECOND, CalendarUnit.MINUTE, CalendarUnit.HOUR)
_TOTALS = {
    kind: f"total{kind.title()}s" for kind in ("INSERT", "UPDATE", "DELETE", "CREATE", "ALTER", "DROP")
}
_TOTALS["CUSTOM"] = "totalCustoms"
_TOP_USERS = 5


class Buckets:
    """Calendar periods of one length. Raises `BadRequest` for an unknown time zone."""

    def __init__(self, unit: CalendarUnit = CalendarUnit.DAY, time_zone: str | None = None) -> None:
        self._unit = unit
        self._periods = Periods(Grouping("", unit, time_zone=time_zone or "UTC"), unit)

    def group(self, values: Iterable[Json], time_field: str = "timestampMillis") -> dict[int, list[Json]]:
        """Sorts values into their periods, oldest period first."""
        groups = defaultdict(list)
        for value in values:
            groups[self._periods.number_of(value[time_field])].append(value)
        return dict(sorted(groups.items()))

    def bucket(self, number: int) -> Json:
        return {"bucket": self._periods.start_of(number), "duration": self._unit.value}

    def with_metrics(self, values: Iterable[Json], metrics: Callable[[Sequence[Json]], Json]) -> list[Json]:
        """Lists every period from the first value's to the last's, the empty ones too."""
        groups = self.group(values)
        numbers = range(min(groups), max(groups) + 1) if groups else range(0)
        if len(numbers) > MAX_TABLE_ROWS:
            raise BadRequest(f"the points span over {MAX_TABLE_ROWS} buckets; narrow the range of time")
        return [self.bucket(number) | {"metrics": metrics(groups.get(number, ()))} for number in numbers]


def start_of_range(name: str, now: int) -> int:
    return 0 if name == "ALL" else now - _RANGES[name] - 1


def dataset_usage(buckets: Buckets, points: Iterable[Point]) -> Json:
    values = [point.value() for point in points]
    listed = buckets.with_metrics(values, _dataset_metrics)
    users = _by_key(values, "userCounts", "user", ("count",))
    aggregations = {
        "uniqueUserCount": len(users),
        "users": users,
        "fields": _by_key(values, "fieldCounts", "fieldPath", ("count",)),
        **_sums(("totalSqlQueries",), [each["metrics"] for each in listed]),
    }
    return {"buckets": listed, "aggregations": aggregations}


def dataset_summary(points: Iterable[Point]) -> Json:
    found = dataset_usage(Buckets(), points)["aggregations"]
    return {"queryCountLast30Days": found.get("totalSqlQueries"), **_users_summary(found["users"])}


def view_usage(points: Iterable[Point]) -> Json:
    """Sums up a dashboard's or a chart's windows. A point with no window holds running totals."""
    values = [point.value() for point in points]
    windows = [each for each in values if "eventGranularity" in each]
    users = _by_key(windows, "userCounts", "user", ("usageCount", "viewsCount", "executionsCount"))
    counts = ("viewsCount", "executionsCount")
    return {
        "buckets": Buckets().with_metrics(windows, partial(_sums, ("uniqueUserCount", *counts))),
        "aggregations": {"uniqueUserCount": len(users), "users": users, **_sums(counts, windows)},
        "metrics": [each for each in values if "eventGranularity" not in each],
    }


def view_summary(points: Iterable[Point]) -> Json:
    found = view_usage(points)["aggregations"]
    return {"viewCountLast30Days": found.get("viewsCount"), **_users_summary(found["users"])}


def operations(buckets: Buckets, points: Iterable[Point]) -> Json:
    """Counts operations by when they happened. One that several ingestions report counts once."""
    values = [point.value() for point in points]
    listed = [
        buckets.bucket(number) | {"aggregations": _operation_counts(group)}
        for number, group in buckets.group(values, "lastUpdatedTimestamp").items()
    ]
    return {"buckets": listed, "aggregations": _operation_counts(values)}


def _dataset_metrics(values: Sequence[Json]) -> Json:
    """Adds up a period's windows. Of several reports on one window, the newest holds."""
    windows: dict[tuple[bool, int], Json] = {}
    for value in values:
        is_short = value.get("eventGranularity", {}).get("unit") in _UNDER_A_DAY
        key = is_short, value["timestampMillis"] // (1 if is_short else _DAY)
        windows[key] = value | windows.get(key, {})
    reports = list(windows.values())
    metrics = _sums(("totalSqlQueries",), reports)
    if any("topSqlQueries" in each for each in reports):
        metrics["topSqlQueries"] = list(dict.fromkeys(_items(reports, "topSqlQueries")))
    if len(reports) == 1:
        metrics |= _sums(("uniqueUserCount",), reports)
    elif any("userCounts" in each for each in reports):  # counts of distinct users do not add up
        metrics["uniqueUserCount"] = len({each["user"] for each in _items(reports, "userCounts")})
    return metrics


def _operation_counts(values: Iterable[Json]) -> Json:
    distinct = {
        (it["operationType"], it.get("customOperationType"), it["lastUpdatedTimestamp"]) for it in values
    }
    kinds = Counter(kind for kind, _, _ in distinct)
    customs = Counter(custom for _, custom, _ in distinct if custom)
    return {
        "totalOperations": len(distinct),
        **{name: kinds.get(kind) for kind, name in _TOTALS.items()},
        "customOperationsMap": [{"key": key, "value": customs[key]} for key in sorted(customs)] or None,
    }


def _by_key(values: Iterable[Json], collection: str, key: str, counts: Sequence[str]) -> list[Json]:
    """Adds up the items of a collection by their key, greatest first. Other fields are the newest given."""
    groups = defaultdict(list)
    for item in _items(values, collection):
        groups[item[key]].append(item)
    totals = [
        {name: value for item in reversed(items) for name, value in item.items()} | _sums(counts, items)
        for items in groups.values()
    ]
    return sorted(totals, key=lambda it: ([-it.get(name, 0) for name in counts], it[key]))


def _items(values: Iterable[Json], collection: str) -> list[Any]:
    return [item for value in values for item in value.get(collection, ())]


def _sums(names: Iterable[str], values: Sequence[Mapping[str, int]]) -> Json:
    """Leaves out a count that no value has: unknown is not zero."""
    found = {name: [value[name] for value in values if name in value] for name in names}
    return {name: sum(counts) for name, counts in found.items() if counts}


def _users_summary(users: Sequence[Json]) -> Json:
    return {
        "uniqueUserCountLast30Days": len(users),
        "topUsersLast30Days": [each["user"] for each in users[:_TOP_USERS]],
    }
