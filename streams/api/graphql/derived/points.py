"""Resolves the field of a timeseries aspect."""

from collections.abc import Mapping

from streams.api.graphql.engine.limits import page_of
from streams.api.graphql.engine.nodes import Node
from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.queries.filters import parse_criterion
from streams.model.queries.timeseries import Selection

ARGUMENTS = "(startTimeMillis: Long, endTimeMillis: Long, filter: FilterInput, limit: Int)"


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
        selection = Selection(
            aspect=aspect, entity_type=node.type, urns=urns, start=start, end=end, filter=[criteria]
        )
        return {
            urn: [{"lastObservedMillis": it.system_metadata.get("lastObserved")} | it.value() for it in found]
            for urn, found in node.services.read_points(selection, limit).items()
        }

    return node.read((aspect, node.type, start, end, criteria, limit), load) or []
