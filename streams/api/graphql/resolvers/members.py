"""Fields that search what an entity holds or what refers to it, such as a domain's `entities`.

The searches of all the entities on a page go to the search engine together.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from streams.api.graphql.engine.fields import EVERY_ENTITY, Fields, Table
from streams.api.graphql.engine.nodes import Node, Request
from streams.api.graphql.resolvers.data_products import among_assets, marking_ports
from streams.api.graphql.resolvers.listings import documents, newest_first
from streams.api.graphql.resolvers.lookups import readable
from streams.api.graphql.resolvers.search import facets_reply, narrowed, results_reply, search_request
from streams.model.metamodel.schema import Json
from streams.model.queries.search import Criterion, SearchRequest, SearchResult, Sort

# What one request to the search engine may ask for.
_MAX_SEARCHES, _MAX_HITS = 100, 100_000
_SEARCHES_IN_A_READ = 10
_IN_GLOSSARY = ("glossaryTerm", "glossaryNode")


@dataclass(frozen=True)
class Members:
    """Resolves one such field. It is null for an entity that the token may not read."""

    # Narrows the search to one entity's members.
    of: Callable[[Node, SearchRequest], SearchRequest]
    search: Callable[[Request, Json], SearchRequest] = search_request
    # A field of the result that lists the entities alone.
    member: str = "entities"
    scrolls: bool = False

    def __call__(self, node: Node, given: Json) -> Json | None:
        if (page := self.read(node, given, facets=())) is None:
            return None
        asked, found = page
        return results_reply(node.request, found) | {
            self.member: [hit.urn for hit in found.hits],
            "start": asked.start,
            "count": len(found.hits) if self.scrolls else asked.count,
            "nextScrollId": found.next_scroll_id,
            # Counted only where they are selected, and not wherever the request has a field of this name.
            "facets": partial(self._facets, node, given),
        }

    def read(
        self, node: Node, given: Json, facets: Sequence[str] | None
    ) -> tuple[SearchRequest, SearchResult] | None:
        load = partial(self._load, node, given, facets)
        return node.read((self, node.type, repr(given), facets), load)

    def _facets(self, node: Node, given: Json) -> list[Json]:
        if given.get("searchFlags", {}).get("skipAggregates"):
            return []
        page = self.read(node, given | {"start": 0, "count": 0}, facets=None)
        return facets_reply(node.request, page[1].facets if page else ())

    def _load(
        self, node: Node, given: Json, facets: Sequence[str] | None, urns: list[str]
    ) -> Mapping[str, tuple[SearchRequest, SearchResult]]:
        request, services = node.request, node.services
        asked = replace(self.search(request, given), facets=facets)
        owners = [it for it in request.nodes(services.authorizer.only_readable(urns)) if it.type == node.type]
        at_once = min(_MAX_SEARCHES, _MAX_HITS // max(asked.count, 1))
        found: list[SearchResult] = []
        for start in range(0, len(owners), at_once):
            searches = [self.of(each, asked) for each in owners[start : start + at_once]]
            for _ in searches[::_SEARCHES_IN_A_READ]:
                request.budget.count_read()
            if self.scrolls:
                results = services.scroll_each(searches, given.get("scrollId"))
            else:
                results = services.search_each(searches)
            request.budget.count_values(sum(len(each.hits) for each in results))
            found += results
        return {each.urn: (asked, result) for each, result in zip(owners, found, strict=True)}


def _named_in(field: str) -> Callable[[Node, SearchRequest], SearchRequest]:
    return lambda node, asked: narrowed(asked, Criterion(field, [node.urn]))


def _with(order: Sequence[Sort] = (), **defaults: object) -> Callable[[Request, Json], SearchRequest]:
    """Reads a search that has these inputs unless it gives others, and that ends its order with `order`."""

    def search(request: Request, given: Json) -> SearchRequest:
        asked = search_request(request, defaults | {name: it for name, it in given.items() if it != []})
        return replace(asked, sort=[*asked.sort, *order])

    return search


def _versions(node: Node, asked: SearchRequest) -> SearchRequest:
    return replace(_named_in("versionSet")(node, asked), include_old_versions=True, all_types=True)


def _runs_by(field: str) -> Members:
    search = _with(newest_first("created"), types=["dataProcessInstance"], count=20)
    return Members(_named_in(field), search, "runs")


def _children(field: str, *types: str) -> Members:
    return Members(_named_in(field), _with(types=list(types)), scrolls=True)


_RUNS_AT = {"INCOMING": _runs_by("inputs"), "OUTGOING": _runs_by("outputs")}
_PRODUCT_ASSETS = Members(among_assets)
_APPLICATION_ASSETS = Members(_named_in("applications"))
_GLOSSARY_CHILDREN = _children("parentNode", *_IN_GLOSSARY)


def _children_count(node: Node) -> Json | None:
    if (page := _GLOSSARY_CHILDREN.read(node, {"count": 0}, facets=("_entityType",))) is None:
        return None
    counts = {each.value: each.count for each in page[1].facets[0].values}
    return {"termsCount": counts.get("GLOSSARY_TERM", 0), "nodesCount": counts.get("GLOSSARY_NODE", 0)}


def _product_assets(node: Node, given: Json) -> Json | None:
    found = _PRODUCT_ASSETS(node, given)
    return found and marking_ports(node, found)


def _at_root(entity_type: str, resolve: Callable[[Node, Json], Json | None]) -> Callable[..., Json | None]:
    return lambda request, given: resolve(
        request.nodes([readable(request, given["urn"], entity_type)])[0], given
    )


_RUNS: Fields = {
    '"Newest first." runs(start: Int, count: Int): DataProcessInstanceResult': _runs_by("parentTemplate")
}
_RELATED_DOCUMENTS = documents(newest_first("lastModifiedAt"), 100, beside_an_asset=True)

FIELDS: Table = {
    "Query": {
        "listDataProductAssets": _at_root("dataProduct", _product_assets),
        "listApplicationAssets": _at_root("application", _APPLICATION_ASSETS),
    },
    EVERY_ENTITY: {
        '"The documents about this entity, the last modified first." '
        "relatedDocuments(input: RelatedDocumentsInput!): RelatedDocumentsResult": Members(
            _named_in("relatedAssets"), _RELATED_DOCUMENTS.search, "documents"
        )
    },
    "Container": {
        "entities(input: ContainerEntitiesInput): SearchResults": Members(
            _named_in("container"), _with(count=20)
        )
    },
    "Domain": {
        "entities(input: DomainEntitiesInput): SearchResults": Members(_named_in("domains"), _with(count=20))
    },
    "DataProduct": {"entities(input: SearchAcrossEntitiesInput): SearchResults": _product_assets},
    "DataFlow": _RUNS,
    "DataJob": _RUNS,
    "Dataset": {
        '"The runs that read it (`INCOMING`) or wrote it (`OUTGOING`), newest first." '
        "runs(start: Int, count: Int, direction: RelationshipDirection!): DataProcessInstanceResult": (
            lambda node, given: _RUNS_AT[given["direction"]](node, given)
        )
    },
    "VersionSet": {
        "versionsSearch(input: SearchAcrossEntitiesInput!): SearchResults": Members(
            _versions, _with([Sort("versionSortId", descending=True)])
        )
    },
    "GlossaryNode": {
        "childrenCount: GlossaryNodeChildrenCount": _children_count,
        "glossaryChildrenSearch(input: ScrollAcrossEntitiesInput!): ScrollResults": _GLOSSARY_CHILDREN,
    },
    "Metric": {
        "childMetrics(input: ScrollAcrossEntitiesInput!): ScrollResults": _children("parentMetric", "metric")
    },
    "SemanticModel": {
        "metrics(input: ScrollAcrossEntitiesInput!): ScrollResults": _children("semanticModel", "metric")
    },
}
