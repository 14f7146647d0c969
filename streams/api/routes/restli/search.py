"""Rest.li's search. A hit's `entity` is its URN."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
from fastapi import APIRouter

from streams.api.datahub.searches import is_structured
from streams.api.http.inputs import BodyAs, Count, Message, Offset
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import LimitedReader
from streams.model.metamodel.schema import Json
from streams.model.queries.filters import parse_filter, parse_sort
from streams.model.queries.search import Facet, SearchRequest, SearchResult

router = APIRouter()


class Flags(Message):
    fulltext: bool | None = None
    include_soft_deleted: bool | None = None
    skip_aggregates: bool | None = None


class Search(Message):
    input: str = "*"
    entity: str | None = None
    entities: Sequence[str] = ()
    filter: Any = None
    or_filters: Any = None
    sort: Any = None
    sort_criteria: Sequence[Any] = ()
    start: Offset = 0
    count: Count = 10
    scroll_id: str | None = None
    fulltext: bool = False
    search_flags: Flags = msgspec.field(default_factory=Flags)


class Completion(Search):
    query: str = ""
    field: str | None = None
    limit: Count = 5


@router.post("/entities?action=search")
@router.post("/entities?action=searchAcrossEntities")
def search_entities(services: LimitedReader, body: BodyAs[Search]) -> JsonReply:
    """Gives a page of a search, with facets."""
    result = services.search(_request(body))
    return JsonReply({"value": _page(body, result) | {"from": body.start}})


@router.post("/entities?action=scrollAcrossEntities")
def scroll_entities(services: LimitedReader, body: BodyAs[Search]) -> JsonReply:
    """Scrolls through every result of a search."""
    result = services.scroll(_request(body), body.scroll_id or None)
    more = {"scrollId": result.next_scroll_id} if result.next_scroll_id else {}
    return JsonReply({"value": _page(body, result) | more})


@router.post("/entities?action=list")
def list_entities(services: LimitedReader, body: BodyAs[Search]) -> JsonReply:
    """Gives a page of the URNs that a search finds."""
    result = services.search(replace(_request(body), facets=()))
    urns = [hit.urn for hit in result.hits]
    return JsonReply(
        {"value": {"start": body.start, "count": len(urns), "total": result.total, "entities": urns}}
    )


@router.post("/entities?action=autocomplete")
def autocomplete(services: LimitedReader, body: BodyAs[Completion]) -> JsonReply:
    """Suggests names that continue the text."""
    request = replace(_request(body), text=body.query, count=body.limit, facets=(), summaries=True)
    hits = services.autocomplete(request, body.field)
    found = {"suggestions": [hit.name for hit in hits], "entities": [{"urn": hit.urn} for hit in hits]}
    return JsonReply({"value": {"query": body.query, **found}})


def _request(body: Search) -> SearchRequest:
    flags = body.search_flags
    return SearchRequest(
        text=body.input,
        structured=not (body.fulltext or flags.fulltext) and is_structured(body.input),
        types=[body.entity] if body.entity else body.entities,
        filter=parse_filter(body.or_filters or body.filter),
        include_soft_deleted=bool(flags.include_soft_deleted),
        sort=[parse_sort(each) for each in body.sort_criteria or [body.sort] if each is not None],
        start=body.start,
        count=body.count,
        facets=() if flags.skip_aggregates else None,
        summaries=False,
    )


def _page(body: Search, result: SearchResult) -> Json:
    return {
        "numEntities": result.total,
        "pageSize": body.count,
        "entities": [{"entity": hit.urn, "score": hit.score, "matchedFields": []} for hit in result.hits],
        "metadata": {"aggregations": [_aggregation(facet) for facet in result.facets]},
    }


def _aggregation(facet: Facet) -> Json:
    return {
        "name": facet.field,
        "displayName": facet.display_name,
        "aggregations": {each.value: each.count for each in facet.values},
        "filterValues": [{"value": each.value, "facetCount": each.count} for each in facet.values],
    }
