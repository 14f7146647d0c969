"""The web page's search, with its facets and suggestions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request

from streams.api.http.inputs import OffsetParam
from streams.api.http.replies import JsonReply, records_reply
from streams.api.http.route_privileges import LimitedReader
from streams.errors import BadRequest
from streams.model.queries.care import CARE_FIELDS
from streams.model.queries.care_filters import care_criteria
from streams.model.queries.search import MAX_PAGE, Criterion, Facet, Hit, SearchRequest, SearchResult
from streams.projections.views import results
from streams.projections.views.care import describing_aspects
from streams.projections.views.descriptions import description_of
from streams.projections.views.siblings import SIBLINGS, merged_aspect
from streams.service.auth.guarded_services import GuardedServices

router = APIRouter(prefix="/api/web")

PAGE = 20
_SCROLL_PAGE = 5_000
_SUGGESTIONS = 8
_FEW_CHECKS = 10_000
_FACET_VALUES = 200
# The field of the search index for each parameter.
_FACETS = {
    "type": "_entityType",
    "platform": "platform",
    "environment": "origin",
    "owner": "owners",
    "tag": "tags",
    "term": "glossaryTerms",
    "domain": "domains",
}
# The flags behind each mark. A test that could not be evaluated counts as failing.
_HEALTH = {"failing": ("hasFailingAssertions", "hasErroredAssertions"), "incident": ("hasActiveIncidents",)}


@router.get("/search")
def search(
    services: LimitedReader,
    request: Request,
    q: str = "",
    start: OffsetParam = 0,
    separate_siblings: bool = False,
    health: Annotated[list[Literal["failing", "incident"]] | None, Query()] = None,
    no_owner: bool = False,
    no_description: bool = False,
    not_seen_for: str | None = None,
    no_downstream: bool = False,
    no_usage_for: str | None = None,
) -> JsonReply:
    chosen = {field: request.query_params.getlist(name) for name, field in _FACETS.items()}
    criteria = [Criterion(field, values) for field, values in chosen.items() if values]
    care = care_criteria(
        no_owner=no_owner,
        no_description=no_description,
        not_seen_for=not_seen_for,
        no_downstream=no_downstream,
        no_usage_for=no_usage_for,
    )
    asked = SearchRequest(
        text=q.strip() or "*",
        filter=[[*criteria, *care]],
        urns=_unhealthy(services, health, separate_siblings) if health else None,
        highlighted=[results.COLUMN_NAMES, *results.COLUMN_DESCRIPTIONS],
        start=start,
        count=PAGE,
        facets=list(_FACETS.values()),
        max_facet_values=_FACET_VALUES,
        merge_siblings=not separate_siblings,
    )
    found = services.search(asked)
    facets = {facet.field: facet for facet in found.facets}
    facets |= {each.field: _unfiltered_facet(services, asked, facets[each.field]) for each in criteria}
    values = (each.value for facet in facets.values() for each in facet.values)
    return records_reply(
        **results_page(services, found, values),
        facets={name: facets[field] for name, field in _FACETS.items() if field in facets},
        is_limited=services.authorizer.read_patterns() is not None,
    )


@router.get("/suggestions")
def suggestions(
    services: LimitedReader,
    q: str,
    types: Annotated[list[str] | None, Query(alias="type")] = None,
    separate_siblings: bool = False,
) -> JsonReply:
    """Suggests names that continue the text; failing those, whatever a search for it finds."""
    asked = SearchRequest(text=q, types=types or (), count=_SUGGESTIONS, merge_siblings=not separate_siblings)
    hits = services.autocomplete(asked) or services.search(asked).hits
    return records_reply(results=list(services.summaries_of(hit.urn for hit in hits).values()))


def results_page(services: GuardedServices, found: SearchResult, mentioned: Iterable[str]) -> dict[str, Any]:
    """A page of results, with their summaries and those of the URNs among `mentioned`."""
    urns = [hit.urn for hit in found.hits]
    summaries = services.summaries_of([*urns, *(it for it in mentioned if it.startswith("urn:"))])
    paired = [urn for urn in urns if summaries[urn].siblings]
    excerpts = _excerpts(services, found.hits, services.groups_of(paired) if paired else {})
    columns = _columns(services, found.hits)
    return {
        "total": found.total,
        "reachable": min(found.total, MAX_PAGE),
        "page_size": PAGE,
        "results": [{"urn": urn, "excerpt": excerpts[urn], "columns": columns[urn]} for urn in urns],
        "summaries": summaries,
    }


def every_hit(services: GuardedServices, asked: SearchRequest) -> Iterator[Hit]:
    asked, scroll_id = replace(asked, count=_SCROLL_PAGE, summaries=False), None
    while True:
        page = services.scroll(asked, scroll_id)
        yield from page.hits
        if (scroll_id := page.next_scroll_id) is None:
            return


def _excerpts(services: GuardedServices, hits: Sequence[Hit], groups: dict[str, list[str]]) -> dict[str, str]:
    """Reads the store, because a document has only its own description and a result shows its group's."""
    specs = {hit.urn: services.model.entities[hit.type] for hit in hits}
    aspects = {aspect for spec in specs.values() for aspect in describing_aspects(spec)}
    members = {urn: groups.get(urn, [urn]) for urn in specs}
    entities = services.get_entities({it for each in members.values() for it in each}, aspects)

    def excerpt(urn: str) -> str:
        group = {it: entities[it] for it in members[urn] if it in entities}
        description = description_of(specs[urn], lambda aspect: merged_aspect(urn, group, aspect))
        return results.excerpt_of(description) if description else ""

    return {urn: excerpt(urn) for urn in specs}


def _columns(services: GuardedServices, hits: Sequence[Hit]) -> dict[str, list[str]]:
    described = [hit.urn for hit in hits if hit.matches and results.COLUMN_NAMES not in dict(hit.matches)]
    found = services.get_entities(described, list(results.COLUMN_LISTS)) if described else {}
    values = {urn: entity.values() for urn, entity in found.items()}
    return {hit.urn: results.matching_columns(hit.matches, values.get(hit.urn, {})) for hit in hits}


def _unhealthy(services: GuardedServices, marks: Sequence[str], apart: bool) -> set[str]:
    """The entities with one of the marks. A table has those of its dbt model, though its document has not."""
    flagged = [[Criterion(flag, ["true"])] for mark in set(marks) for flag in _HEALTH[mark]]
    hits = list(every_hit(services, SearchRequest(filter=flagged, extra_fields=[SIBLINGS])))
    paired = [] if apart else [hit.urn for hit in hits if hit.extra]
    groups = services.groups_of(paired).values() if paired else ()
    return {hit.urn for hit in hits}.union(*groups)


def _unfiltered_facet(services: GuardedServices, asked: SearchRequest, facet: Facet) -> Facet:
    """Counts a facet without its own filter, so that a second value can be chosen beside the first.

    It stays as it is if that would check many for care, since narrowing must make a search quicker.
    """
    others = [criterion for criterion in asked.filter[0] if criterion.field != facet.field]
    wider = replace(asked, filter=[others], facets=[facet.field], start=0, count=0)
    plain = [criterion for criterion in others if criterion.field not in CARE_FIELDS]
    try:
        if plain != others and services.search(replace(wider, filter=[plain], facets=())).total > _FEW_CHECKS:
            return facet
        return services.search(wider).facets[0]
    except BadRequest:  # too many to check
        return facet
