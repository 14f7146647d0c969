"""What counts as an owner, a description, a sighting and a use, for the filters that find what needs care."""

from collections.abc import Mapping
from functools import cache

from streams.model.curation import description_location
from streams.model.metamodel.registry import EntitySpec, Model
from streams.model.metamodel.schema import Json
from streams.model.queries.care import HAS_DOWNSTREAMS, IS_OWNED, LAST_USED
from streams.projections.graph.relationships import lineage_flows
from streams.projections.views.descriptions import description_of

# A point of usage in which none of these has a positive number or an item says that there was none.
SIGNS_OF_USE = (
    *("totalSqlQueries", "topSqlQueries", "queryCount", "uniqueUserCount", "userCounts", "count"),
    *("viewsCount", "agentViewsCount", "executionsCount", "lastViewedAt", "lastExecutedAt"),
)
_TOTALS = ("viewsCount", "executionsCount")
# What people edit on any type. Nothing else marks their edits, which name no run, as many producers don't.
_EDITED = {
    *("ownership", "globalTags", "glossaryTerms", "domains", "applications", "dataProducts", "status"),
    *("deprecation", "documentation", "institutionalMemory", "structuredProperties", "forms", "embed"),
    *("versionProperties", "businessAttributes", "groupMembership", "nativeGroupMembership", "documentInfo"),
}
_DAY = 86_400_000
_MILLIS_IN = {"SECOND": 1_000, "MINUTE": 60_000, "HOUR": 3_600_000, "DAY": _DAY, "WEEK": 7 * _DAY}
_MILLIS_IN |= {"MONTH": 31 * _DAY, "QUARTER": 92 * _DAY, "YEAR": 366 * _DAY}


def has_field(model: Model, entity: EntitySpec, field: str) -> bool:
    """Whether the question makes sense for a type. A container is not unused, and a user not unowned."""
    if field == IS_OWNED:
        return "ownership" in entity.aspects
    if field == LAST_USED:
        return usage_aspect(entity) is not None
    return field != HAS_DOWNSTREAMS or entity.name in _types_with_lineage(model)


def is_owned(aspects: Mapping[str, Json]) -> bool:
    return bool(aspects.get("ownership", {}).get("owners"))


def describing_aspects(entity: EntitySpec) -> list[str]:
    """The aspects that `description_of` reads."""
    names: list[str] = []
    description_of(entity, names.append)
    return names


def edited_aspects(entity: EntitySpec) -> list[str]:
    """The aspects of which a change is taken for a person's, unless it names a run or a pipeline."""
    described_in = (description_location(entity) or ("",))[0]
    return [it for it in entity.aspects if it in _EDITED or it == described_in or "editable" in it.lower()]


def usage_aspect(entity: EntitySpec) -> str | None:
    name = f"{entity.name}UsageStatistics"
    return name if name in entity.aspects else None


def was_used(since: int, newest: Json | None, before: Json | None) -> bool:
    """Whether there was a use from `since` on. What a point leaves open counts as one.

    `newest` is the last point from then on that has a sign of use, and `before` the last one before then,
    if that has one.
    """
    if newest is None:
        return before is not None and _end_of(before) > since
    if not _is_running_total(newest):
        return True
    if newest.get("lastViewedAt"):
        return bool(newest["lastViewedAt"] >= since)
    if before is None or not _is_running_total(before):
        return True
    return any(newest.get(name) != before.get(name) for name in _TOTALS)


def _is_running_total(point: Json) -> bool:
    return "eventGranularity" not in point and any(name in point for name in (*_TOTALS, "lastViewedAt"))


def _end_of(point: Json) -> int:
    """When a point's window ends. Its own time is the start."""
    window = point.get("eventGranularity")
    length = _MILLIS_IN[window["unit"]] * window.get("multiple", 1) if window else 0
    return int(point["timestampMillis"] + length)


@cache
def _types_with_lineage(model: Model) -> set[str]:
    """Columns are left out: a reader of a table need not say which of them it reads."""
    pairs = ((source, other) for source in model.entities for _, other in lineage_flows(model, source))
    return {name for pair in pairs for name in pair} - {"schemaField"}
