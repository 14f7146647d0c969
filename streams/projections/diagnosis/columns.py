"""Finds the upstream columns that can reach one column, by the rules of impact analysis in reverse."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from streams.model.queries.lineage import Certainty
from streams.model.urns.columns import KEY_MARK, split_column
from streams.projections.diagnosis.evidence import HeldEdge
from streams.projections.diagnosis.upstreams import Upstreams
from streams.projections.lineage.walks import is_job

# A group of siblings and one of its columns. None stands for all of them.
_Node = tuple[str, str | None]


class ColumnSources:
    """`edges` are the column edges that held in the window. Without them, all upstream is possible."""

    def __init__(self, upstreams: Upstreams, column: str, edges: Iterable[HeldEdge]) -> None:
        self._upstreams = upstreams
        # For each group, what each of its columns reads.
        self._reads: dict[str, dict[str | None, set[_Node]]] = defaultdict(lambda: defaultdict(set))
        for edge in edges:
            (group, name), source = self._node(edge[0]), self._node(edge[1])
            self._reads[group][name].add(source)
        # An aspect also joins the whole entity to each column that it reads, which says less.
        for reads in self._reads.values():
            reads[None].difference_update(*(it for name, it in list(reads.items()) if name is not None))
        self._certain = self._follow((upstreams.head(upstreams.start), column), only_certain=True)
        self._possible = self._follow((upstreams.head(upstreams.start), column), only_certain=False)

    def certainty(self, urn: str, columns: Sequence[str]) -> Certainty | None:
        """How surely a change to any of these columns of an entity reaches the column, if it can."""
        group = self._upstreams.head(urn)
        if not self._certain[group].isdisjoint(columns):
            return Certainty.CERTAIN
        if any(overlap(it, other) for it in columns for other in self._possible[group]):
            return Certainty.POSSIBLE
        return None

    def is_certain(self, column_urn: str) -> bool:
        group, name = self._node(column_urn)
        return name in self._certain[group]

    def _node(self, urn: str) -> _Node:
        entity, name = split_column(urn) or (urn, None)
        return self._upstreams.head(entity), name

    def _follow(self, start: _Node, only_certain: bool) -> dict[str, set[str | None]]:
        found: dict[str, set[str | None]] = defaultdict(set)
        waiting = [start]
        while waiting:
            group, name = waiting.pop()
            if name in found[group] or None in found[group]:
                continue
            if not only_certain and not found[group]:
                waiting += self._read_by_any_column(group)
            found[group].add(name)
            reads = self._reads[group]
            if only_certain:
                waiting += [it for it in reads.get(name, ()) if it[1] is not None]
            else:
                waiting += [it for other in reads if overlap(name, other) for it in reads[other]]
        return found

    def _read_by_any_column(self, group: str) -> Iterator[_Node]:
        """Gives the inputs for which no column edge says what is read, and the columns that its jobs use."""
        read = set[_Node]().union(*self._reads[group].values())
        explained = {group, *(it for it, _ in read)}
        for above in map(self._upstreams.head, self._upstreams.inputs_of_group(group)):
            if is_job(above) and not is_job(group):
                yield from self._reads[above].get(None, set()) - read
                inputs = map(self._upstreams.head, self._upstreams.inputs_of_group(above))
                yield from ((it, None) for it in inputs if it not in explained)
            elif above not in explained or is_job(group):
                yield above, None


def overlap(name: str | None, other: str | None) -> bool:
    """Whether two columns may hold the same data: one is inside the other, or they differ only in case."""
    if name is None or other is None:
        return True
    one, two = (f"{it.removeprefix(KEY_MARK).lower()}." for it in (name, other))
    return one.startswith(two) or two.startswith(one)
