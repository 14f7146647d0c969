"""Answers a search's checks of owners, descriptions, sightings, consumers and usage from the store."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from streams.errors import BadRequest, Forbidden
from streams.model.metamodel.registry import EntitySpec
from streams.model.pipeline.records import Entity
from streams.model.privileges import covers
from streams.model.queries import care
from streams.model.queries.care import Answers, Check, Checks
from streams.model.queries.search import Condition, SearchRequest
from streams.model.queries.times import parse_time
from streams.model.urns.urn import entity_type_of
from streams.projections.views import care as rules
from streams.projections.views.descriptions import description_of
from streams.projections.views.siblings import GROUP_ASPECTS, SIBLINGS, find_groups
from streams.search.query.care import UNANSWERED, candidates_of, checks_in
from streams.search.query.queries import Query
from streams.search.query.requests import Searches
from streams.service.backend import Backend
from streams.service.search.consumers import with_consumers
from streams.storage.ports.unit_of_work import UnitOfWork

_PAGE = 5_000
# Gives those of the URNs of which something is true.
_Test: TypeAlias = Callable[[Collection[str]], set[str]]


def answered(
    backend: Backend, request: SearchRequest, query_of: Callable[[SearchRequest], Query]
) -> SearchRequest:
    """Gives the search its `answers`, if it has checks."""
    if not (asked := checks_in(request)):
        return request
    if any(check.field == care.HAS_DOWNSTREAMS for checks in asked for check in checks):
        _require_whole_graph(backend, request)
    searches = Searches(backend.search)
    widest = query_of(replace(request, answers=UNANSWERED)).scroll(searches, None).body["query"]
    candidates = candidates_of(searches, widest, care.MAX_CANDIDATES // len(asked))
    passed: dict[Checks, set[str]] = {checks: set() for checks in asked}
    for entity_type, urns in _pages(candidates):
        with backend.storage.graph_snapshot() as work:
            checker = _Checker(backend, work, backend.model.entities[entity_type], request.urn_patterns)
            for checks, found in passed.items():
                found |= checker.passing_all(checks, urns)
    return replace(request, answers=Answers(candidates, {it: frozenset(passed[it]) for it in passed}))


def _require_whole_graph(backend: Backend, request: SearchRequest) -> None:
    # Counting a hidden consumer would reveal it, and ignoring it would call a table in use unread.
    if request.urn_patterns is not None:
        raise Forbidden(f"{care.HAS_DOWNSTREAMS} needs the read privilege with no limit on URNs")
    if "graph" in backend.settings.unused_roles.replace(",", " ").split():
        raise BadRequest(f"{care.HAS_DOWNSTREAMS} needs the graph role, which STREAMS_UNUSED_ROLES names")


def _pages(urns: Sequence[str]) -> Iterator[tuple[str, set[str]]]:
    by_type = defaultdict(list)
    for urn in urns:
        by_type[entity_type_of(urn)].append(urn)
    for entity_type, each in by_type.items():
        for at in range(0, len(each), _PAGE):
            yield entity_type, set(each[at : at + _PAGE])


class _Checker:
    """Checks entities of one type, in one snapshot."""

    def __init__(
        self, backend: Backend, work: UnitOfWork, entity: EntitySpec, patterns: Sequence[str] | None
    ) -> None:
        self._model = backend.model
        self._work = work
        self._entity = entity
        self._patterns = patterns
        self._known_groups: dict[str, Sequence[str]] = {}

    def passing_all(self, checks: Checks, urns: set[str]) -> set[str]:
        for check in checks:
            applies = urns and rules.has_field(self._model, self._entity, check.field)
            passing = self._passing(check, urns) if applies else set()
            urns = urns - passing if check.negated else passing
        return urns

    def _passing(self, check: Check, urns: set[str]) -> set[str]:
        if check.field in care.FLAGS:
            true = self._flagged(check.field, urns)
            return {urn for urn in urns if (urn in true) in check.values}
        for condition, typed in check.bounds:
            is_strict = condition in (Condition.GREATER_THAN, Condition.LESS_THAN_OR_EQUAL_TO)
            since = parse_time(typed) + is_strict
            if check.field == care.LAST_SEEN:
                recent = self._seen(since, urns)
            else:
                recent = self._in_any_sibling(partial(self._used, since), urns)
            urns = recent if condition.startswith("GREATER") else urns - recent
        return urns

    def _flagged(self, field: str, urns: set[str]) -> set[str]:
        if field == care.HAS_DOWNSTREAMS:
            return with_consumers(self._work, self._groups(urns))
        return self._in_any_sibling(self._owned if field == care.IS_OWNED else self._described, urns)

    def _owned(self, urns: Collection[str]) -> set[str]:
        return {urn for urn, it in self._read(urns, ["ownership"]).items() if rules.is_owned(it.values())}

    def _described(self, urns: Collection[str]) -> set[str]:
        found = self._read(urns, rules.describing_aspects(self._entity))
        return {urn for urn, it in found.items() if description_of(self._entity, it.values().get)}

    def _seen(self, since: int, urns: Collection[str]) -> set[str]:
        entity = self._entity
        series = [name for name, it in entity.aspects.items() if it.is_timeseries]
        return self._work.activity.seen_since(urns, since, rules.edited_aspects(entity), series)

    def _used(self, since: int, urns: Collection[str]) -> set[str]:
        aspect = rules.usage_aspect(self._entity) or ""
        points = self._work.activity.points_around(urns, aspect, since, rules.SIGNS_OF_USE)
        return {urn for urn, around in points.items() if rules.was_used(since, *around)}

    def _in_any_sibling(self, test: _Test, urns: set[str]) -> set[str]:
        true = test(urns)
        groups = self._groups(urns - true)
        if others := {member for group in groups.values() for member in group} - urns:
            true |= test(others)
        return (true & urns) | {urn for urn, group in groups.items() if not true.isdisjoint(group)}

    def _groups(self, urns: set[str]) -> dict[str, Sequence[str]]:
        known = self._known_groups
        if new := urns - known.keys():
            listing = self._read(new, [SIBLINGS]) if SIBLINGS in self._entity.aspects else {}
            paired = [urn for urn, it in listing.items() if it.aspects]
            known |= {urn: (urn,) for urn in new} | find_groups(paired, self._readable_members)
        return {urn: known[urn] for urn in urns}

    def _readable_members(self, urns: Collection[str]) -> dict[str, Entity]:
        patterns = self._patterns
        return self._read([it for it in urns if patterns is None or covers(patterns, it)], GROUP_ASPECTS)

    def _read(self, urns: Collection[str], aspects: Collection[str]) -> dict[str, Entity]:
        return self._work.entities.read(urns, aspects, tombstones=False)
