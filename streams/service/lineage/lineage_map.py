"""Lineage as the web page draws it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from msgspec import Struct

from streams.model.queries.lineage import Direction, First, LineageQuery, Neighbour, Only, View
from streams.model.urns.columns import column_id, split_column
from streams.projections.lineage.lineage_map import (
    FAN_OUT,
    MAX_COUNTED,
    MAX_NODES,
    Graph,
    LineageMap,
    MapRequest,
    choose,
)
from streams.projections.lineage.walks import blocks_lineage
from streams.rules.lineage.edge_locations import JOINABLE_TYPES
from streams.service.backend import Backend
from streams.service.lineage import walks as lineage
from streams.service.lineage.neighbours import GROWTH, OneHop
from streams.storage.ports.unit_of_work import UnitOfWork

__all__ = [
    "JOINABLE_TYPES",
    "MAX_COUNTED",
    "MapRequest",
    "Trail",
    "column_trail",
    "drawn_neighbours",
    "lineage_map",
]

# The neighbours to draw are chosen from the first so many by URN, and as many that were added by hand.
_CANDIDATES = 50


class ColumnLink(Struct, frozen=True):
    # Each is an entity's URN and a column's identity.
    upstream: tuple[str, str]
    downstream: tuple[str, str]
    transformation: str | None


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
        return choose(request, _DrawnGraph(work, view))


def drawn_neighbours(
    backend: Backend, view: View, urn: str, direction: Direction, count: int | None
) -> list[str]:
    """Lists a node's first neighbours that can be drawn, by URN, or all of them for None."""
    with backend.storage.graph_snapshot() as work:
        lineage.check_kept(work, view)
        return _DrawnGraph(work, view).urns([urn], direction, count)[urn]


@dataclass(frozen=True)
class _DrawnGraph(Graph):
    """A soft-deleted job is not drawn. A soft-deleted table is, as data still reached what is beyond."""

    work: UnitOfWork
    view: View

    def first(self, urns: Sequence[str], direction: Direction) -> tuple[dict[str, list[Neighbour]], set[str]]:
        hop, first = OneHop(self.work, direction, self.view), First(_CANDIDATES)
        found: dict[str, list[Neighbour]] = {}
        wide: set[str] = set()
        while urns:
            around, ends = hop.neighbours(urns, first)
            found |= _drawn(around)
            wide = wide - set(urns) | ends.keys()
            urns, first = [urn for urn in ends if len(found[urn]) < FAN_OUT], First(first.count * GROWTH)
        return found, wide

    def among(
        self, urns: Sequence[str], others: Collection[str], direction: Direction
    ) -> dict[str, list[Neighbour]]:
        return _drawn(OneHop(self.work, direction, self.view).neighbours(urns, Only(tuple(others)))[0])

    def count(self, urns: Sequence[str], direction: Direction) -> dict[str, tuple[int, bool]]:
        found = self.urns(urns, direction, MAX_COUNTED + 1)
        return {urn: (min(len(each), MAX_COUNTED), len(each) > MAX_COUNTED) for urn, each in found.items()}

    def urns(self, urns: Sequence[str], direction: Direction, count: int | None) -> dict[str, list[str]]:
        """Lists each node's first neighbours, or all for None, and reads more while too few can be drawn."""
        hop = OneHop(self.work, direction, self.view)
        first = None if count is None else First(count + _CANDIDATES)
        found: dict[str, list[str]] = {}
        while urns:
            steps, ends = hop.steps(urns, first)
            for urn, around in steps.items():
                known = (around[node] for node in sorted(around) if urn not in ends or node <= ends[urn])
                drawn = [far for _, far, _, deleted, _ in known if not blocks_lineage(far, deleted)]
                found[urn] = drawn[:count]
            urns = [urn for urn in ends if len(found[urn]) != count]
            first = first and First(first.count * GROWTH)
        return found


def _drawn(found: dict[str, list[Neighbour]]) -> dict[str, list[Neighbour]]:
    return {
        urn: [each for each in around if not blocks_lineage(each.urn, each.soft_deleted)]
        for urn, around in found.items()
    }


def column_trail(backend: Backend, urn: str, column: str, view: View) -> Trail:
    start = lineage.find_column(backend, urn, column)
    graphs = [
        lineage.lineage_graph(backend, LineageQuery(start, direction, view=view, limit=MAX_NODES // 2))
        for direction in Direction
    ]
    links = [
        ColumnLink(upstream, downstream, edge.transformation)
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
