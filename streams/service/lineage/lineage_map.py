"""Lineage as the web page draws it."""

from msgspec import Struct

from streams.model.queries.lineage import Direction, LineageQuery, View
from streams.model.urns.columns import column_id, split_column
from streams.projections.lineage.lineage_map import (
    MAX_COUNTED,
    MAX_NODES,
    LineageMap,
    MapRequest,
    choose,
)
from streams.projections.lineage.siblings import Nodes
from streams.rules.lineage.edge_locations import JOINABLE_TYPES, ColumnEdge
from streams.service.backend import Backend
from streams.service.lineage import walks as lineage
from streams.service.lineage.drawn_graph import DrawnGraph, MergedGraph
from streams.service.lineage.sibling_groups import with_groups

__all__ = [
    "JOINABLE_TYPES",
    "MAX_COUNTED",
    "MapRequest",
    "Trail",
    "column_trail",
    "drawn_neighbours",
    "lineage_map",
]


class ColumnLink(Struct, frozen=True):
    # Each is an entity's URN and a column's identity.
    upstream: tuple[str, str]
    downstream: tuple[str, str]
    transformation: str | None
    # Whether the downstream dataset states it. A job's or a chart's cannot be removed by hand.
    removable: bool


class Trail(Struct, frozen=True):
    """Where a column comes from and where it goes."""

    links: list[ColumnLink]
    cut_off: bool
    narrowed: bool

    def entities(self) -> list[str]:
        return [end[0] for link in self.links for end in (link.upstream, link.downstream)]


def lineage_map(backend: Backend, request: MapRequest, view: View) -> LineageMap:
    with backend.storage.graph_snapshot() as work:
        lineage.check_kept(work, view)
        if not request.merge_siblings:
            return choose(request, DrawnGraph(work, view))
        return with_groups(
            work, view, lambda groups: MergedGraph(work, view, groups, Nodes(request.centre)).map(request)
        )


def drawn_neighbours(
    backend: Backend,
    view: View,
    urn: str,
    direction: Direction,
    count: int | None,
    merge_siblings: bool = False,
) -> list[str]:
    """Lists a node's first neighbours that can be drawn, by URN, or all of them for None."""
    with backend.storage.graph_snapshot() as work:
        lineage.check_kept(work, view)
        if not merge_siblings:
            return DrawnGraph(work, view).urns([urn], direction, count)[urn]
        return with_groups(
            work,
            view,
            lambda groups: MergedGraph(work, view, groups, Nodes(urn)).urns([urn], direction, count)[urn],
        )


def column_trail(backend: Backend, urn: str, column: str, view: View) -> Trail:
    start = lineage.find_column(backend, urn, column)
    graphs = [
        lineage.lineage_graph(backend, LineageQuery(start, direction, view=view, limit=MAX_NODES // 2))
        for direction in Direction
    ]
    links = [
        ColumnLink(upstream, downstream, edge.transformation, edge.aspect == ColumnEdge.aspect)
        for graph in graphs
        for edge in graph.edges
        if (upstream := _end(edge.upstream)) and (downstream := _end(edge.downstream))
    ]
    walks = [graph.walk for graph in graphs]
    return Trail(
        list(dict.fromkeys(links)), any(it.cut_off for it in walks), any(it.narrowed for it in walks)
    )


def _end(urn: str) -> tuple[str, str] | None:
    column = split_column(urn)
    return column and (column[0], column_id(column[1]))
