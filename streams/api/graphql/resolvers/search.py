"""Search, scroll, facets and autocomplete."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import orjson

from streams.api.graphql.engine.fields import Table
from streams.api.graphql.engine.limits import page_of
from streams.api.graphql.engine.nodes import Node, Request
from streams.api.graphql.resolvers.hidden_documents import hidden_from_search
from streams.api.graphql.resolvers.lookups import readable
from streams.errors import BadRequest, NotFound
from streams.model.metamodel.schema import Json
from streams.model.queries.filters import parse_filter, parse_sort
from streams.model.queries.search import Criterion, Facet, Filter, Hit, SearchRequest, SearchResult
from streams.model.text import quoted
from streams.projections.search.display_names import display_name
from streams.projections.search.fields import PROPERTIES, PROPERTY_PREFIX, property_in

_MAX_BRANCHES_WITH_VIEW = 1_000
_MAX_PROPERTY_FACETS = 100


def search_request(request: Request, given: Json) -> SearchRequest:
    """Reads what all the search inputs share."""
    flags, sorting = given.get("searchFlags", {}), given.get("sortInput", {})
    start, count = page_of(given, 10)
    wants_facets = "facets" in request.field_names and not flags.get("skipAggregates")
    wants_matches = "matchedFields" in request.field_names and not flags.get("skipHighlighting")
    wants_properties = wants_facets and flags.get("includeStructuredPropertyFacets")
    sort = sorting.get("sortCriteria") or filter(None, [sorting.get("sortCriterion")])
    asked = SearchRequest(
        text=given.get("query", "*"),
        types=given.get("types") or ([given["type"]] if "type" in given else ()),
        filter=parse_filter(given.get("orFilters") or given.get("filters")),
        include_soft_deleted=flags.get("includeSoftDeleted", False),
        include_old_versions=not flags.get("filterNonLatestVersions", True),
        include_hidden_stages=flags.get("includeHiddenLifecycleStages", False),
        sort=[parse_sort(each) for each in sort],
        start=start,
        count=count,
        facets=None if wants_facets else (),
        more_facets=_property_facets(request) if wants_properties else (),
        max_facet_values=flags.get("maxAggValues", 20),
        extra_fields=flags.get("fetchExtraFields", ()),
        highlighted=flags.get("customHighlightingFields", ()) if wants_matches else None,
        summaries=False,
    )
    return _in_view(request, asked, given["viewUrn"]) if given.get("viewUrn") else asked


def catalogue_search(request: Request, given: Json) -> SearchRequest:
    """Reads a search of the whole catalogue, which leaves out some documents."""
    asked = search_request(request, given)
    return replace(asked, excluded=hidden_from_search(request, asked))


def _merged_search(request: Request, given: Json) -> SearchRequest:
    return replace(catalogue_search(request, given), merge_siblings=not request.separate_siblings)


def narrowed(asked: SearchRequest, *criteria: Criterion) -> SearchRequest:
    return replace(asked, filter=[[*branch, *criteria] for branch in asked.filter or [()]])


def results_reply(request: Request, found: SearchResult) -> Json:
    results = [
        {
            "entity": hit.urn,
            "score": hit.score,
            "matchedFields": partial(matches_reply, hit),
            "extraProperties": [
                {"name": name, "value": orjson.dumps(value).decode()} for name, value in hit.extra.items()
            ],
        }
        for hit in found.hits
    ]
    return {"total": found.total, "searchResults": results, "facets": facets_reply(request, found.facets)}


def matches_reply(hit: Hit) -> list[Json]:
    return [{"name": name, "value": value, "entity": entity_in(value)} for name, value in hit.matches]


def facets_reply(request: Request, facets: Sequence[Facet]) -> list[Json]:
    return [
        {
            "field": facet.field,
            "displayName": facet.display_name,
            "entity": None if "␞" in facet.field else property_in(facet.field),
            "truncated": facet.truncated,
            "aggregations": [_facet_value(request, it.value) | {"count": it.count} for it in facet.values],
        }
        for facet in facets
    ]


def entity_in(value: str) -> str | None:
    """The value, if it is the URN of an entity."""
    return value if value.startswith("urn:li:") and "␞" not in value else None


def _facet_value(request: Request, value: str) -> Json:
    if entity_in(value) is None:
        return {"value": value}
    # All the facets of a request note their entities here, so that one query reads their names.
    named: dict[str, Node | None] = request.known["facet values"]
    named.setdefault(value, None)

    def name() -> str:
        if named[value] is None:
            named.update({it.urn: it for it in request.nodes([urn for urn in named if named[urn] is None])})
        node = named[value]
        assert node is not None
        return display_name(request.services.model, value, node.aspect)

    return {"value": value, "entity": value, "displayName": name}


def _property_facets(request: Request) -> list[str]:
    asked = SearchRequest(
        types=["structuredProperty"],
        filter=[[Criterion("showInSearchFilters", ["true"])]],
        count=_MAX_PROPERTY_FACETS,
        summaries=False,
    )
    # The index may not know yet that one was soft-deleted, and a search that counts by it is refused.
    found = request.nodes(hit.urn for hit in request.services.search(asked).hits)
    return [
        f"{PROPERTIES}.{it.urn.removeprefix(PROPERTY_PREFIX)}"
        for it in found
        if not it.field("status", "removed")
    ]


def _in_view(request: Request, asked: SearchRequest, urn: str) -> SearchRequest:
    (node,) = request.nodes([readable(request, urn, "dataHubView")])
    view = node.field("dataHubViewInfo", "definition")
    if view is None:
        raise NotFound(f"the view {quoted(urn)} does not exist")
    of_type = [Criterion("_entityType", view["entityTypes"])] if view["entityTypes"] else []
    own: Filter = asked.filter or [()]
    viewed = parse_filter(view["filter"]) or [()]
    if len(own) * len(viewed) > _MAX_BRANCHES_WITH_VIEW:
        raise BadRequest(f"the filter and the view make over {_MAX_BRANCHES_WITH_VIEW} alternatives")
    return replace(asked, filter=[[*one, *other, *of_type] for one in own for other in viewed])


def _search(request: Request, given: Json) -> Json:
    asked = _merged_search(request, given)
    found = request.services.search(asked)
    return results_reply(request, found) | {"start": asked.start, "count": asked.count}


def _scroll(request: Request, given: Json) -> Json:
    found = request.services.scroll(catalogue_search(request, given), given.get("scrollId"))
    return results_reply(request, found) | {"count": len(found.hits), "nextScrollId": found.next_scroll_id}


def _aggregate(request: Request, given: Json) -> Json:
    asked = replace(_merged_search(request, given), count=0, facets=given.get("facets") or None)
    return results_reply(request, request.services.search(asked))


def _complete(request: Request, given: Json) -> Json:
    return {"query": given["query"], **_suggestions(_completions(request, given))}


def _complete_by_type(request: Request, given: Json) -> Json:
    by_type: dict[str, list[Hit]] = {}
    for hit in _completions(request, given):
        by_type.setdefault(hit.type, []).append(hit)
    groups = [{"type": entity_type, **_suggestions(hits)} for entity_type, hits in by_type.items()]
    return {"query": given["query"], "suggestions": groups}


def _completions(request: Request, given: Json) -> Sequence[Hit]:
    count = page_of(given, 5, "limit")[1]
    asked = replace(_merged_search(request, given), count=count, facets=(), summaries=True)
    return request.services.autocomplete(asked, given.get("field"))


def _suggestions(hits: Sequence[Hit]) -> Json:
    return {"suggestions": [hit.name for hit in hits], "entities": [hit.urn for hit in hits]}


FIELDS: Table = {
    "Query": {
        "search": _search,
        "searchAcrossEntities": _search,
        "searchUsers": lambda request, given: _search(request, given | {"types": ["corpuser"]}),
        "scrollAcrossEntities": _scroll,
        "aggregateAcrossEntities": _aggregate,
        "autoComplete": _complete,
        "autoCompleteForMultiple": _complete_by_type,
    }
}
