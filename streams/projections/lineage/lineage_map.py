"""Chooses the part of the lineage that a picture shows, so that it stays small however large the graph is."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from streams.model.queries.graph import Relationship
from streams.model.queries.lineage import Direction, Neighbour

FAN_OUT = 10
MAX_NODES = 150
# A node's neighbours are counted no further than this.
MAX_COUNTED = 1_000


class Graph(Protocol):
    """Finds the neighbours that can be drawn. A node of several siblings may come once for each edge."""

    def first(
        self, urns: Sequence[str], direction: Direction
    ) -> tuple[Mapping[str, list[Neighbour]], set[str]]:
        """Gives the neighbours from which each node's first are chosen, and the nodes that may have more."""

    def among(
        self, urns: Sequence[str], others: Collection[str], direction: Direction
    ) -> Mapping[str, list[Neighbour]]: ...

    def count(self, urns: Sequence[str], direction: Direction) -> Mapping[str, tuple[int, bool]]:
        """Counts each node's neighbours up to `MAX_COUNTED`, and says whether there are more."""


class MapRequest(Struct, frozen=True):
    centre: str
    hops: Mapping[Direction, int]
    # Nodes whose neighbours are wanted although they lie beyond the hops.
    expanded: Mapping[Direction, Collection[str]] = {}
    pinned: Sequence[str] = ()
    merge_siblings: bool = False


class Side(Struct, frozen=True):
    """How many of a node's neighbours in one direction are hidden."""

    hidden: int
    # Expanding it would show no more of them.
    expanded: bool
    # There are too many to count, and more than `hidden`.
    more: bool = False


class LineageMap(Struct, frozen=True):
    nodes: dict[str, dict[Direction, Side]]
    edges: list[Relationship]
    # The other members of each node that is a group. An edge may end at one of them.
    siblings: dict[str, list[str]] = {}


def choose(request: MapRequest, graph: Graph) -> LineageMap:
    """Chooses the nodes and edges to draw. Each neighbour of a drawn node is drawn or counted as hidden."""
    chooser = _Chooser(request, graph)
    chooser.take_hops()
    chooser.take_expansions()
    return chooser.result()


class _Chooser:
    def __init__(self, request: MapRequest, graph: Graph) -> None:
        self._request = request
        self._graph = graph
        self._shown = dict.fromkeys([request.centre, *request.pinned])
        self._pinned = set(request.pinned)
        self._known: dict[Direction, dict[str, Sequence[Neighbour]]] = {each: {} for each in Direction}
        # The nodes of which only some neighbours are known.
        self._wide: dict[Direction, set[str]] = {each: set() for each in Direction}
        self._opened: dict[Direction, set[str]] = {each: set() for each in Direction}

    def take_hops(self) -> None:
        """Adds the nodes within the hops. The directions take turns, so a wide one cannot fill the map."""
        frontiers = {direction: [self._request.centre] for direction in Direction}
        for hop in range(max(self._request.hops.values())):
            for direction in Direction:
                if hop < self._request.hops[direction]:
                    frontiers[direction] = self._open(frontiers[direction], direction, MAX_NODES)

    def take_expansions(self) -> None:
        """Adds the neighbours of expanded nodes, past the node limit. One can bring the next into view."""
        before = 0
        while len(self._shown) > before:
            before = len(self._shown)
            for direction, urns in self._request.expanded.items():
                self._open([urn for urn in urns if urn in self._shown], direction, None)

    def result(self) -> LineageMap:
        nodes: dict[str, dict[Direction, Side]] = {urn: {} for urn in self._shown}
        edges: dict[tuple[str, str], Relationship] = {}
        for direction in Direction:
            self._learn(self._shown, direction)
            wide = self._learn_among(self._shown, nodes, direction)
            counts = self._graph.count(wide, direction) if wide else {}
            for urn, sides in nodes.items():
                around = self._known[direction][urn]
                edges |= {_ends(each): each.relationship for each in around if each.urn in nodes}
                others = {each.urn for each in around}
                count, more = counts.get(urn, (len(others), False))
                hidden = max(count - len(others & nodes.keys()), 0)
                sides[direction] = Side(hidden, urn in self._opened[direction], more)
        return LineageMap(nodes, list(edges.values()))

    def _open(self, urns: Sequence[str], direction: Direction, limit: int | None) -> list[str]:
        """Shows the first neighbours of each, and returns them with those that were shown already."""
        waiting = [urn for urn in urns if urn not in self._opened[direction]]
        self._learn(waiting, direction)
        if self._pinned:
            self._learn_among(waiting, self._pinned, direction)
        reached: dict[str, None] = {}
        for urn in waiting:
            if limit is not None and len(self._shown) >= limit:
                break
            self._opened[direction].add(urn)
            around = list(dict.fromkeys(it.urn for it in sorted(self._known[direction][urn], key=_interest)))
            reached |= dict.fromkeys(around[:FAN_OUT] + [each for each in around if each in self._pinned])
            self._shown |= reached
        return list(reached)

    def _learn(self, urns: Iterable[str], direction: Direction) -> None:
        if unknown := [urn for urn in urns if urn not in self._known[direction]]:
            found, wide = self._graph.first(unknown, direction)
            self._known[direction].update(found)
            self._wide[direction] |= wide

    def _learn_among(self, urns: Iterable[str], others: Collection[str], direction: Direction) -> list[str]:
        """Returns the wide ones of these nodes, after finding which of the others are their neighbours."""
        known = self._known[direction]
        if wide := [urn for urn in urns if urn in self._wide[direction]]:
            for urn, found in self._graph.among(wide, others, direction).items():
                known[urn] = list({_ends(each): each for each in (*known[urn], *found)}.values())
        return wide


def _ends(neighbour: Neighbour) -> tuple[str, str]:
    return neighbour.relationship.upstream, neighbour.relationship.downstream


def _interest(neighbour: Neighbour) -> tuple[bool, bool, bool, str]:
    """The sort key for neighbours. Manual edges lead, so that a new one is not lost among a thousand."""
    return not neighbour.relationship.is_manual, neighbour.soft_deleted, not neighbour.exists, neighbour.urn
