"""What an entity holds, and what refers to it."""

import base64
import json

from tests.support.graphql import urns
from tests.support.listings import (
    AREAS,
    FLOW,
    HITS,
    ITEMS,
    JOB,
    LOG,
    MODEL,
    NET,
    ORDERS,
    PRODUCT,
    REVENUE,
    SALES,
    SEMANTIC,
    V1,
    V2,
    VERSIONS,
    field_of,
    ids,
    on,
)
from tests.support.statements import note_statements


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

    note_statements(monkeypatch, sent)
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
