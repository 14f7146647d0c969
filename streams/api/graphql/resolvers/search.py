"""Search, scroll, facets and autocomplete."""

from collections.abc import Sequence
from dataclasses import replace

import orjson

from streams.api.graphql.engine.fields import Table
from streams.api.graphql.engine.limits import page_of
from streams.api.graphql.engine.nodes import Request
from streams.api.graphql.resolvers.lookups import readable
from streams.errors import BadRequest, NotFound
from streams.model.metamodel.schema import Json
from streams.model.queries.filters import parse_filter, parse_sort
from streams.model.queries.search import Criterion, Facet, Hit, SearchRequest, SearchResult
from streams.model.text import quoted

_MAX_BRANCHES_WITH_VIEW = 1_000


def search_request(request: Request, given: Json) -> SearchRequest:
    """Reads what all the search inputs share."""
    flags, sorting = given.get("searchFlags", {}), given.get("sortInput", {})
    start, count = page_of(given, 10)
    wants_facets = "facets" in request.field_names and not flags.get("skipAggregates")
    sort = sorting.get("sortCriteria") or filter(None, [sorting.get("sortCriterion")])
    asked = SearchRequest(
        text=given.get("query", "*"),
        types=[given["type"]] if "type" in given else given.get("types", ()),
        filter=parse_filter(given.get("orFilters") or given.get("filters")),
        include_soft_deleted=flags.get("includeSoftDeleted", False),
        include_old_versions=not flags.get("filterNonLatestVersions", True),
        include_hidden_stages=flags.get("includeHiddenLifecycleStages", False),
        sort=[parse_sort(each) for each in sort],
        start=start,
        count=count,
        facets=None if wants_facets else (),
        max_facet_values=flags.get("maxAggValues", 20),
        extra_fields=flags.get("fetchExtraFields", ()),
        summaries=False,
    )
    return _in_view(request, asked, given["viewUrn"]) if given.get("viewUrn") else asked


def facets_reply(facets: Sequence[Facet]) -> list[Json]:
    return [
        {
            "field": facet.field,
            "displayName": facet.display_name,
            "truncated": facet.truncated,
            "aggregations": [
                {"value": it.value, "count": it.count, "entity": it.value if _is_urn(it.value) else None}
                for it in facet.values
            ],
        }
        for facet in facets
    ]


def _is_urn(value: str) -> bool:
    return value.startswith("urn:li:") and "␞" not in value


def _in_view(request: Request, asked: SearchRequest, urn: str) -> SearchRequest:
    (node,) = request.nodes([readable(request, urn, "dataHubView")])
    view = node.field("dataHubViewInfo", "definition")
    if view is None:
        raise NotFound(f"the view {quoted(urn)} does not exist")
    of_type = [Criterion("_entityType", view["entityTypes"])] if view["entityTypes"] else []
    own, viewed = asked.filter or [()], parse_filter(view["filter"]) or [()]
    if len(own) * len(viewed) > _MAX_BRANCHES_WITH_VIEW:
        raise BadRequest(f"the filter and the view make over {_MAX_BRANCHES_WITH_VIEW} alternatives")
    return replace(asked, filter=[[*one, *other, *of_type] for one in own for other in viewed])


def _search(request: Request, given: Json) -> Json:
    asked = search_request(request, given)
    return _results(request.services.search(asked)) | {"start": asked.start, "count": asked.count}


def _scroll(request: Request, given: Json) -> Json:
    found = request.services.scroll(search_request(request, given), given.get("scrollId"))
    return _results(found) | {"count": len(found.hits), "nextScrollId": found.next_scroll_id}


def _aggregate(request: Request, given: Json) -> Json:
    asked = replace(search_request(request, given), count=0, facets=given.get("facets") or None)
    return _results(request.services.search(asked))


def _results(found: SearchResult) -> Json:
    results = [
        {
            "entity": hit.urn,
            "score": hit.score,
            "extraProperties": [
                {"name": name, "value": orjson.dumps(value).decode()} for name, value in hit.extra.items()
            ],
        }
        for hit in found.hits
    ]
    return {"total": found.total, "searchResults": results, "facets": facets_reply(found.facets)}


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
    asked = replace(search_request(request, given), count=count, facets=(), summaries=True)
    return request.services.autocomplete(asked, given.get("field"))


def _suggestions(hits: Sequence[Hit]) -> Json:
    return {"suggestions": [hit.name for hit in hits], "entities": [hit.urn for hit in hits]}


FIELDS: Table = {
    "Query": {
        "search": _search,
        "searchAcrossEntities": _search,
        "scrollAcrossEntities": _scroll,
        "aggregateAcrossEntities": _aggregate,
        "autoComplete": _complete,
        "autoCompleteForMultiple": _complete_by_type,
    }
}
