"""Makes one result of each group of siblings: the one that ranks first.

Only siblings have a group's key. A search counts its matches that have one, and only if there are several
does it ask which of them lead their groups, and how many repeat a group.
"""

from collections.abc import Mapping
from dataclasses import replace

from streams.model.metamodel.schema import Json
from streams.model.queries.search import Facet, FacetValue, SearchResult
from streams.projections.search.sibling_groups import SIBLING_GROUP
from streams.search.query.clauses import EVERYTHING, any_of, exists, negate, one_of
from streams.search.query.facets import Facets
from streams.search.query.group_counts import MAX_BUCKETED, Part, count_repeats
from streams.search.query.requests import Prepared, Searches

_IN_A_GROUP = exists(SIBLING_GROUP)
_SIBLINGS = "siblings"
_COUNT_SIBLINGS = {_SIBLINGS: {"filter": _IN_A_GROUP}}


def one_for_each_group(searches: Searches, page: Prepared, facets: Facets, counted: bool) -> Prepared:
    """Merges a page's siblings. If it is `counted`, its total and its facets count groups."""
    body = page.body

    def read(reply: Json) -> SearchResult:
        found, siblings = page.read(reply), reply["aggregations"][_SIBLINGS]["doc_count"]
        if siblings < 2:
            return found
        if counted:
            entities, found = found.total, _count_groups(searches, body, facets, found, reply)
            if found.total == entities and siblings <= MAX_BUCKETED:  # no group has two matches
                return found
        if not found.hits:
            return found
        shown = any_of([negate(_IN_A_GROUP), one_of("urn", _leaders(searches, body))])
        again = body | {"query": _narrowed(body, shown), "aggs": {}}
        return replace(found, hits=page.read(searches.send(again)).hits)

    return Prepared(body | {"aggs": body["aggs"] | _COUNT_SIBLINGS}, read)


def _leaders(searches: Searches, body: Json) -> list[str]:
    """The first match of each of the first groups. No later group can reach the page."""
    collapsed = {
        "query": _narrowed(body, _IN_A_GROUP),
        "collapse": {"field": SIBLING_GROUP},
        "sort": body["sort"],
        "size": body.get("from", 0) + body["size"],
        "stored_fields": "_none_",
        "docvalue_fields": ["urn"],
        "track_total_hits": False,
    }
    return [hit["fields"]["urn"][0] for hit in searches.send(collapsed)["hits"]["hits"]]


def _count_groups(
    searches: Searches, body: Json, facets: Facets, found: SearchResult, reply: Json
) -> SearchResult:
    """Takes the repeats off each count. A facet's value is counted just as the search that chooses it is."""
    siblings = reply["aggregations"][_SIBLINGS]["doc_count"]
    sizes: Mapping[tuple[str, str], int] = {}
    if found.facets:
        counting = {"query": body["query"], "size": 0, "aggs": facets.aggregations(_COUNT_SIBLINGS)}
        sizes = facets.inner_counts(searches.send(counting).get("aggregations", {}), _SIBLINGS)
    listed = ((facet.field, each.value) for facet in found.facets for each in facet.values)
    # A value that all the siblings have, such as their type, has the total's repeats.
    chosen = [it for it in listed if 1 < sizes.get(it, 0) < siblings]
    parts = [Part(EVERYTHING, siblings), *(Part(facets.clause(*it), sizes[it]) for it in chosen)]
    in_total, *in_chosen = count_repeats(
        searches, _narrowed(body, _IN_A_GROUP), parts, reply["_shards"]["total"]
    )
    repeats = {it: in_total for it, size in sizes.items() if size >= siblings}
    repeats |= zip(chosen, in_chosen, strict=True)
    return replace(
        found,
        total=_without(found.total, in_total),
        facets=[_without_repeats(facet, repeats) for facet in found.facets],
    )


def _without_repeats(facet: Facet, repeats: Mapping[tuple[str, str], int]) -> Facet:
    values = [
        FacetValue(each.value, _without(each.count, repeats.get((facet.field, each.value), 0)))
        for each in facet.values
    ]
    return replace(facet, values=sorted(values, key=lambda each: (-each.count, each.value)))


def _without(count: int, repeats: int) -> int:
    return max(count - repeats, min(count, 1))  # the index may have changed between the two requests


def _narrowed(body: Json, clause: Json) -> Json:
    return {"bool": {"must": body["query"], "filter": clause}}
