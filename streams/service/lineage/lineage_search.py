"""A search among the entities that a lineage walk reaches."""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

import msgspec

from streams.errors import BadRequest
from streams.model.metamodel.registry import Model
from streams.model.queries.lineage import MAX_DEPTH, Direction, LineageQuery, Reached, ReachedEntity, Walk
from streams.model.queries.search import Condition, Criterion, Facet, FacetValue, SearchRequest
from streams.model.text import quoted
from streams.model.urns.columns import entity_of
from streams.model.urns.urn import COLUMN_PREFIX, entity_type_of
from streams.projections.graph.relationships import lineage_flows
from streams.projections.lineage.nearest import Position, can_stop_early
from streams.projections.views.siblings import standing_for_groups
from streams.service.backend import Backend
from streams.service.lineage import walks
from streams.service.lineage.impact import impact_walk
from streams.service.search import queries

_DEGREE = re.compile(r"([0-9]{1,4})(\+?)")
_ALL_DEGREES = frozenset(range(MAX_DEPTH + 1))
_MATCHED_AT_ONCE = 5_000
# How many neighbours beyond a page a try reads, for those that do not match. The last walks everything.
_SPARE = (20, 500)


class LineageSearch:
    """A search across lineage, whose filter may hold `degree`. It sorts by degree and URN by default.

    A page reads only as much lineage as it needs, unless `whole` says that the whole walk will be wanted too.
    """

    def __init__(
        self,
        backend: Backend,
        query: LineageQuery,
        request: SearchRequest,
        keep_columns: bool = False,
        whole: bool = True,
    ) -> None:
        self._backend = backend
        self._in_the_past = query.view.as_of is not None
        self._branches: dict[frozenset[int], list[list[Criterion]]] = defaultdict(list)
        for branch in request.filter or [()]:
            self._branches[_degrees_of(branch)].append([each for each in branch if each.field != "degree"])
        # A column is matched by its parent. In the past, only the walk knows what was deleted.
        types = [name for name in request.types if name != "schemaField"]
        self._query = query = self._narrowed(query, request)
        deleted = query.view.include_soft_deleted or self._in_the_past
        self._request = replace(request, types=types, all_types=True, include_soft_deleted=deleted, filter=())
        self._keep_columns = keep_columns
        wants_all = whole or request.sort or "query" in types or _joins_columns_to_entities(backend.model)
        self._stops_early = not wants_all and can_stop_early(query)

    @cached_property
    def walk(self) -> Walk:
        query = self._query
        # What is downstream of a column is its impact, as in DataHub's impact analysis.
        is_impact = query.direction is Direction.DOWNSTREAM and query.urn.startswith(COLUMN_PREFIX)
        return (impact_walk if is_impact else walks.walk)(self._backend, query)

    @cached_property
    def matches(self) -> list[ReachedEntity]:
        found = self._matching(self._candidates)
        if self.walk.groups:
            standing = standing_for_groups([each.urn for each in found], self.walk.groups)
            found = [each for each in found if each.urn in standing]
        if not (self._request.sort and found):
            return found
        ordered = queries.matching_urns(self._backend, replace(self._request, urns=_entities(found)))
        places = {urn: place for place, urn in enumerate(ordered)}
        return sorted(found, key=lambda each: places.get(entity_of(each.urn), len(places)))

    def total(self) -> int:
        """Counts the matches, without fetching them if the search engine's count is theirs."""
        [(degrees, branches), *other_branches] = self._branches.items()
        wanted = [each for each in self._candidates if each.degree in degrees]
        urns = _entities(wanted)
        if (
            other_branches
            or len(urns) < len(wanted)
            or self._in_the_past
            or self._request.sort
            or self.walk.groups
        ):
            return len(self.matches)
        request = replace(self._request, urns=urns, filter=branches, start=0, count=0, facets=())
        return queries.search(self._backend, request).total

    def page(self, start: int, count: int) -> list[ReachedEntity]:
        found = self.matches if self._request.sort else self._nearest_after(None, start + count)
        return found[start : start + count]

    def scroll(self, count: int, scroll_id: str | None) -> tuple[list[ReachedEntity], str | None]:
        """Gives the page after `scroll_id`, and the id of the next one."""
        after = _read_scroll_id(scroll_id) if scroll_id else None
        found = self._sorted_after(after) if self._request.sort else self._nearest_after(after, count + 1)
        return found[:count], _scroll_id(found[count - 1]) if 0 < count < len(found) else None

    def facets(self) -> list[Facet]:
        counts = Counter(str(each.degree) if each.degree < 3 else "3+" for each in self.matches)
        degrees = Facet("degree", "Degree", [FacetValue(name, counts[name]) for name in ("1", "2", "3+")])
        request = replace(self._request, urns=_entities(self.matches), start=0, count=0, facets=None)
        return [degrees, *queries.search(self._backend, request).facets]

    def has_truncated_children(self, found: ReachedEntity) -> bool:
        is_limited = self._query.per_node_limit is not None
        return is_limited and any(path[-1] in self.walk.truncated_children for path in found.paths)

    def is_ignored_as_hop(self, found: ReachedEntity) -> bool:
        return bool(self._query.ignore_as_hops) and found.urn in self._ignored_as_hops

    @cached_property
    def _ignored_as_hops(self) -> set[str]:
        return {each.urn for each in self.walk.results if each.ignored_as_hop}

    @cached_property
    def _candidates(self) -> list[ReachedEntity]:
        reached = _each_alone(self.walk.results) if self._keep_columns else walks.by_entity(self.walk)
        return sorted((each for each in reached if self._is_of_type(each.urn)), key=_position)

    def _narrowed(self, query: LineageQuery, request: SearchRequest) -> LineageQuery:
        depth = max(max(degrees, default=1) for degrees in self._branches)
        deleted = request.include_soft_deleted or any(
            each.field == "removed" and ("true" in each.values) != each.negated
            for branch in request.filter
            for each in branch
        )
        view = msgspec.structs.replace(query.view, include_soft_deleted=deleted)
        return msgspec.structs.replace(query, depth=max(depth, 1), view=view)

    def _is_of_type(self, urn: str) -> bool:
        entity_type = entity_type_of(entity_of(urn))
        return entity_type in self._request.types if self._request.types else entity_type != "query"

    def _nearest_after(self, after: Position | None, enough: int) -> list[ReachedEntity]:
        """Finds at least `enough` matches after a position, if there are so many. All come from one walk."""
        nearest_degree = min(min(degrees, default=MAX_DEPTH) for degrees in self._branches)
        after = max(after or (0, ""), (nearest_degree, ""))
        for spare in _SPARE if self._stops_early else ():
            if (near := walks.nearest(self._backend, self._query, after, enough + spare)) is None:
                break
            found = self._first_matching(
                [it for it in _each_alone(near.results) if self._is_of_type(it.urn)], enough
            )
            if near.is_all or len(found) >= enough:
                return found
        if self.walk.groups:  # which sibling stands for a group depends on which of them match
            return [each for each in self.matches if _position(each) > after]
        return self._first_matching([each for each in self._candidates if _position(each) > after], enough)

    def _first_matching(self, rest: list[ReachedEntity], enough: int) -> list[ReachedEntity]:
        found: list[ReachedEntity] = []
        at_once = enough + _SPARE[0]
        while rest and len(found) < enough:
            found += self._matching(rest[:at_once])
            rest, at_once = rest[at_once:], _MATCHED_AT_ONCE
        return found

    def _sorted_after(self, after: Position | None) -> list[ReachedEntity]:
        urns = [each.urn for each in self.matches]
        if after and after[1] not in urns:
            raise BadRequest("the last result of this sorted scroll has left the lineage; begin again")
        return self.matches[urns.index(after[1]) + 1 if after else 0 :]

    def _matching(self, candidates: Sequence[ReachedEntity]) -> list[ReachedEntity]:
        matched = {
            degrees: self._found(_entities([it for it in candidates if it.degree in degrees]), branches)
            for degrees, branches in self._branches.items()
        }
        return [
            each
            for each in candidates
            if any(
                each.degree in degrees and entity_of(each.urn) in urns for degrees, urns in matched.items()
            )
        ]

    def _found(self, urns: set[str], branches: list[list[Criterion]]) -> set[str]:
        unrestricted = self._request.text.strip() in ("", "*") and not all(branches)
        # The index knows only the present, and would drop what has been hard-deleted since.
        if not urns or (self._in_the_past and unrestricted):
            return urns
        request = replace(self._request, urns=urns, filter=branches, sort=())
        return set(queries.matching_urns(self._backend, request))


@cache
def _joins_columns_to_entities(model: Model) -> bool:
    """Whether a walk from an entity can reach a column, whose place in the order is that of its parent."""
    return any(
        (source == "schemaField") != (destination == "schemaField")
        for source in model.entities
        for _, destination in lineage_flows(model, source)
    )


def _degrees_of(branch: Sequence[Criterion]) -> frozenset[int]:
    degrees = _ALL_DEGREES
    for criterion in (each for each in branch if each.field == "degree"):
        if criterion.condition not in (Condition.EQUAL, Condition.IN) or not criterion.values:
            raise BadRequest('a degree filter needs the condition EQUAL, and values such as "1" or "3+"')
        named = {degree for value in set(criterion.values) for degree in _degree_range(value)}
        degrees = degrees - named if criterion.negated else degrees & named
    return degrees


def _degree_range(value: str) -> range:
    match = _DEGREE.fullmatch(value)
    if match is None or not 1 <= int(match[1]) <= MAX_DEPTH:
        raise BadRequest(f'the degree {quoted(value)} is not a number from 1 to {MAX_DEPTH}, as "2" or "3+"')
    return range(int(match[1]), (MAX_DEPTH if match[2] else int(match[1])) + 1)


def _each_alone(results: Sequence[Reached]) -> list[ReachedEntity]:
    return [ReachedEntity(each.urn, each.degree, [each.path], each.certainty) for each in results]


def _entities(reached: Sequence[ReachedEntity]) -> set[str]:
    return {entity_of(each.urn) for each in reached}


def _position(reached: ReachedEntity) -> Position:
    return reached.degree, reached.urn


def _scroll_id(last: ReachedEntity) -> str:
    return urlsafe_b64encode(msgspec.json.encode(_position(last))).decode()


def _read_scroll_id(scroll_id: str) -> Position:
    try:
        return msgspec.json.decode(urlsafe_b64decode(scroll_id), type=Position)
    except (ValueError, msgspec.DecodeError):
        raise BadRequest(f"{quoted(scroll_id)} is not the id of a lineage scroll") from None
