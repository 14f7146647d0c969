"""Reads a page of search results as the web page shows it: with excerpts, matching columns and facets."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from msgspec import Struct

from streams.errors import BadRequest
from streams.model.queries.care import CARE_FIELDS
from streams.model.queries.search import MAX_PAGE, Criterion, Facet, Hit, SearchRequest
from streams.projections.views import results
from streams.projections.views.care import describing_aspects
from streams.projections.views.descriptions import description_of
from streams.projections.views.siblings import SIBLINGS, merged_aspect
from streams.projections.views.summary import Summary
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.read.entities import get_entities
from streams.service.read.siblings import groups_of
from streams.service.read.summaries import summaries_of
from streams.service.search.queries import all_hits, search

_PAGE = 20
_FEW_CHECKS = 10_000
# The flags behind each mark. A test that could not be evaluated counts as failing.
_HEALTH = {"failing": ("hasFailingAssertions", "hasErroredAssertions"), "incident": ("hasActiveIncidents",)}


class Result(Struct, frozen=True):
    urn: str
    excerpt: str
    columns: list[str]


class ResultsPage(Struct, frozen=True):
    total: int
    reachable: int
    page_size: int
    results: list[Result]
    facets: dict[str, Facet]  # by field
    summaries: dict[str, Summary]


def results_page(
    backend: Backend,
    authorizer: Authorizer,
    request: SearchRequest,
    health: Sequence[str] = (),
    mentioned: Iterable[str] = (),
) -> ResultsPage:
    """Keeps to the entities with one of the `health` marks, if any is given.

    It summarises the results, and the URNs among the facets' values and among `mentioned`.
    """
    request = replace(authorizer.limited(request), count=_PAGE)
    if health:
        request = replace(request, urns=_unhealthy(backend, authorizer, health, request.merge_siblings))
    found = search(backend, request)
    facets = {it.field: _without_own_filter(backend, request, it) for it in found.facets}
    named = [*mentioned, *(it.value for facet in facets.values() for it in facet.values)]
    urns = [hit.urn for hit in found.hits]
    summaries = summaries_of(backend, authorizer, [*urns, *(it for it in named if it.startswith("urn:"))])
    groups = groups_of(backend, authorizer, [urn for urn in urns if summaries[urn].siblings])
    excerpts, columns = _excerpts(backend, found.hits, groups), _columns(backend, found.hits)
    listed = [Result(urn, excerpts[urn], columns[urn]) for urn in urns]
    return ResultsPage(found.total, min(found.total, MAX_PAGE), _PAGE, listed, facets, summaries)


def _excerpts(backend: Backend, hits: Sequence[Hit], groups: dict[str, list[str]]) -> dict[str, str]:
    """Reads the store, because a document has only its own description and a result shows its group's."""
    specs = {hit.urn: backend.model.entities[hit.type] for hit in hits}
    aspects = {aspect for spec in specs.values() for aspect in describing_aspects(spec)}
    members = {urn: groups.get(urn, [urn]) for urn in specs}
    entities = get_entities(backend, {it for each in members.values() for it in each}, aspects)

    def excerpt(urn: str) -> str:
        group = {it: entities[it] for it in members[urn] if it in entities}
        description = description_of(specs[urn], lambda aspect: merged_aspect(urn, group, aspect))
        return results.excerpt_of(description) if description else ""

    return {urn: excerpt(urn) for urn in specs}


def _columns(backend: Backend, hits: Sequence[Hit]) -> dict[str, list[str]]:
    described = [hit.urn for hit in hits if hit.matches and results.COLUMN_NAMES not in dict(hit.matches)]
    found = get_entities(backend, described, list(results.COLUMN_LISTS)) if described else {}
    values = {urn: entity.values() for urn, entity in found.items()}
    return {hit.urn: results.matching_columns(hit.matches, values.get(hit.urn, {})) for hit in hits}


def _unhealthy(backend: Backend, authorizer: Authorizer, marks: Sequence[str], merged: bool) -> set[str]:
    """The entities with one of the marks. A table has those of its dbt model, though its document has not."""
    flagged = [[Criterion(flag, ["true"])] for mark in set(marks) for flag in _HEALTH[mark]]
    hits = list(all_hits(backend, authorizer.limited(SearchRequest(filter=flagged, extra_fields=[SIBLINGS]))))
    groups = groups_of(backend, authorizer, [hit.urn for hit in hits if merged and hit.extra])
    return {hit.urn for hit in hits}.union(*groups.values())


def _without_own_filter(backend: Backend, request: SearchRequest, facet: Facet) -> Facet:
    """Counts a facet without its own filter, so that a second value can be chosen beside the first.

    It stays as it is if that would check many for care, since narrowing must make a search quicker.
    """
    (criteria,) = request.filter
    others = [criterion for criterion in criteria if criterion.field != facet.field]
    if len(others) == len(criteria):
        return facet
    wider = replace(request, filter=[others], facets=[facet.field], start=0, count=0)
    plain = [criterion for criterion in others if criterion.field not in CARE_FIELDS]
    try:
        if plain != others and search(backend, replace(wider, filter=[plain], facets=())).total > _FEW_CHECKS:
            return facet
        return search(backend, wider).facets[0]
    except BadRequest:  # too many to check
        return facet
