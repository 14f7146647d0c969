"""Finds the neighbours that the web page can draw, with siblings apart or as one node."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from msgspec.structs import replace

from streams.model.queries.lineage import Direction, First, Neighbour, Only, View
from streams.projections.lineage.lineage_map import (
    FAN_OUT,
    MAX_COUNTED,
    Graph,
    LineageMap,
    MapRequest,
    choose,
)
from streams.projections.lineage.siblings import Nodes
from streams.projections.lineage.walks import Groups, blocks_lineage
from streams.service.lineage.neighbours import GROWTH, OneHop
from streams.storage.ports.unit_of_work import UnitOfWork

# The neighbours to draw are chosen from the first so many by URN, and as many that were added by hand.
_CANDIDATES = 50


@dataclass(frozen=True)
class DrawnGraph(Graph):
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


@dataclass(frozen=True)
class MergedGraph(DrawnGraph):
    """A group of siblings is one node, which has the edges of all its members."""

    groups: Groups
    nodes: Nodes
    met: set[str] = field(default_factory=set)

    def map(self, request: MapRequest) -> LineageMap:
        self._meet([request.centre, *request.pinned, *chain(*request.expanded.values())])
        leader, siblings = self.nodes.leader, self.nodes.siblings
        expanded = {direction: list(map(leader, urns)) for direction, urns in request.expanded.items()}
        found = choose(replace(request, expanded=expanded, pinned=list(map(leader, request.pinned))), self)
        return replace(found, siblings={urn: siblings(urn) for urn in found.nodes if siblings(urn)})

    def first(self, urns: Sequence[str], direction: Direction) -> tuple[dict[str, list[Neighbour]], set[str]]:
        found, wide = super().first(self._members(urns), direction)
        return self._merged(urns, found), set(map(self.nodes.leader, wide))

    def among(
        self, urns: Sequence[str], others: Collection[str], direction: Direction
    ) -> dict[str, list[Neighbour]]:
        return self._merged(urns, super().among(self._members(urns), self._members(others), direction))

    def urns(self, urns: Sequence[str], direction: Direction, count: int | None) -> dict[str, list[str]]:
        """Lists each neighbouring group once, by its first member that is a neighbour."""
        found: dict[str, list[str]] = {}
        asked = count
        while urns:
            read = super().urns(self._members(urns), direction, asked)
            self._meet(chain(*read.values()))
            for urn in urns:
                first = {urn: urn}
                for each in sorted(chain(*map(read.__getitem__, self.nodes.members(urn)))):
                    first.setdefault(self.nodes.leader(each), each)
                found[urn] = list(first.values())[1:][:count]
            cut = {self.nodes.leader(member) for member, around in read.items() if len(around) == asked}
            urns, asked = [urn for urn in cut if len(found[urn]) != count], asked and asked * 2
        return found

    def _merged(
        self, urns: Iterable[str], found: Mapping[str, list[Neighbour]]
    ) -> dict[str, list[Neighbour]]:
        self._meet(each.urn for around in found.values() for each in around)
        return {
            urn: [
                replace(each, urn=leader)
                for member in self.nodes.members(urn)
                for each in found[member]
                if (leader := self.nodes.leader(each.urn)) != urn
            ]
            for urn in urns
        }

    def _members(self, urns: Collection[str]) -> list[str]:
        self._meet(urns)
        return [member for urn in urns for member in self.nodes.members(urn)]

    def _meet(self, urns: Iterable[str]) -> None:
        if new := [urn for urn in dict.fromkeys(urns) if urn not in self.met]:
            groups = self.groups(new)
            # One that is alone is added too, so that no later group takes a node that is already drawn.
            self.nodes.add(groups.get(urn, [urn]) for urn in new)
            self.met.update(new, *groups.values())


def _drawn(found: dict[str, list[Neighbour]]) -> dict[str, list[Neighbour]]:
    return {
        urn: [each for each in around if not blocks_lineage(each.urn, each.soft_deleted)]
        for urn, around in found.items()
    }
