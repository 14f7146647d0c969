"""Resolves the field of a timeseries aspect."""

from collections.abc import Mapping
from dataclasses import replace

from streams.api.graphql.engine.limits import page_of
from streams.api.graphql.engine.nodes import Node
from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.queries.filters import parse_criterion
from streams.model.queries.timeseries import Point, Selection

ARGUMENTS = "(startTimeMillis: Long, endTimeMillis: Long, filter: FilterInput, limit: Int)"
# A point takes memory whatever is selected of it, so it counts against the reply's values as it is read.
_POINTS_AT_ONCE, _VALUES_A_POINT = 250_000, 4


def points(aspect: str, node: Node, given: Json) -> list[Json]:
    """Gives the entity's points, newest first, each with the time at which it was ingested."""
    start, end = given.get("startTimeMillis"), given.get("endTimeMillis")
    criteria = tuple(map(parse_criterion, given.get("filter", {}).get("and", ())))
    limit = page_of(given, 100, "limit")[1]
    if not limit:
        raise BadRequest("limit must be at least 1")
    if node.spec is None or aspect not in node.spec.aspects:
        return []

    def load(urns: list[str]) -> Mapping[str, list[Json]]:
        chosen = Selection(aspect=aspect, entity_type=node.type, start=start, end=end, filter=[criteria])
        found: dict[str, list[Json]] = {}
        at_once = _POINTS_AT_ONCE // limit
        for first in range(0, len(urns), at_once):
            series = node.services.read_points(replace(chosen, urns=urns[first : first + at_once]), limit)
            node.request.budget.count_values(_VALUES_A_POINT * sum(map(len, series.values())))
            found |= {urn: list(map(_with_time_observed, each)) for urn, each in series.items()}
        return found

    return node.read((aspect, node.type, start, end, criteria, limit), load) or []


def _with_time_observed(point: Point) -> Json:
    return {"lastObservedMillis": point.system_metadata.get("lastObserved")} | point.value()
