"""Queries that list the entities of one type. Each is a search with a filter and an order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from streams.api.graphql.engine.fields import Table
from streams.api.graphql.engine.nodes import Request
from streams.api.graphql.resolvers.hidden_documents import hidden_from_list
from streams.api.graphql.resolvers.search import narrowed, results_reply, search_request
from streams.model.metamodel.schema import Json
from streams.model.queries.search import MAX_PAGE, Condition, Criterion, SearchRequest, Sort

Narrowing = Callable[[Request, Json, SearchRequest], SearchRequest]

_BY_NAME = [Sort("_entityName")]
_DOCUMENT_INPUTS = {
    "parentDocuments": "parentDocument",
    "types": "typeNames",
    "domains": "domains",
    "relatedAssets": "relatedAssets",
    "sourceType": "sourceType",
}


def newest_first(time_field: str) -> list[Sort]:
    return [Sort(time_field, descending=True)]


@dataclass(frozen=True)
class Listing:
    """Resolves one list."""

    entity_type: str
    # The result's field that holds the entities.
    member: str
    order: Sequence[Sort] = ()
    count: int = 20
    # The search field that each of these inputs filters by.
    inputs: Mapping[str, str] = field(default_factory=dict)
    narrow: Narrowing = lambda request, given, asked: asked
    has_facets: bool = False

    def __call__(self, request: Request, given: Json) -> Json:
        asked = self.search(request, given)
        found = request.services.search(asked)
        page = {"start": asked.start, "count": asked.count, self.member: [hit.urn for hit in found.hits]}
        return results_reply(request, found) | page

    def search(self, request: Request, given: Json) -> SearchRequest:
        asked = search_request(request, {"count": self.count, **given, "types": [self.entity_type]})
        asked = replace(
            asked,
            sort=asked.sort or self.order,
            facets=asked.facets if self.has_facets else (),
            all_types=True,  # so that the built-in user is listed
        )
        chosen = [Criterion(it, _listed(given[name])) for name, it in self.inputs.items() if given.get(name)]
        return self.narrow(request, given, narrowed(asked, *chosen))


def _listed(value: str | list[str]) -> list[str]:
    return value if isinstance(value, list) else [value]


def _without(parent_field: str, unless_given: str = "") -> Narrowing:
    """Keeps the entities that have no parent."""
    at_top = Criterion(parent_field, (), Condition.IS_NULL)
    return lambda _, given, asked: asked if given.get(unless_given) else narrowed(asked, at_top)


def _or_about_resource(_: Request, given: Json, asked: SearchRequest) -> SearchRequest:
    """As in DataHub, `resourceUrn` is one more alternative beside `orFilters`."""
    if not given.get("resourceUrn"):
        return asked
    return replace(asked, filter=[*filter(None, asked.filter), [Criterion("target", [given["resourceUrn"]])]])


def _of_the_caller(request: Request, _: Json, asked: SearchRequest) -> SearchRequest:
    return narrowed(asked, Criterion("createdBy", [request.services.authorizer.actor]))


def _global(_: Request, __: Json, asked: SearchRequest) -> SearchRequest:
    return narrowed(asked, Criterion("type", ["GLOBAL"]))


def documents(order: Sequence[Sort], count: int, *, beside_an_asset: bool) -> Listing:
    def narrow(request: Request, given: Json, asked: SearchRequest) -> SearchRequest:
        asked = replace(asked, excluded=hidden_from_list(request, beside_an_asset=beside_an_asset))
        at_top = _without("parentDocument", "parentDocuments")
        return at_top(request, given, asked) if given.get("rootOnly") else asked

    return Listing("document", "documents", order, count, _DOCUMENT_INPUTS, narrow, has_facets=True)


def _lifecycle_stages(request: Request) -> list[str]:
    return list(Listing("lifecycleStageType", "stages", _BY_NAME, MAX_PAGE)(request, {})["stages"])


def _view_settings(request: Request) -> Json:
    (settings,) = request.nodes(["urn:li:globalSettings:0"])
    return settings.field("globalSettingsInfo", "views") or {}


_LAST_CREATED = newest_first("createdAt")

FIELDS: Table = {
    "Query": {
        "listUsers": Listing("corpuser", "users"),
        "listGroups": Listing("corpGroup", "groups", newest_first("createdTime")),
        "listRoles": Listing("dataHubRole", "roles"),
        "listTests": Listing("test", "tests"),
        "listBusinessAttributes": Listing("businessAttribute", "businessAttributes"),
        "listOwnershipTypes": Listing("ownershipType", "ownershipTypes", _LAST_CREATED),
        "listDomains": Listing(
            "domain",
            "domains",
            newest_first("createdTime"),
            inputs={"parentDomain": "parentDomain"},
            narrow=_without("parentDomain", unless_given="parentDomain"),
        ),
        "getRootGlossaryTerms": Listing("glossaryTerm", "terms", _BY_NAME, narrow=_without("parentNode")),
        "getRootGlossaryNodes": Listing("glossaryNode", "nodes", _BY_NAME, narrow=_without("parentNode")),
        "getRootMetrics": Listing("metric", "metrics", _BY_NAME, 25, narrow=_without("parentMetric")),
        "getSemanticModels": Listing("semanticModel", "semanticModels", _BY_NAME, 25),
        "listPosts": Listing("post", "posts", newest_first("lastModified"), narrow=_or_about_resource),
        "listMyViews": Listing(
            "dataHubView", "views", _LAST_CREATED, inputs={"viewType": "type"}, narrow=_of_the_caller
        ),
        "listGlobalViews": Listing("dataHubView", "views", _LAST_CREATED, narrow=_global),
        "listQueries": Listing(
            "query", "queries", _LAST_CREATED, 100, {"source": "source", "datasetUrn": "entities"}
        ),
        "searchDocuments": documents(_LAST_CREATED, 20, beside_an_asset=False),
        "listLifecycleStages": _lifecycle_stages,
        "globalViewsSettings": _view_settings,
    }
}
