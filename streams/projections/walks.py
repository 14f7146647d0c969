"""The breadth-first walk over lineage. Where its steps come from is the caller's business."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import filterfalse
from operator import attrgetter

from streams.model.columns import entity_of
from streams.model.lineage import CutOff, LineageQuery, Reached, ReachedEntity, Walk
from streams.model.platforms import platform_of

# One edge out of a frontier: the place there of the node that it leaves, the node that it reaches, its via
# node, and whether each of those two is soft-deleted. Plain tuples, because a walk can take a million.
Step = tuple[int, str, str | None, bool, bool]
Hop = Callable[[Sequence[str]], Iterable[Step]]

_JOB_PREFIX = "urn:li:dataJob:"

_urn, _is_soft_deleted, _is_ignored_as_hop = map(attrgetter, ("urn", "soft_deleted", "ignored_as_hop"))


def walk(query: LineageQuery, hop: Hop) -> Walk:
    """Visits each node once, so cycles end. The start is never a result."""
    return _Walker(query, hop).run()


def blocks_lineage(urn: str | None, soft_deleted: bool) -> bool:
    """Data still reached the tables beyond a deleted table, but a deleted job connects nothing."""
    return soft_deleted and urn is not None and urn.startswith(_JOB_PREFIX)


def by_entity(found: Walk) -> list[ReachedEntity]:
    """Replaces columns by their parent, with the paths of all its columns and the least of their degrees."""
    entities: dict[str, ReachedEntity] = {}
    for reached in found.results:
        urn = entity_of(reached.urn)
        entities.setdefault(urn, ReachedEntity(urn, reached.degree, [])).paths.append(reached.path)
    return list(entities.values())


class _Walker:
    def __init__(self, query: LineageQuery, hop: Hop) -> None:
        self._query = query
        self._hop = hop
        self._hide_deleted = not query.view.include_soft_deleted
        self._seen = {query.urn}
        self._children: Counter[str] = Counter()
        self._truncated: set[str] = set()
        self._full = False

    def run(self) -> Walk:
        query = self._query
        results: list[Reached] = []
        frontier = [Reached(query.urn, 0, (query.urn,))]
        for degree in range(1, query.depth + 1):
            level = self._level(frontier, degree)
            results += filterfalse(_is_soft_deleted, level) if self._hide_deleted else level
            frontier = self._passable(filterfalse(_is_ignored_as_hop, level))
            if not frontier or self._full:
                break
        return Walk(query.urn, query.direction, results, self._cut_off(frontier), frozenset(self._truncated))

    def _level(self, frontier: list[Reached], degree: int) -> list[Reached]:
        level: list[Reached] = []
        while frontier and not self._full:
            found = self._expand(frontier, degree)
            level += found
            frontier = self._passable(filter(_is_ignored_as_hop, found))
        return sorted(level, key=_urn)

    def _expand(self, frontier: list[Reached], degree: int) -> list[Reached]:
        query, seen = self._query, self._seen
        limit, per_node_limit, ignores_any = query.limit, query.per_node_limit, bool(query.ignore_as_hops)
        found: list[Reached] = []
        for place, urn, via, deleted, via_deleted in self._hop(list(map(_urn, frontier))):
            if urn in seen and (via is None or via in seen):
                continue
            parent = frontier[place]
            if urn == parent.urn or (via_deleted and self._hide_deleted and blocks_lineage(via, True)):
                continue
            if len(seen) > limit:
                self._full = True
                break
            if per_node_limit is not None and urn not in seen and not self._has_room(parent.urn):
                continue
            path = parent.path
            if via is not None:
                path += (via,)
                if via not in seen:
                    seen.add(via)
                    found.append(Reached(via, degree, path, True, via_deleted))
            if urn not in seen:
                seen.add(urn)
                path += (urn,)
                found.append(
                    Reached(urn, degree, path, False, deleted, ignores_any and self._is_ignored(urn))
                )
        return found

    def _passable(self, level: Iterable[Reached]) -> list[Reached]:
        return [
            each
            for each in level
            if not each.is_via
            and not (each.soft_deleted and self._hide_deleted and blocks_lineage(each.urn, True))
        ]

    def _has_room(self, parent: str) -> bool:
        if self._children[parent] == self._query.per_node_limit:
            self._truncated.add(parent)
            return False
        self._children[parent] += 1
        return True

    def _is_ignored(self, urn: str) -> bool:
        return any(
            urn.startswith(f"urn:li:{entity_type}:") and (not platforms or platform_of(urn) in platforms)
            for entity_type, platforms in self._query.ignore_as_hops.items()
        )

    def _cut_off(self, frontier: list[Reached]) -> CutOff | None:
        if self._full or self._truncated:
            return CutOff.LIMIT
        if frontier and (self._expand(frontier, 0) or self._full or self._truncated):
            self._truncated.clear()
            return CutOff.DEPTH
        return None
