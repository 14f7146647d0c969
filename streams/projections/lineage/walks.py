"""The breadth-first walk over lineage. The caller supplies the edges."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import filterfalse
from operator import attrgetter

from streams.model.queries.lineage import CutOff, LineageQuery, Reached, ReachedEntity, Walk
from streams.model.urns.columns import entity_of, node_id
from streams.model.urns.platforms import platform_of
from streams.model.urns.urn import COLUMN_PREFIX

# One edge out of a frontier: the index in it of the node that it leaves, the node that it reaches, its via
# node, and whether each of those two is soft-deleted. Plain tuples, because a walk can take a million.
# A step whose two nodes are the same reaches it only as a via node.
Step = tuple[int, str, str | None, bool, bool]
Hop = Callable[[Sequence[str]], Iterable[Step]]
# Gives the group of siblings of each of some nodes. It may leave out those that have none.
Groups = Callable[[Sequence[str]], Mapping[str, list[str]]]

# Stands in a step for a node that the caller may not read.
HIDDEN = ""

QUERY_PREFIX = "urn:li:query:"
_JOB_PREFIX = "urn:li:dataJob:"

_urn, _is_soft_deleted, _is_ignored_as_hop = map(attrgetter, ("urn", "soft_deleted", "ignored_as_hop"))
_is_possible = attrgetter("possible")


def walk(query: LineageQuery, hop: Hop, sample: Hop | None = None, groups: Groups | None = None) -> Walk:
    """Walks breadth first and visits each node once, so cycles end. The start is never a result.

    `sample` gives some of a hop's steps cheaply, which can show that there is more beyond the depth.
    With `groups`, a node's siblings are reached at its degree, and those of the start are no results.
    """
    if query.urn.startswith(COLUMN_PREFIX):
        return _Walker(query, _in_one_spelling(query, hop), None).run()
    return _Walker(query, hop, sample, groups).run()


def is_job(urn: str) -> bool:
    return urn.startswith(_JOB_PREFIX)


def is_via_job(via: str | None) -> bool:
    """Whether a via node is a job. A `HIDDEN` one is, since a hidden query is left out of its step."""
    return via is not None and (via == HIDDEN or is_job(via))


def blocks_lineage(urn: str | None, soft_deleted: bool) -> bool:
    """Whether the walk stops at a node: a deleted job connects nothing, but a deleted table still does."""
    return soft_deleted and is_via_job(urn)


def by_entity(found: Walk) -> list[ReachedEntity]:
    """Replaces columns by their parent, with all their paths. The nearest certain one gives its degree."""
    entities: dict[str, ReachedEntity] = {}
    for reached in sorted(found.results, key=_is_possible):
        urn = entity_of(reached.urn)
        entity = entities.setdefault(urn, ReachedEntity(urn, reached.degree, [], reached.certainty))
        entity.paths.append(reached.path)
    return list(entities.values())


def _in_one_spelling(query: LineageQuery, hop: Hop) -> Hop:
    """Wraps a hop so that each column is spelled as it was when the walk first met it."""
    spelled = {node_id(urn): urn for urn in (*query.also, query.urn)}
    return lambda urns: [
        (step[0], spelled.setdefault(node_id(step[1]), step[1]), *step[2:]) for step in hop(urns)
    ]


class _Walker:
    def __init__(
        self, query: LineageQuery, hop: Hop, sample: Hop | None, groups: Groups | None = None
    ) -> None:
        self._query = query
        self._hop = hop
        self._sample = sample
        self._find_groups = groups
        self._groups: dict[str, list[str]] = {}
        self._hide_deleted = not query.view.include_soft_deleted
        self._seen = {query.urn, *query.also}
        # Apart, because a job that stood on one edge is still walked through when another reaches it.
        self._vias: set[str] = set()
        self._narrowed = False
        self._children: Counter[str] = Counter()
        self._truncated: set[str] = set()
        self._full = False

    def run(self) -> Walk:
        query = self._query
        results: list[Reached] = []
        frontier = [Reached(urn, 0, (query.urn,)) for urn in (query.urn, *query.also)]
        frontier += self._siblings(frontier)
        for degree in range(1, query.depth + 1):
            level = self._level(frontier, degree)
            results += filterfalse(_is_soft_deleted, level) if self._hide_deleted else level
            frontier = self._passable(filterfalse(_is_ignored_as_hop, level))
            if not frontier or self._full:
                break
        if not self._vias.isdisjoint(self._seen):
            results = [each for each in results if not (each.is_via and each.urn in self._seen)]
        narrowed = self._narrowed  # what lies beyond the depth was not asked for
        cut_off = self._cut_off(frontier)
        return Walk(
            query.urn, query.direction, results, cut_off, frozenset(self._truncated), narrowed, self._groups
        )

    def _level(self, frontier: list[Reached], degree: int) -> list[Reached]:
        level: list[Reached] = []
        while frontier and not self._full:
            found = self._expand(frontier, degree, self._hop)
            found += self._siblings(found)
            level += found
            frontier = self._passable(filter(_is_ignored_as_hop, found))
        return sorted(level, key=_urn)

    def _expand(self, frontier: list[Reached], degree: int, hop: Hop) -> list[Reached]:
        query, seen, vias = self._query, self._seen, self._vias
        limit, per_node_limit, ignores_any = query.limit, query.per_node_limit, bool(query.ignore_as_hops)
        limit += len(query.also)
        found: list[Reached] = []
        for index, urn, via, deleted, via_deleted in hop(list(map(_urn, frontier))):
            if urn in seen and (via is None or via in vias):
                continue
            parent = frontier[index]
            if urn == parent.urn or (via_deleted and self._hide_deleted and blocks_lineage(via, True)):
                continue
            if len(seen) + len(vias) > limit:
                self._full = True
                break
            if not urn or via == HIDDEN:
                self._narrowed = True
            is_new = bool(urn) and urn not in seen and urn != via
            if per_node_limit is not None and is_new and not self._has_room(parent.urn):
                continue
            path = parent.path
            if via:
                path += (via,)
                if via not in vias:
                    vias.add(via)
                    found.append(Reached(via, degree, path, True, via_deleted))
            if is_new:
                seen.add(urn)
                path += (urn,)
                found.append(
                    Reached(urn, degree, path, False, deleted, ignores_any and self._is_ignored(urn))
                )
        return found

    def _siblings(self, reached: list[Reached]) -> list[Reached]:
        """Reaches the siblings of these that the walk has not seen."""
        if self._find_groups is None:
            return []
        groups, found = self._find_groups(list(map(_urn, reached))), []
        for each in reached:
            for urn in (group := groups.get(each.urn, [])):
                self._groups.setdefault(urn, group)
                if urn not in self._seen:
                    self._seen.add(urn)
                    found.append(
                        Reached(urn, each.degree, (*each.path, urn), ignored_as_hop=each.ignored_as_hop)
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
        for hop in filter(None, (self._sample, self._hop)):
            if frontier and (self._expand(frontier, 0, hop) or self._full or self._truncated):
                self._truncated.clear()
                return CutOff.DEPTH
        return None
