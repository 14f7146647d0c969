"""A walk that stops once it has its first results, by degree and then by URN."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from streams.model.queries.lineage import First, LineageQuery, Reached
from streams.model.urns.urn import COLUMN_PREFIX
from streams.projections.lineage.neighbours import known_ends
from streams.projections.lineage.walks import QUERY_PREFIX, Step, walk

# A degree and a URN.
Position = tuple[int, str]
PartialHop = Callable[[Sequence[str], First | None], list[Step]]


class Nearest(Struct, frozen=True):
    results: list[Reached]
    is_all: bool


def can_stop_early(query: LineageQuery) -> bool:
    """Whether the first results follow from each node's first neighbours."""
    return (
        not query.urn.startswith(COLUMN_PREFIX)
        and query.per_node_limit is None
        and not query.ignore_as_hops
        and not query.merge_siblings
        and query.view.start is None
        and query.view.end is None
    )


def walk_nearest(query: LineageQuery, hop: PartialHop, after: Position, count: int) -> Nearest | None:
    """Gives the results of `walk` that come next after a position, but for queries.

    It reads `count` neighbours of each node, and ends at the first degree at which that leaves some unread.
    It gives None if it meets a job on an edge, since only the whole walk shows that job's place.
    """
    limited = _LimitedHop(hop, query.depth, after, count)
    results = walk(query, limited).results
    if limited.met_job:
        return None
    end = limited.end
    return Nearest(
        [
            each
            for each in results
            if not each.is_query and after < (each.degree, each.urn) <= (end or (query.depth + 1, ""))
        ],
        is_all=end is None,
    )


class _LimitedHop:
    """A walk's hop, which is called once for each degree."""

    def __init__(self, hop: PartialHop, depth: int, after: Position, count: int) -> None:
        self._hop = hop
        self._depth = depth
        self._after = after
        self._count = count
        self._degree = 0
        # The last position up to which every result has been read.
        self.end: Position | None = None
        self.met_job = False

    def __call__(self, urns: Sequence[str]) -> list[Step]:
        self._degree += 1
        if self.end or self.met_job or self._degree > self._depth:
            return []
        steps = self._hop(urns, None) if self._degree < self._after[0] else self._first_steps(urns)
        self.met_job = any(step[2] and not step[2].startswith(QUERY_PREFIX) for step in steps)
        return steps

    def _first_steps(self, urns: Sequence[str]) -> list[Step]:
        first = First(self._count, self._after[1] if self._degree == self._after[0] else "")
        steps = self._hop(urns, first)
        if ends := known_ends(steps, first):
            self.end = self._degree, min(ends.values())
        elif first.after and self._degree < self._depth:
            return self._hop(urns, None)  # the next degree starts from the earlier ones too
        return steps
