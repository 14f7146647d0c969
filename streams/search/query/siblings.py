"""Makes one result of each group of siblings: the one that ranks first.

A document cannot say whether its sibling matches a search too. So a search counts its matches that have
siblings, and only if there are several does it read them, to leave out the repeats.
"""

from collections.abc import Iterator
from dataclasses import replace

from streams.model.metamodel.schema import Json
from streams.model.queries.search import MAX_PAGE, SearchResult
from streams.projections.search.fields import Kind
from streams.projections.views.siblings import SIBLINGS, repeats
from streams.search.query.clauses import all_of, exists, negate, one_of, term
from streams.search.query.requests import Prepared, Searches

_FIELD = Kind.KEYWORD.of(SIBLINGS)
# A soft-deleted entity is a result of its own, so that it never stands for one that is not.
_IN_A_GROUP = all_of([exists(_FIELD), negate(term("k_removed", "true"))])
_FIRST_READ = 200


def one_for_each_group(searches: Searches, page: Prepared, counted: bool) -> Prepared:
    """Merges a page's siblings. Facets still count each, and so does the total unless it is `counted`."""
    body = page.body

    def read(reply: Json) -> SearchResult:
        if reply["aggregations"][SIBLINGS]["doc_count"] < 2:
            return page.read(reply)
        end = body.get("from", 0) + body["size"]
        groups, repeated, before_end = 0, 0, []
        for urn, is_repeat in repeats(_ranked(searches, body, MAX_PAGE if counted else _FIRST_READ)):
            groups, repeated = groups + (not is_repeat), repeated + is_repeat
            if groups >= end and not counted:
                break
            if is_repeat and groups < end:
                before_end.append(urn)
        found = page.read(reply)
        if before_end:
            rest = {"post_filter": negate(one_of("urn", before_end)), "aggs": {}}
            found = replace(found, hits=page.read(searches.send(body | rest)).hits)
        return replace(found, total=max(found.total - repeated, 0)) if counted else found

    return Prepared(body | {"aggs": body["aggs"] | {SIBLINGS: {"filter": _IN_A_GROUP}}}, read)


def all_repeats(searches: Searches, page: Prepared) -> list[str]:
    """Every match for which an earlier one stands."""
    return [urn for urn, is_repeat in repeats(_ranked(searches, page.body, MAX_PAGE)) if is_repeat]


def _ranked(searches: Searches, body: Json, size: int) -> Iterator[tuple[str, list[str]]]:
    """Yields the matches that have siblings, with those, in the search's order."""
    scan = {
        "query": {"bool": {"must": body["query"], "filter": _IN_A_GROUP}},
        "sort": body["sort"],
        "stored_fields": "_none_",
        "docvalue_fields": ["urn", _FIELD],
        "track_total_hits": False,
        "size": size,
    }
    while True:
        found = searches.send(scan)["hits"]["hits"]
        yield from ((hit["fields"]["urn"][0], hit["fields"][_FIELD]) for hit in found)
        if len(found) < scan["size"]:
            return
        scan |= {"search_after": found[-1]["sort"], "size": MAX_PAGE}
