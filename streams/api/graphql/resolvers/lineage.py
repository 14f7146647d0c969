"""Searches across lineage, and an entity's own lineage and relationships."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from streams.api.graphql.engine.fields import EVERY_ENTITY, Table
from streams.api.graphql.engine.limits import page_of
from streams.api.graphql.engine.nodes import Node, Request
from streams.api.graphql.resolvers.lookups import readable
from streams.api.graphql.resolvers.search import facets_reply, matches_reply, search_request
from streams.model.metamodel.schema import Json
from streams.model.queries.graph import Relationship, Side
from streams.model.queries.lineage import (
    MAX_DEPTH,
    CutOff,
    Direction,
    LineageQuery,
    ReachedEntity,
    View,
    Walk,
)
from streams.model.urns.columns import entity_of
from streams.service.lineage.lineage_search import LineageSearch

# These fields need the whole walk. Without them a search reads no further than its page.
_OF_THE_WHOLE_WALK = frozenset({"total", "facets", "cutOff", "isNarrowed", "isPartial"})


def _search(request: Request, given: Json) -> Json:
    start, count = page_of(given, 10)
    found = _lineage_search(request, given, _keeps_columns(given))
    return _results(request, given, found, found.page(start, count)) | {"start": start, "count": count}


def _scroll(request: Request, given: Json) -> Json:
    # DataHub's client asks here for columns to be kept, and then expects their parents.
    found = _lineage_search(request, given, keep_columns=False)
    page, scroll_id = found.scroll(page_of(given, 10)[1], given.get("scrollId"))
    return _results(request, given, found, page) | {"count": len(page), "nextScrollId": scroll_id}


def _lineage_search(request: Request, given: Json, keep_columns: bool) -> LineageSearch:
    flags = given.get("lineageFlags", {})
    query = LineageQuery(
        readable(request, given.get("urn", "")),
        Direction(given["direction"]),
        view=_view(given | flags),
        per_node_limit=flags.get("entitiesExploredPerHopLimit"),
        ignore_as_hops={
            it["entityType"]: tuple(it.get("platforms", ())) for it in flags.get("ignoreAsHops", ())
        },
        # Only when asked: DataHub's MCP server looks for one URN among the results to find a path to it.
        merge_siblings=request.separate_siblings is False,
    )
    whole = not _OF_THE_WHOLE_WALK.isdisjoint(request.field_names)
    asked = replace(search_request(request, given), highlighted=None)
    return request.services.lineage_search(query, asked, keep_columns, whole)


def _view(given: Json) -> View:
    start, end = given.get("startTimeMillis"), given.get("endTimeMillis")
    return View(as_of=given.get("asOf"), start=start, end=end)


def _keeps_columns(given: Json) -> bool:
    grouping = given.get("searchFlags", {}).get("groupingSpec")
    return grouping is not None and not any(
        each.get("baseEntityType") == "schemaField" != each["groupingEntityType"]
        for each in grouping.get("groupingCriteria", ())
    )


def _matches(request: Request, given: Json, page: Sequence[ReachedEntity]) -> dict[str, list[Json]]:
    """Searches the page's entities again, for the values that hold the query's words."""
    urns = {entity_of(each.urn) for each in page}
    asked = replace(search_request(request, given), start=0, count=len(urns), sort=(), facets=())
    asked = replace(asked, urns=urns, filter=(), types=(), all_types=True, include_soft_deleted=True)
    return {hit.urn: matches_reply(hit) for hit in request.services.search(asked).hits}


def _results(request: Request, given: Json, found: LineageSearch, page: Sequence[ReachedEntity]) -> Json:
    matches = cache(partial(_matches, request, given, page))

    def matches_of(urn: str) -> list[Json]:
        return matches().get(entity_of(urn), [])

    results = [
        {
            "entity": each.urn,
            "degree": each.degree,
            "degrees": [each.degree],
            "certainty": each.certainty.name,
            "matchedFields": partial(matches_of, each.urn),
            "paths": [{"path": path} for path in each.paths],
            "truncatedChildren": found.has_truncated_children(each),
            "ignoredAsHop": found.is_ignored_as_hop(each),
        }
        for each in page
    ]
    return {
        "searchResults": results,
        "total": found.total,
        "facets": lambda: facets_reply(request, found.facets()),
        "cutOff": lambda: found.walk.cut_off and found.walk.cut_off.name,
        "isNarrowed": lambda: found.walk.narrowed,
        "isPartial": lambda: _is_partial(found.walk),
    }


def _is_partial(walk: Walk) -> bool:
    at_last_depth = bool(walk.results) and walk.results[-1].degree == MAX_DEPTH
    return walk.narrowed or walk.cut_off is CutOff.LIMIT or (walk.cut_off is CutOff.DEPTH and at_last_depth)


def _impact(request: Request, given: Json) -> Json:
    start, count = page_of(given, 100)
    node = request.services.find_start(readable(request, given["urn"]), given.get("column"))
    found = request.services.impact(node, _view(given), given.get("depth", MAX_DEPTH))
    results = [
        {"entity": each.urn, "degree": each.degree, "certainty": each.certainty.name, "columns": each.columns}
        for each in found.affected[start : start + count]
    ]
    return {
        "start": start,
        "count": len(results),
        "total": len(found.affected),
        "results": results,
        "cutOff": found.cut_off and found.cut_off.name,
        "isNarrowed": found.narrowed,
    }


def _diff(request: Request, given: Json) -> Json:
    urn, depth = readable(request, given["urn"]), given.get("depth", MAX_DEPTH)
    query = LineageQuery(urn, Direction(given["direction"]), depth, _view(given))
    found = request.services.lineage_diff(query, given["since"])
    return {
        "added": list(map(_changed_edge, found.added)),
        "removed": list(map(_changed_edge, found.removed)),
        "isNarrowed": found.narrowed,
        "cutOff": found.cut_off and found.cut_off.name,
    }


def _changed_edge(edge: Relationship) -> Json:
    return _edge(edge, edge.upstream) | {"upstream": edge.upstream, "downstream": edge.downstream}


def _lineage(node: Node, given: Json) -> Json:
    direction, view = Direction(given["direction"]), _view(given)
    start, count = page_of(given, 100)
    asked = (direction, view, bool(node.request.separate_siblings), start + count, _asks_for_total(node))
    found = node.read(("lineage", *asked), lambda urns: node.services.neighbours(urns, *asked))
    shown = page = found.neighbours[start:] if found else []
    if not given.get("includeGhostEntities"):
        # What exists is known only for the present.
        shown = [each for each in page if not each.soft_deleted and (each.exists or view.as_of is not None)]
    return {
        "start": start,
        "count": len(shown),
        "total": found.total if found else 0,
        "filtered": len(page) - len(shown),
        "isNarrowed": partial(_is_narrowed, node, direction, view),
        "relationships": [_edge(each.relationship, each.urn) | {"degree": 1} for each in shown],
    }


def _is_narrowed(node: Node, direction: Direction, view: View) -> bool:
    asked = (direction, view)
    return bool(node.read(("narrowed", *asked), lambda urns: node.services.narrowed_at(urns, *asked)))


def _relationships(node: Node, given: Json) -> Json:
    side, names = Side(given["direction"]), tuple(given.get("types", ()))
    start, count = page_of(given, 100)
    types = tuple(name.replace("_", "") for name in given.get("relatedEntityTypes", ()))
    asked = (side, names, start, count, given.get("includeSoftDelete", True), _asks_for_total(node), types)
    page = node.read(("relationships", *asked), lambda urns: node.services.relationships(urns, *asked))
    edges = page.relationships if page else []
    return {
        "start": start,
        "count": len(edges),
        "total": page.total if page else 0,
        "relationships": [_edge(each, each.other_end(node.urn)) | {"direction": side.name} for each in edges],
    }


def _asks_for_total(node: Node) -> bool:
    return "total" in node.request.field_names


def _edge(edge: Relationship, other: str) -> Json:
    return {
        "type": edge.name,
        "entity": other,
        "via": edge.via,
        "createdOn": edge.created_on,
        "createdActor": edge.created_actor,
        "updatedOn": edge.updated_on,
        "updatedActor": edge.updated_actor,
        "created": {"time": edge.created_on, "actor": edge.created_actor} if edge.created_on else None,
        "isManual": edge.is_manual,
        "transformOperation": edge.transformation,
        "confidenceScore": edge.confidence,
    }


FIELDS: Table = {
    "Query": {
        "searchAcrossLineage": _search,
        "scrollAcrossLineage": _scroll,
        "lineageDiff": _diff,
        "impact": _impact,
    },
    EVERY_ENTITY: {
        "relationships(input: RelationshipsInput!): EntityRelationshipsResult": _relationships,
        "lineage(input: LineageInput!): EntityLineageResult": _lineage,
    },
}
