"""Lists, an entity's members and browsing. These need a catalogue that no other test adds to."""

import base64
import json
from contextlib import closing

import psycopg
import pytest
from fastapi.testclient import TestClient

from streams.api.app import create_app
from streams.model.urns.urn import ROOT_USER, column_urn
from streams.service.auth.tokens import create_token, parse_grants
from streams.service.backend import Backend
from streams.storage.postgres.connection import Connection
from tests.support.aspects import column, owners, schema, tags
from tests.support.graphql import GraphQL, only, urns
from tests.support.samples import dataset, unique, upstreams
from tests.support.search import put
from tests.support.stack import drain, namespace

HITS = "total searchResults { entity { urn } }"
ORDERS, ITEMS, LOG = (dataset(name, "postgres") for name in ("shop.eu.orders", "shop.eu.items", "shop.log"))
MODEL, GONE, LOOSE = (
    dataset("Shop.orders", "dbt"),
    dataset("shop.gone", "postgres"),
    dataset("lake.x", "hive"),
)
FLOW = "urn:li:dataFlow:(airflow,nightly,prod)"
JOB = f"urn:li:dataJob:({FLOW},load)"
SEMANTIC = "urn:li:semanticModel:(urn:li:dataPlatform:dbt,shop,sales)"
REVENUE, NET = (f"urn:li:metric:(urn:li:dataPlatform:dbt,shop,{name})" for name in ("revenue", "net"))
V1, V2 = (f"urn:li:mlModel:(urn:li:dataPlatform:mlflow,churn{n},PROD)" for n in (1, 2))
VERSIONS = "urn:li:versionSet:(churn,mlModel)"
ANN, SALES, PRODUCT = "urn:li:corpuser:ann", "urn:li:domain:sales", "urn:li:dataProduct:orders"
TIER = "urn:li:structuredProperty:tier"
AREAS = 12


def at(time, actor=ANN):
    return {"time": time, "actor": actor}


def stamps(time, actor=ANN):
    return {"created": at(time, actor), "lastModified": at(time, actor)}


def term(name, **more):
    return {"glossaryTermInfo": {"name": name, "definition": "", "termSource": "INTERNAL", **more}}


def query(time, source, *subjects):
    return {
        "queryProperties": {"statement": {"value": "select 1"}, "source": source, **stamps(time)},
        "querySubjects": {"subjects": [{"entity": urn} for urn in subjects]},
    }


def view(time, kind, actor):
    postgres = [{"field": "platform", "value": "", "values": ["urn:li:dataPlatform:postgres"]}]
    definition = {"entityTypes": ["dataset"], "filter": {"or": [{"and": postgres}]}}
    return {"dataHubViewInfo": {"name": "V", "type": kind, "definition": definition, **stamps(time, actor)}}


def post(time, **more):
    content = {"title": "News", "type": "TEXT"}
    info = {"type": "ENTITY_ANNOUNCEMENT", "content": content, "created": 1, "lastModified": time}
    return {"postInfo": info | more}


def document(time, title="Guide", state="PUBLISHED", about=(ORDERS,), **more):
    info = {"title": title, "status": {"state": state}, "contents": {"text": "Text"}, **stamps(time)}
    return {"documentInfo": info | {"relatedAssets": [{"asset": urn} for urn in about], **more}}


def run(time, template, read=(), wrote=()):
    return {
        "dataProcessInstanceProperties": {"name": "run", "created": at(time)},
        "dataProcessInstanceRelationships": {"parentTemplate": template, "upstreamInstances": []},
        "dataProcessInstanceInput": {"inputs": list(read)},
        "dataProcessInstanceOutput": {"outputs": list(wrote)},
    }


def version(number):
    properties = {"versionSet": VERSIONS, "version": {"versionTag": f"v{number}"}, "sortId": f"A{number}"}
    return {"versionProperties": properties | {"isLatest": number == 2}}


def in_domain(urn):
    return {"domains": {"domains": [urn]}}


def under(kind, entities):
    return {f"urn:li:{kind}:{name}": aspects for name, aspects in entities.items()}


def path(*ids):
    return {"browsePathsV2": {"path": [{"id": each} for each in ids]}}


DEFINITIONS = {
    TIER: {
        "propertyDefinition": {
            "qualifiedName": "tier",
            "valueType": "urn:li:dataType:datahub.string",
            "entityTypes": ["urn:li:entityType:datahub.dataset"],
        },
        "structuredPropertySettings": {"showInSearchFilters": True},
    }
}
CATALOGUE = {
    ORDERS: {
        "datasetProperties": {"name": "orders", "description": "What each buyer paid"},
        "schemaMetadata": schema(column("buyer_id"), column("total")),
        "container": {"container": "urn:li:container:eu"},
        "applications": {"applications": ["urn:li:application:till"]},
        "browsePaths": {"paths": ["/prod/shop/eu"]},
        "globalTags": tags("pii"),
        "structuredProperties": {"properties": [{"propertyUrn": TIER, "values": [{"string": "gold"}]}]},
        "upstreamLineage": upstreams(LOG),
        **in_domain(SALES),
    },
    ITEMS: {"container": {"container": "urn:li:container:eu"}, **in_domain(SALES)},
    LOG: {"container": {"container": "urn:li:container:shop"}, "browsePaths": {"paths": ["/prod/shop"]}},
    GONE: {
        "status": {"removed": True},
        "container": {"container": "urn:li:container:eu"},
        **in_domain(SALES),
    },
    MODEL: {"siblings": {"siblings": [ORDERS], "primary": True}, **path("Shop")},
    LOOSE: path("shop"),
    JOB: {"dataJobInfo": {"name": "load", "type": {"string": "SQL"}}, **in_domain(SALES)},
    SEMANTIC: {"semanticModelInfo": {"name": "Sales"}},
    REVENUE: {"metricInfo": {"name": "Revenue", "semanticModel": SEMANTIC}},
    NET: {"metricInfo": {"name": "Net"}, "metricRelationships": {"parentMetric": REVENUE}},
    V1: version(1),
    V2: version(2),
    ANN: {
        "corpUserInfo": {"active": True, "displayName": "Ann Lee"},
        "groupMembership": {"groups": ["urn:li:corpGroup:writers"]},
    },
    PRODUCT: {
        "dataProductProperties": {
            "name": "Orders",
            "assets": [{"destinationUrn": ORDERS, "outputPort": True}, {"destinationUrn": JOB}],
        },
        **in_domain(SALES),
    },
    "urn:li:tag:pii": {"tagProperties": {"name": "Personal data"}},
    "urn:li:corpGroup:writers": {"corpGroupInfo": {"admins": [], "members": [], "groups": []}},
    "urn:li:dataHubRole:Editor": {"dataHubRoleInfo": {"name": "Editor", "description": "Edits"}},
    "urn:li:test:owned": {"testInfo": {"name": "Owned", "category": "c", "definition": {"type": "JSON"}}},
    "urn:li:businessAttribute:vat": {"businessAttributeInfo": {"name": "VAT", "fieldPath": "vat"}},
    "urn:li:lifecycleStageType:DRAFT": {
        "lifecycleStageTypeInfo": {"name": "Draft", "settings": {}, **stamps(1)}
    },
    "urn:li:globalSettings:0": {"globalSettingsInfo": {"views": {"defaultView": "urn:li:dataHubView:all"}}},
    **under(
        "container",
        {
            "shop": {"containerProperties": {"name": "shop"}},
            "eu": {
                "containerProperties": {"name": "eu"},
                "container": {"container": "urn:li:container:shop"},
            },
        },
    ),
    **under(
        "domain",
        {
            "sales": {"domainProperties": {"name": "Sales", "created": at(1)}},
            "world": {"domainProperties": {"name": "World", "created": at(2)}},
            "retail": {"domainProperties": {"name": "Retail", "parentDomain": SALES}},
        },
    ),
    **under(
        "glossaryNode",
        {
            "money": {"glossaryNodeInfo": {"name": "Money", "definition": ""}},
            "tax": {"glossaryNodeInfo": {"definition": "", "parentNode": "urn:li:glossaryNode:money"}},
        },
    ),
    **under(
        "glossaryTerm",
        {
            "a": term("Zone"),
            "b": term("Area"),
            "cost": term("Cost", parentNode="urn:li:glossaryNode:money"),
            "price": term("Price", parentNode="urn:li:glossaryNode:money"),
        },
    ),
    **under(
        "query",
        {
            "old": query(1, "MANUAL", ORDERS),
            "new": query(3, "SYSTEM", ORDERS, column_urn(ORDERS, "total")),
            "other": query(2, "MANUAL", LOG),
        },
    ),
    **under(
        "dataHubView",
        {
            "all": view(1, "GLOBAL", ANN),
            "hers": view(2, "PERSONAL", ANN),
            "his": view(3, "PERSONAL", ROOT_USER),
        },
    ),
    **under("post", {"home": post(2), "orders": post(1, target=ORDERS)}),
    **under(
        "document",
        {
            "guide": document(1, "Refunds") | {"subTypes": {"typeNames": ["Runbook"]}},
            "page": document(2, parentDocument={"document": "urn:li:document:guide"}),
            "note": document(3) | {"documentSettings": {"showInGlobalContext": False}},
            "hers": document(4, state="UNPUBLISHED")
            | {"ownership": {"owners": [{"owner": "urn:li:corpGroup:writers", "type": "NONE"}]}},
            "his": document(5, state="UNPUBLISHED") | {"ownership": owners("bob")},
            "draft": document(6) | {"status": {"lifecycleStage": "urn:li:lifecycleStageType:DRAFT"}},
            "far": document(7, about=[LOG], source={"sourceType": "EXTERNAL"}),
        },
    ),
    **under(
        "dataProcessInstance",
        {"first": run(1, JOB, [LOG], [ORDERS]), "second": run(2, JOB, [ORDERS]), "whole": run(3, FLOW)},
    ),
    # Area n has n charts.
    **{
        f"urn:li:chart:(looker,{area}_{number})": in_domain(f"urn:li:domain:area{area}")
        for area in range(AREAS)
        for number in range(area)
    },
}


@pytest.fixture(scope="module")
def own(services):
    with namespace(services) as backend:
        put(backend, DEFINITIONS)
        put(backend, CATALOGUE)
        drain(backend, "search", "graph")
        yield backend


@pytest.fixture(scope="module")
def ask(own):
    with TestClient(create_app(own), base_url="http://localhost") as http:
        yield GraphQL(http)


@pytest.fixture(scope="module")
def as_ann(own):
    guarded = Backend(own.settings.model_copy(update={"api_tokens": True}))
    with closing(guarded), TestClient(create_app(guarded), base_url="http://localhost") as http:

        def make(*privileges):
            secret = create_token(own, unique(), "ann", parse_grants(privileges))[1]
            return GraphQL(http, {"Authorization": f"Bearer {secret}"})

        yield make


def ids(entities):
    return [each["urn"].split(":", 3)[3] for each in entities]


def listed(ask, field, member, given=""):
    found = ask(f"{{ {field}(input: {{{given}}}) {{ total {member} {{ urn }} }} }}")
    assert "count:" in given or found["total"] == len(found[member])
    return ids(found[member])


def field_of(ask, urn, type_name, selection):
    (value,) = ask.entity(urn, f"... on {type_name} {{ {selection} }}").values()
    return value


def on(field, *values):
    return f'{{field: "{field}", values: {json.dumps(values)}}}'


LISTS = [
    ("listUsers", "users", "", ["ann", "datahub"]),
    ("listUsers", "users", 'query: "lee"', ["ann"]),
    ("listGroups", "groups", "", ["writers"]),
    ("listRoles", "roles", "", ["Editor"]),
    ("listTests", "tests", "", ["owned"]),
    ("listBusinessAttributes", "businessAttributes", "", ["vat"]),
    ("listOwnershipTypes", "ownershipTypes", 'query: "data steward"', ["__system__data_steward"]),
    ("listDomains", "domains", "", ["world", "sales"]),
    ("listDomains", "domains", "start: 1, count: 1", ["sales"]),
    ("listDomains", "domains", f'parentDomain: "{SALES}"', ["retail"]),
    ("getRootGlossaryTerms", "terms", "", ["b", "a"]),
    ("getRootGlossaryNodes", "nodes", "", ["money"]),
    ("getRootMetrics", "metrics", "", ["(urn:li:dataPlatform:dbt,shop,revenue)"]),
    ("getSemanticModels", "semanticModels", "", ["(urn:li:dataPlatform:dbt,shop,sales)"]),
    ("listPosts", "posts", "", ["home", "orders"]),
    ("listPosts", "posts", f'resourceUrn: "{ORDERS}"', ["orders"]),
    ("listGlobalViews", "views", "", ["all"]),
    ("listQueries", "queries", "", ["new", "other", "old"]),
    ("listQueries", "queries", f'datasetUrn: "{ORDERS}", source: MANUAL', ["old"]),
    ("listQueries", "queries", f"orFilters: {{and: {on('entities', column_urn(ORDERS, 'total'))}}}", ["new"]),
    ("listQueries", "queries", 'sortInput: {sortCriterion: {field: "createdAt"}}', ["old", "other", "new"]),
    ("searchDocuments", "documents", "", ["far", "his", "hers", "page", "guide"]),
    ("searchDocuments", "documents", 'query: "refund"', ["guide"]),
    ("searchDocuments", "documents", 'types: ["Runbook"]', ["guide"]),
    ("searchDocuments", "documents", "sourceType: EXTERNAL", ["far"]),
    ("searchDocuments", "documents", f'rootOnly: true, relatedAssets: "{ORDERS}"', ["his", "hers", "guide"]),
    ("searchDocuments", "documents", 'rootOnly: true, parentDocuments: "urn:li:document:guide"', ["page"]),
]


@pytest.mark.parametrize(("field", "member", "given", "expected"), LISTS)
def test_a_list_has_its_entities_in_order(ask, field, member, given, expected):
    assert listed(ask, field, member, given) == expected


def test_users_stages_and_settings(ask):
    assert urns(ask(f'{{ searchUsers(input: {{query: "ann", types: [DATASET]}}) {{ {HITS} }} }}')) == [ANN]
    assert ask("{ listLifecycleStages { name hideInSearch } }") == [{"name": "Draft", "hideInSearch": False}]
    assert ask("{ globalViewsSettings { defaultView } }") == {"defaultView": "urn:li:dataHubView:all"}


def test_my_views_are_those_that_the_tokens_actor_created(as_ann):
    assert listed(as_ann("read"), "listMyViews", "views") == ["hers", "all"]
    assert listed(as_ann("read"), "listMyViews", "views", "viewType: PERSONAL") == ["hers"]


def test_who_is_shown_which_documents(ask, as_ann):
    def related(ask):
        return ids(
            field_of(ask, ORDERS, "Dataset", "relatedDocuments(input: {}) { documents { urn } }")["documents"]
        )

    def searched(ask, **given):
        found = ask.with_input("searchAcrossEntities", HITS, types=["DOCUMENT"], **given)
        return sorted(ids(each["entity"] for each in found["searchResults"]))

    reader = as_ann("read")
    assert related(ask) == ["his", "hers", "note", "page", "guide"]
    assert related(reader) == ["hers", "note", "page", "guide"]
    assert listed(reader, "searchDocuments", "documents") == ["far", "hers", "page", "guide"]
    assert searched(ask) == ["far", "guide", "hers", "his", "page"]
    assert searched(reader) == ["far", "guide", "page"]
    assert searched(ask, orFilters=only("showInGlobalContext", "false")) == ["note"]
    assert len(searched(ask, searchFlags={"includeHiddenLifecycleStages": True})) == 7


def test_a_container_and_a_domain_list_what_is_directly_in_them(ask):
    inside = field_of(ask, "urn:li:container:shop", "Container", f"entities {{ {HITS} }}")
    assert sorted(urns(inside)) == ["urn:li:container:eu", LOG]
    found = ask.entity(
        SALES,
        f"""... on Domain {{
          products: entities(input: {{filters: {on("_entityType", "DATA_PRODUCT")}}}) {{ {HITS} }}
          named: entities(input: {{query: "items"}}) {{ {HITS} }}
          entities(input: {{count: 0}}) {{ total facets {{ field aggregations {{ value count }} }} }} }}""",
    )
    assert (urns(found["products"]), urns(found["named"]), found["entities"]["total"]) == (
        [PRODUCT],
        [ITEMS],
        4,
    )
    by_type = next(it["aggregations"] for it in found["entities"]["facets"] if it["field"] == "_entityType")
    assert {it["value"]: it["count"] for it in by_type} == {"DATASET": 2, "DATA_JOB": 1, "DATA_PRODUCT": 1}


def test_a_product_and_an_application_list_their_assets(ask):
    def assets(given=""):
        selection = "searchResults { entity { urn } extraProperties { name value } }"
        found = ask(f'{{ listDataProductAssets(urn: "{PRODUCT}", input: {{{given}}}) {{ {selection} }} }}')
        return {each["entity"]["urn"]: each["extraProperties"] for each in found["searchResults"]}

    assert assets() == {ORDERS: [{"name": "isOutputPort", "value": "true"}], JOB: []}
    assert list(assets(f"filters: {on('isOutputPort', 'true')}")) == [ORDERS]
    assert list(assets(f"filters: {on('isOutputPort', 'false')}")) == list(assets("types: DATA_JOB")) == [JOB]
    assert field_of(ask, PRODUCT, "DataProduct", "entities { total }") == {"total": 2}
    assert field_of(ask, "urn:li:dataProduct:none", "DataProduct", "entities { total }") == {"total": 0}
    assert urns(
        ask(f'{{ listApplicationAssets(urn: "urn:li:application:till", input: {{}}) {{ {HITS} }} }}')
    ) == [ORDERS]


def test_an_entity_is_in_the_products_of_its_siblings(ask):
    selection = "entities { urn dataProductAssociations { dataProduct { urn } isOutputPort } }"
    found = ask.with_input("bulkEntityDataProducts", selection, urns=[MODEL, JOB, LOG])["entities"]
    product = {"dataProduct": {"urn": PRODUCT}}
    assert [(each["urn"], each["dataProductAssociations"]) for each in found] == [
        (MODEL, [product | {"isOutputPort": True}]),
        (JOB, [product | {"isOutputPort": False}]),
        (LOG, []),
    ]


def test_runs_come_newest_first(ask):
    def runs(urn, type_name, arguments=""):
        return ids(field_of(ask, urn, type_name, f"runs{arguments} {{ runs {{ urn }} }}")["runs"])

    assert (runs(JOB, "DataJob"), runs(FLOW, "HasExecutionRuns")) == (["second", "first"], ["whole"])
    assert runs(JOB, "DataJob", "(start: 1, count: 1)") == ["first"]
    assert runs(ORDERS, "Dataset", "(direction: INCOMING)") == ["second"]
    assert runs(ORDERS, "Dataset", "(direction: OUTGOING)") == ["first"]


def test_versions_and_children(ask):
    assert urns(field_of(ask, VERSIONS, "VersionSet", f"versionsSearch(input: {{}}) {{ {HITS} }}")) == [
        V2,
        V1,
    ]
    assert urns(field_of(ask, REVENUE, "Metric", f"childMetrics(input: {{}}) {{ {HITS} }}")) == [NET]
    assert urns(field_of(ask, SEMANTIC, "SemanticModel", f"metrics(input: {{}}) {{ {HITS} }}")) == [REVENUE]

    def of_money(selection):
        return field_of(ask, "urn:li:glossaryNode:money", "GlossaryNode", selection)

    assert of_money("childrenCount { termsCount nodesCount }") == {"termsCount": 2, "nodesCount": 1}
    first = of_money(f"glossaryChildrenSearch(input: {{count: 2}}) {{ nextScrollId {HITS} }}")
    rest = of_money(
        f'glossaryChildrenSearch(input: {{scrollId: "{first["nextScrollId"]}"}}) {{ nextScrollId {HITS} }}'
    )
    assert (urns(first), urns(rest), rest["nextScrollId"]) == (
        ["urn:li:glossaryNode:tax", "urn:li:glossaryTerm:cost"],
        ["urn:li:glossaryTerm:price"],
        None,
    )


def test_the_members_of_a_page_take_the_same_requests_whatever_its_size(ask, own, monkeypatch):
    sent, request = [], own.search.request

    def counted(function):
        def call(*arguments, **options):
            sent.append(function)
            return function(*arguments, **options)

        return call

    def requests_for(count):
        sent.clear()
        found = ask(
            """query ($urns: [String!]!) { entities(urns: $urns) { ... on Domain {
              entities(input: {query: "looker"}) { total facets { aggregations { displayName } } }
              again: entities(input: {query: "looker"}) { searchResults { entity { name } } }
            } } }""",
            urns=[f"urn:li:domain:area{area}" for area in range(count)],
        )
        assert [each["entities"]["total"] for each in found] == list(range(count))
        assert [len(each["again"]["searchResults"]) for each in found] == list(range(count))
        return len(sent) - sent.count(request), sent.count(request)

    monkeypatch.setattr(psycopg.Cursor, "execute", counted(psycopg.Cursor.execute))
    monkeypatch.setattr(Connection, "look_up", counted(Connection.look_up))
    monkeypatch.setattr(own.search, "request", counted(request))
    few, many = requests_for(3), requests_for(AREAS)
    assert few == many
    # The hits and the facets, each after a look-up of the labels that the text names.
    assert many[1] == 4


def test_a_search_that_the_engine_refuses_fails_its_field_for_the_whole_page(ask):
    scroll_id = field_of(
        ask,
        "urn:li:glossaryNode:money",
        "GlossaryNode",
        "glossaryChildrenSearch(input: {count: 1}) { nextScrollId }",
    )["nextScrollId"]
    fingerprint = json.loads(base64.urlsafe_b64decode(scroll_id))[0]
    damaged = base64.urlsafe_b64encode(json.dumps([fingerprint, {}]).encode()).decode()
    code, message = ask.error(
        f"""{{ entities(urns: ["urn:li:glossaryNode:money", "urn:li:glossaryNode:tax"]) {{
          ... on GlossaryNode {{
          glossaryChildrenSearch(input: {{scrollId: "{damaged}"}}) {{ total }} }} }} }}"""
    )
    assert (code, "the search cannot be run" in message) == (400, True)


def folders(ask, **given):
    selection = "total groups { name count hasSubGroups } metadata { totalNumEntities }"
    found = ask.with_input("browseV2", selection, **{"type": "DATASET"} | given)
    return (
        [tuple(each.values()) for each in found["groups"]],
        found["total"],
        found["metadata"]["totalNumEntities"],
    )


def test_browsing_goes_down_through_containers_and_names(ask, monkeypatch):
    monkeypatch.setattr("streams.search.query.queries._VALUES_AT_ONCE", 2)
    shop, eu = "urn:li:container:shop", "urn:li:container:eu"
    assert folders(ask) == ([(shop, 3, True), ("Shop", 1, False), ("shop", 1, False)], 3, 5)
    assert folders(ask, start=1, count=1) == ([("Shop", 1, False)], 3, 5)
    assert folders(ask, path=[shop]) == ([(eu, 2, False)], 1, 2)
    assert folders(ask, path=[shop], query="items") == ([(eu, 1, False)], 1, 1)
    assert folders(ask, path=[shop, eu]) == folders(ask, type="TAG") == ([], 0, 0)
    assert folders(ask, viewUrn="urn:li:dataHubView:all")[0] == [(shop, 3, True)]
    named = ask.with_input("browseV2", "groups { entity { name } }", types=["DATASET"], count=2)
    assert named["groups"] == [{"entity": {"name": "shop"}}, {"entity": None}]


def test_the_older_browse_pages_through_folders_and_then_entities(ask):
    def page(**given):
        selection = "total groups { name count } entities { urn } metadata { totalNumEntities }"
        return ask.with_input("browse", selection, type="DATASET", path=["prod", "shop"], **given)

    both = {"groups": [{"name": "eu", "count": 1}], "entities": [{"urn": LOG}]}
    both |= {"total": 2, "metadata": {"totalNumEntities": 2}}
    assert (page(), page(count=1), page(start=1)) == (both, both | {"entities": []}, both | {"groups": []})
    assert ask.with_input("browsePaths", "path", type="DATASET", urn=LOG) == [{"path": ["prod", "shop"]}]


def test_counts_and_quick_filters(ask):
    counts = ask(
        "{ getEntityCounts(input: {types: [DATASET, NOTEBOOK, CORP_USER]}) { counts { entityType count } } }"
    )
    assert [tuple(it.values()) for it in counts["counts"]] == [
        ("DATASET", 5),
        ("NOTEBOOK", 0),
        ("CORP_USER", 2),
    ]
    viewed = ask(
        '{ getEntityCounts(input: {viewUrn: "urn:li:dataHubView:all"}) { counts { entityType count } } }'
    )
    assert viewed["counts"] == [{"entityType": "DATASET", "count": 3}]
    found = ask.with_input("getQuickFilters", "quickFilters { value }")["quickFilters"]
    platforms = [f"urn:li:dataPlatform:{it}" for it in ("airflow", "dbt", "hive", "looker", "postgres")]
    assert [it["value"] for it in found] == [
        *platforms,
        "DATASET",
        "DATA_JOB",
        "CHART",
        "DOMAIN",
        "GLOSSARY_TERM",
    ]


def test_a_result_names_the_values_that_hold_the_querys_words(ask):
    def matched(field="searchAcrossEntities", **given):
        selection = "searchResults { matchedFields { name value } }"
        (result,) = ask.with_input(field, selection, query="buyers -total_cost", **given)["searchResults"]
        return {(each["name"], each["value"]) for each in result["matchedFields"]}

    in_column = {("fieldPaths", "buyer_id")}
    assert matched() == in_column | {("description", "What each buyer paid")}
    assert matched("searchAcrossLineage", urn=LOG, direction="DOWNSTREAM") == matched()
    assert matched(searchFlags={"customHighlightingFields": ["fieldPaths"]}) == in_column
    assert matched(searchFlags={"skipHighlighting": True}) == set()


def test_facets_have_names_and_can_count_structured_properties(ask):
    def facets(**flags):
        selection = "facets { field entity { urn } aggregations { value displayName } }"
        found = ask.with_input("searchAcrossEntities", selection, query="buyer", searchFlags=flags)
        return {each.pop("field"): each for each in found["facets"]}

    assert facets()["tags"]["aggregations"] == [{"value": "urn:li:tag:pii", "displayName": "Personal data"}]
    assert "structuredProperties.tier" not in facets()
    assert facets(includeStructuredPropertyFacets=True)["structuredProperties.tier"] == {
        "entity": {"urn": TIER},
        "aggregations": [{"value": "gold", "displayName": None}],
    }


def test_relationships_can_be_narrowed_to_types(ask):
    def ends(urn, direction, kind):
        given = f'direction: {direction}, relatedEntityTypes: ["{kind}"]'
        found = ask.entity(
            urn, f"relationships(input: {{{given}}}) {{ total relationships {{ entity {{ urn }} }} }}"
        )
        return found["relationships"]["total"], [
            it["entity"]["urn"] for it in found["relationships"]["relationships"]
        ]

    assert ends(SALES, "INCOMING", "DATA_JOB") == ends(PRODUCT, "OUTGOING", "dataJob") == (1, [JOB])


def test_a_limited_token_lists_and_counts_only_its_urns(as_ann):
    ask = as_ann(f"read={ITEMS}", f"read={JOB}", f"read={SALES}", "read=urn:li:query:old")
    assert listed(ask, "listQueries", "queries") == ["old"]
    assert listed(ask, "searchDocuments", "documents") == listed(ask, "listUsers", "users") == []
    assert sorted(urns(field_of(ask, SALES, "Domain", f"entities {{ {HITS} }}"))) == [JOB, ITEMS]
    assert ask.entity(ITEMS, "container { entities { total } }") == {"container": {"entities": None}}
    assert field_of(ask, JOB, "DataJob", "runs { total }") == {"total": 0}
    assert folders(ask) == ([("urn:li:container:shop", 1, True)], 1, 1)
    assert ask("{ getEntityCounts(input: {types: DATASET}) { counts { count } } }") == {
        "counts": [{"count": 1}]
    }
    assert ask("{ globalViewsSettings { defaultView } }") == {"defaultView": None}
    in_products = ask.with_input(
        "bulkEntityDataProducts", "entities { dataProductAssociations { isOutputPort } }", urns=[JOB]
    )
    assert in_products == {"entities": [{"dataProductAssociations": []}]}
    for refused in (
        f'listDataProductAssets(urn: "{PRODUCT}", input: {{}})',
        f'bulkEntityDataProducts(input: {{urns: "{ORDERS}"}})',
        f'browsePaths(input: {{type: DATASET, urn: "{ORDERS}"}})',
        f'getSchemaBlame(input: {{datasetUrn: "{ORDERS}"}})',
    ):
        assert ask.error(f"{{ {refused} {{ __typename }} }}")[0] == 403


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("listUsers(input: {start: -1})", "start must not be negative"),
        (f'listDataProductAssets(urn: "{SALES}", input: {{}})', "is a domain, and not a dataProduct"),
        (f'listDataProductAssets(urn: "{PRODUCT}", input: {{filters: {on("isOutputPort", "yes")}}})', "true"),
        (f'getSchemaBlame(input: {{datasetUrn: "{ORDERS}", version: "two"}})', "such as 1.2.0"),
    ],
)
def test_bad_input_gets_an_error_that_names_the_cause(ask, call, cause):
    code, message = ask.error(f"{{ {call} {{ __typename }} }}")
    assert (code, cause in message) == (400, True)
