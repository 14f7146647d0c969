"""Makes one node of each group of siblings. One member, its leader, gives the node its URN."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from streams.model.queries.lineage import LineageGraph, Walk


class Nodes:
    """The groups that an answer has met. An entity stays in the first group that takes it."""

    def __init__(self, start: str) -> None:
        self._start = start
        self._members: dict[str, list[str]] = {}

    def add(self, groups: Iterable[Sequence[str]]) -> None:
        """Takes groups whose primary members come first. The start leads its own."""
        for group in groups:
            new = sorted((it for it in group if it not in self._members), key=lambda it: it != self._start)
            self._members |= dict.fromkeys(new, new)

    def leader(self, urn: str) -> str:
        return self._members[urn][0] if urn in self._members else urn

    def members(self, urn: str) -> list[str]:
        return self._members.get(urn) or [urn]

    def siblings(self, leader: str) -> list[str]:
        return self.members(leader)[1:]


def nodes_of(walk: Walk) -> Nodes:
    nodes = Nodes(walk.start)
    nodes.add(walk.groups.values())
    return nodes


def one_for_each_group(graph: LineageGraph) -> LineageGraph:
    """Keeps the leaders among the results, and the edges between groups. These keep their own ends."""
    if not graph.walk.groups:
        return graph
    leader = nodes_of(graph.walk).leader
    results = [each for each in graph.walk.results if leader(each.urn) == each.urn]
    edges = [edge for edge in graph.edges if leader(edge.source) != leader(edge.destination)]
    return LineageGraph(replace(graph.walk, results=results), edges)


def between_leaders(graph: LineageGraph) -> LineageGraph:
    """Moves paths and edges onto the leaders, for a drawing. Of edges that then coincide, one is kept."""
    if not graph.walk.groups:
        return graph
    leader = nodes_of(graph.walk).leader
    results = [replace(each, path=tuple(map(leader, each.path))) for each in graph.walk.results]
    moved = (
        replace(edge, source=leader(edge.source), destination=leader(edge.destination))
        for edge in sorted(graph.edges, key=lambda edge: edge.is_manual)
    )
    edges = {(edge.upstream, edge.downstream, edge.via or ""): edge for edge in moved}
    return LineageGraph(replace(graph.walk, results=results), [edges[link] for link in sorted(edges)])
