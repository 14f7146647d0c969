"""The web page's search, with its facets and suggestions."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Request

from streams.api.http.inputs import OffsetParam
from streams.api.http.replies import JsonReply, records_reply
from streams.api.http.route_privileges import LimitedReader
from streams.model.queries.care_filters import care_criteria
from streams.model.queries.search import MAX_PAGE, Criterion, Facet, SearchRequest
from streams.service.auth.guarded_services import GuardedServices

router = APIRouter(prefix="/api/web")

_PAGE = 20
_SUGGESTIONS = 8
_FACET_VALUES = 200
# The field of the search index for each parameter.
_FACETS = {
    "type": "_entityType",
    "platform": "platform",
    "environment": "origin",
    "owner": "owners",
    "tag": "tags",
    "domain": "domains",
}


@router.get("/search")
def search(
    services: LimitedReader,
    request: Request,
    q: str = "",
    start: OffsetParam = 0,
    separate_siblings: bool = False,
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
        start=start,
        count=_PAGE,
        facets=list(_FACETS.values()),
        max_facet_values=_FACET_VALUES,
        merge_siblings=not separate_siblings,
    )
    found = services.search(asked)
    facets = {facet.field: facet for facet in found.facets}
    facets |= {each.field: _unfiltered_facet(services, asked, each.field) for each in criteria}
    values = (each.value for facet in facets.values() for each in facet.values)
    urns = [*(hit.urn for hit in found.hits), *(value for value in values if value.startswith("urn:"))]
    return records_reply(
        total=found.total,
        reachable=min(found.total, MAX_PAGE),
        page_size=_PAGE,
        results=[{"urn": hit.urn, "description": hit.description} for hit in found.hits],
        facets={name: facets[field] for name, field in _FACETS.items() if field in facets},
        summaries=services.summaries_of(urns),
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


def _unfiltered_facet(services: GuardedServices, asked: SearchRequest, field: str) -> Facet:
    """Counts a facet without its own filter, so that a second value can be chosen beside the first."""
    others = [criterion for criterion in asked.filter[0] if criterion.field != field]
    return services.search(replace(asked, filter=[others], facets=[field], start=0, count=0)).facets[0]
