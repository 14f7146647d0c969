"""Statistics of usage and operations. Each is null for an entity that the token may not read."""

import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial

from streams.api.graphql.engine.fields import Table
from streams.api.graphql.engine.limits import page_of
from streams.api.graphql.engine.nodes import Node
from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.queries.search import Condition, Criterion
from streams.model.queries.timeseries import DEFAULT_POINTS, Point, Selection
from streams.projections.timeseries import usage

_DATASET_USAGE = "datasetUsageStatistics"
_OLDEST = {
    "oldestOperationTime": "operation",
    "oldestDatasetUsageTime": _DATASET_USAGE,
    "oldestDatasetProfileTime": "datasetProfile",
}
_RUNNING_TOTALS = [[Criterion("eventGranularity", condition=Condition.IS_NULL)]]
# A bucket takes memory whether or not it is selected, so it counts against the reply's values.
_VALUES_A_BUCKET = 4


def _summed_up(
    node: Node, key: Hashable, chosen: Selection, sum_up: Callable[[Iterable[Point]], Json]
) -> Json:
    """Sums up the entity's points, with one query for all its peers."""

    def of_one(points: Iterable[Point]) -> Json:
        try:
            found = sum_up(points)
        except BadRequest as error:  # one entity's odd times must not fail its peers
            return {"error": str(error)}
        node.request.budget.count_values(_VALUES_A_BUCKET * len(found.get("buckets", ())))
        return found

    def load(urns: list[str]) -> dict[str, Json]:
        return node.services.sum_up_series(replace(chosen, urns=urns), of_one)

    # Siblings report the same queries, so a sum of theirs would count those twice.
    members = node.group() if chosen.aspect == _DATASET_USAGE else [node]
    found = next(filter(None, (it.read((chosen.aspect, key), load) for it in members)), None) or sum_up([])
    if "error" in found:
        raise BadRequest(found["error"])
    return found | {"buckets": lambda: [bucket | {"resource": node.urn} for bucket in found["buckets"]]}


def _until_now(node: Node, aspect: str, range_name: str, start: int | None = None) -> Selection:
    now = time.time_ns() // 1_000_000
    start = usage.start_of_range(range_name, now) if start is None else start
    return Selection(aspect=aspect, entity_type=node.type, start=start, end=now)


def _dataset_usage(node: Node, given: Json) -> Json:
    range_name, start, zone = given.get("range", "MONTH"), given.get("startTimeMillis"), given.get("timeZone")
    sum_up = partial(usage.dataset_usage, usage.Buckets(time_zone=zone))
    return _summed_up(
        node, (range_name, start, zone), _until_now(node, _DATASET_USAGE, range_name, start), sum_up
    )


def _dataset_summary(node: Node) -> Json:
    return _summed_up(node, "summary", _until_now(node, _DATASET_USAGE, "MONTH"), usage.dataset_summary)


def _operations(node: Node, given: Json) -> Json:
    range_name, zone = given.get("range", "MONTH"), given.get("timeZone")
    sum_up = partial(usage.operations, usage.Buckets(time_zone=zone))
    return _summed_up(node, (range_name, zone), _until_now(node, "operation", range_name), sum_up)


def _capabilities(node: Node) -> Json:
    return {"assetStats": {name: partial(_oldest_time, node, aspect) for name, aspect in _OLDEST.items()}}


def _oldest_time(node: Node, aspect: str) -> int | None:
    def load(urns: list[str]) -> dict[str, int]:
        found = node.services.read_points(Selection(aspect=aspect, entity_type=node.type, urns=urns), 1, True)
        return {urn: points[0].time for urn, points in found.items()}

    members = [node] if aspect == "operation" else node.group()
    times = (member.read((aspect, "oldest"), load) for member in members)
    return min((each for each in times if each is not None), default=None)


def _dashboard_usage(node: Node, given: Json) -> Json:
    start, end = given.get("startTimeMillis"), given.get("endTimeMillis")
    limit = page_of(given, DEFAULT_POINTS, "limit")[1]
    chosen = Selection(aspect="dashboardUsageStatistics", entity_type=node.type, start=start, end=end)
    found = _summed_up(node, (start, end), chosen, usage.view_usage)
    return found | {"metrics": found["metrics"][:limit]}


def _view_summary(aspect: str, node: Node) -> Json:
    def load(urns: list[str]) -> dict[str, int | None]:
        chosen = Selection(aspect=aspect, entity_type=node.type, urns=urns, filter=_RUNNING_TOTALS)
        found = node.services.read_points(chosen, 1)
        return {urn: points[0].value().get("viewsCount") for urn, points in found.items()}

    recent = _summed_up(node, "summary", _until_now(node, aspect, "MONTH"), usage.view_summary)
    return recent | {"viewCount": partial(node.read, (aspect, "views"), load)}


def _if_readable(resolve: Callable[..., Json]) -> Callable[..., Json | None]:
    """Counts of zero would say something false of an entity that the token may not read."""
    return lambda node, *given: resolve(node, *given) if node.services.authorizer.can_read(node.urn) else None


FIELDS: Table = {
    "Dataset": {
        '"Usage by day, over the last month by default. `resource` is ignored, as in DataHub." '
        "usageStats(resource: String, range: TimeRange, startTimeMillis: Long, timeZone: String)"
        ": UsageQueryResult": _if_readable(_dataset_usage),
        "statsSummary: DatasetStatsSummary": _if_readable(_dataset_summary),
        "operationsStats(input: OperationsStatsInput): OperationsQueryResult": _if_readable(_operations),
        "timeseriesCapabilities: TimeseriesCapabilitiesResult": _if_readable(_capabilities),
    },
    "Dashboard": {
        '"`limit` applies to `metrics`." '
        "usageStats(startTimeMillis: Long, endTimeMillis: Long, limit: Int)"
        ": DashboardUsageQueryResult": _if_readable(_dashboard_usage),
        "statsSummary: DashboardStatsSummary": _if_readable(
            partial(_view_summary, "dashboardUsageStatistics")
        ),
    },
    "Chart": {
        "statsSummary: ChartStatsSummary": _if_readable(partial(_view_summary, "chartUsageStatistics"))
    },
    "DashboardUsageMetrics": {"lastViewed": "lastViewedAt"},
}
