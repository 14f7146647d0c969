"""The lineage that held upstream of an entity at any time in a window. The caller supplies the edges."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from streams.projections.diagnosis.evidence import HeldEdge
from streams.projections.lineage.walks import HIDDEN


class Upstreams:
    """The entities reached from `start`, with every edge between them. Siblings form one group."""

    def __init__(self, start: str, limit: int) -> None:
        self.start = start
        self.edges: list[HeldEdge] = []
        # For each entity, the next one on a path to the start.
        self.reached = {start: start}
        # The entities that each one reads directly, and the reverse.
        self.inputs: dict[str, list[str]] = defaultdict(list)
        self.readers: dict[str, list[str]] = defaultdict(list)
        self.is_cut_off = self.is_narrowed = False
        self._limit = limit
        self._groups: dict[str, list[str]] = {}

    def walk(self, frontier: list[str], hop: Callable[[Sequence[str]], list[HeldEdge]]) -> list[str]:
        """Walks breadth first from entities that have been reached. Returns them with all the new ones."""
        found = list(frontier)
        while frontier:
            edges = hop(frontier)
            self.edges += edges
            frontier = self.add_inputs(edges)
            found += frontier
        return found

    def add_inputs(self, edges: Iterable[HeldEdge] | Iterable[tuple[str, str]]) -> list[str]:
        """Takes in edges by their downstream and upstream ends, and returns the entities that are new."""
        new, reached, inputs, readers = [], self.reached, self.inputs, self.readers
        for edge in edges:
            below, above = edge[0], edge[1]
            if above not in reached:
                if not self._reach(above, below):
                    continue
                new.append(above)
            inputs[below].append(above)
            readers[above].append(below)
        return new

    def add_sibling(self, urn: str, sibling: str) -> bool:
        """Joins the groups of the two, and says whether the sibling is new."""
        is_new = sibling not in self.reached
        if is_new and not self._reach(sibling, urn):
            return False
        if sibling not in (group := self.group(urn)):
            group = group + self.group(sibling)
            self._groups.update(dict.fromkeys(group, group))
        return is_new

    def group(self, urn: str) -> list[str]:
        return self._groups.get(urn) or [urn]

    def head(self, urn: str) -> str:
        """The member that stands for an entity's group."""
        return self._groups[urn][0] if urn in self._groups else urn

    def inputs_of_group(self, urn: str) -> list[str]:
        return [it for member in self.group(urn) for it in self.inputs.get(member, ())]

    def readers_of_group(self, urn: str) -> set[str]:
        """The heads of the other groups that read an entity's group directly."""
        readers = (it for member in self.group(urn) for it in self.readers.get(member, ()))
        return set(map(self.head, readers)) - {self.head(urn)}

    def path(self, urn: str) -> list[str]:
        path = [urn]
        while path[-1] != self.start:
            path.append(self.reached[path[-1]])
        return path

    def _reach(self, urn: str, below: str) -> bool:
        if urn == HIDDEN:
            self.is_narrowed = True
        elif len(self.reached) > self._limit:
            self.is_cut_off = True
        else:
            self.reached[urn] = below
        return urn in self.reached


class Flow:
    """Says what lies downstream of some groups, and how far each of them is from the start."""

    def __init__(self, upstreams: Upstreams, groups: Iterable[str]) -> None:
        self._upstreams = upstreams
        self._readers: dict[str, list[str]] = {upstreams.head(upstreams.start): []}
        # By the longest path, so that a table is further than all that it feeds, whatever shortcuts it has.
        self.distance = {upstreams.head(upstreams.start): 0}
        for group in sorted(groups):
            self._measure(group)

    def downstream(self, group: str) -> set[str]:
        """The group, and all that it feeds."""
        found, frontier = {group}, {group}
        while frontier := {it for each in frontier for it in self._readers[each]} - found:
            found |= frontier
        return found

    def _measure(self, group: str) -> None:
        """Measures a group's readers before it, depth first. An edge that closes a cycle adds nothing."""
        stack = [] if group in self._readers else [self._open(group)]
        while stack:
            current, unvisited = stack[-1]
            if (reader := next((it for it in unvisited if it not in self._readers), None)) is not None:
                stack.append(self._open(reader))
                continue
            stack.pop()
            self.distance[current] = 1 + max(self.distance.get(it, 0) for it in self._readers[current])

    def _open(self, group: str) -> tuple[str, Iterator[str]]:
        upstreams = self._upstreams
        readers = (it for member in upstreams.group(group) for it in upstreams.readers.get(member, ()))
        self._readers[group] = list(map(upstreams.head, readers))
        return group, iter(self._readers[group])
