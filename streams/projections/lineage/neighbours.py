"""Chooses the edges that one hop of lineage shows."""

from collections.abc import Iterable, Mapping, Sequence

from streams.model.metamodel.schema import Json
from streams.model.queries.graph import Relationship
from streams.model.queries.lineage import Neighbour, View
from streams.model.urns.columns import node_id


def in_window(edge: Relationship, view: View) -> bool:
    """Whether an edge passes DataHub's time filter. Bounds are inclusive; manual and undated edges pass."""
    times = [time for time in (edge.created_on, edge.updated_on) if time is not None]
    return (
        not times
        or edge.is_manual
        or any(
            (view.start is None or view.start <= time) and (view.end is None or time <= view.end)
            for time in times
        )
    )


def one_for_each_node(found: Iterable[Neighbour]) -> list[Neighbour]:
    """Keeps one edge to each node, a manual one or else the oldest, and sorts them by URN."""
    chosen: dict[str, Neighbour] = {}
    for each in sorted(found, key=_preference):
        chosen.setdefault(node_id(each.urn), each)
    return list(chosen.values())


def merge_siblings(
    group: Sequence[str], found: Mapping[str, list[Neighbour]], siblings: Mapping[str, Json]
) -> list[Neighbour]:
    """The neighbours of a group of siblings, seen as one. `siblings` holds the neighbours' own aspects."""
    merged = one_for_each_node(each for member in group for each in found[member] if each.urn not in group)
    shown = {each.urn for each in merged if not each.soft_deleted}
    primaries = {urn for urn in shown if siblings.get(urn, {}).get("primary")}
    return [
        each
        for each in merged
        if each.urn in primaries or primaries.isdisjoint(siblings.get(each.urn, {}).get("siblings", ()))
    ]


def _preference(neighbour: Neighbour) -> tuple[str, bool, int, str]:
    edge = neighbour.relationship
    return node_id(neighbour.urn), not edge.is_manual, edge.since, edge.via or ""
