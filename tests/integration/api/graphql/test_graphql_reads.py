"""Entities, search and timelines."""

import json
import re
from pathlib import Path

import pytest
from graphql import (
    build_client_schema,
    get_introspection_query,
    parse,
    validate,
    validate_schema,
)

from streams.api.graphql.schema import schema_of
from streams.model.urns.urn import column_urn
from tests.support.aspects import column, owners, schema, tags
from tests.support.graphql import (
    DATABASE,
    EXPORT,
    FLOW,
    JOB,
    ORDERS,
    PII,
    RAW,
    REPORT,
    SCHEMA,
    STEWARD,
    only,
    urns,
)
from tests.support.samples import STAMP, dataset, unique, upstreams
from tests.support.search import put
from tests.support.stack import drain
from tests.support.statements import note_statements

HITS = "total searchResults { entity { urn } }"
POSTGRES = only("platform", "postgres")


@pytest.mark.parametrize("path", ["/api/graphql", "/api/v2/graphql", "/api/gms/api/graphql"])
def test_each_path_answers(ask, path):
    sent = {"query": "query ($u: String!) { tag(urn: $u) { name } }", "variables": json.dumps({"u": PII})}
    assert ask.http.post(path, json=sent | {"operationName": None}).json() == {
        "data": {"tag": {"name": "pii"}}
    }


def test_introspection_gives_a_valid_schema(ask):
    client_schema = build_client_schema({"__schema": ask(get_introspection_query())})
    assert validate_schema(client_schema) == []
    assert {"dataset", "corpUser", "schemaField", "mlFeatureTable"} <= set(client_schema.query_type.fields)


def test_a_dataset_shows_its_aspects_and_the_entities_that_they_name(ask):
    found = ask(
        """query ($urn: String!) { dataset(urn: $urn) {
          type exists name origin description platform { name properties { displayName } }
          properties { customProperties { key value } }
          schemaMetadata(version: 0) { fields { fieldPath type tags { tags { tag { urn } } } } }
          ownership { owners { owner { urn ... on CorpUser { username name } } type ownershipType { name } } }
          tags { tags { tag { properties { name } } } } glossaryTerms { terms { term { name description } } }
          domain { domain { properties { name } } } parentContainers { containers { urn name } }
          datasetProfiles(limit: 1) { rowCount } } }""",
        urn=ORDERS,
    )
    assert found == {
        "type": "DATASET",
        "exists": True,
        "name": "orders",
        "origin": "PROD",
        "description": "Every order",
        "platform": {"name": "postgres", "properties": {"displayName": "PostgreSQL"}},
        "properties": {"customProperties": [{"key": "tier", "value": "1"}]},
        "schemaMetadata": {
            "fields": [
                {"fieldPath": "id", "type": "NUMBER", "tags": {"tags": [{"tag": {"urn": PII}}]}},
                {"fieldPath": "buyer", "type": "NUMBER", "tags": None},
            ]
        },
        "ownership": {
            "owners": [
                {
                    "owner": {"urn": STEWARD, "username": "steward", "name": "Data steward"},
                    "type": "TECHNICAL_OWNER",
                    "ownershipType": {"name": "Technical Owner"},
                }
            ]
        },
        "tags": {"tags": [{"tag": {"properties": {"name": "Personal data"}}}]},
        "glossaryTerms": {"terms": [{"term": {"name": "Revenue", "description": "Money in"}}]},
        "domain": {"domain": {"properties": {"name": "Sales"}}},
        "parentContainers": {
            "containers": [{"urn": SCHEMA, "name": "public"}, {"urn": DATABASE, "name": "shop"}]
        },
        "datasetProfiles": [{"rowCount": 3_000_000_000}],
    }


def test_one_name_in_the_reply_can_mean_another_field_for_each_type(ask):
    query = """query ($urns: [String!]!) { entities(urns: $urns) {
      ... on Dataset { parent: container { urn } } ... on DataJob { parent: dataFlow { urn } } } }"""
    assert ask(query, urns=[ORDERS, JOB, RAW]) == [
        {"parent": {"urn": SCHEMA}},
        {"parent": {"urn": FLOW}},
        {"parent": None},
    ]


def test_aspects_can_be_had_as_json(ask, backend):
    urn = f"urn:li:application:{unique()}"
    put(backend, {urn: {"applicationProperties": {"name": "Checkout"}}})
    assert ask.entity(
        urn, '__typename type name aspects(input: {aspectNames: ["applicationProperties"]}) { payload }'
    ) == {
        "__typename": "Application",
        "type": "APPLICATION",
        "name": "Checkout",
        "aspects": [{"payload": '{"name":"Checkout"}'}],
    }


def test_a_missing_entity_says_so_and_a_wrong_urn_is_an_error(ask):
    assert ask.entity(dataset("nowhere"), "exists name tags { tags { context } }") == {
        "exists": False,
        "name": "nowhere",
        "tags": None,
    }
    assert ask.error('{ entity(urn: "orders") { urn } }')[0] == 400
    assert ask.error(f'{{ dataset(urn: "{PII}") {{ urn }} }}') == (
        400,
        f'"{PII}" is a tag, and not a dataset',
    )


def test_the_tutorials_search_works_as_written(ask):
    found = ask("""{ search(input: {type: DATASET, query: "orders", start: 0, count: 10,
                                    filters: [{field: "platform", value: "postgres"}]}) {
      start count total
      searchResults { entity { urn ... on Dataset { ownership { owners { owner { urn } } } } } } } }""")
    ownership = {"owners": [{"owner": {"urn": STEWARD}}]}
    assert found == {
        "start": 0,
        "count": 10,
        "total": 1,
        "searchResults": [{"entity": {"urn": ORDERS, "ownership": ownership}}],
    }


def test_a_search_is_sorted_and_paged(ask):
    order = {"sortCriteria": [{"field": "urn", "sortOrder": "DESCENDING"}]}
    found = ask.with_input(
        "searchAcrossEntities", HITS, orFilters=POSTGRES, sortInput=order, start=1, count=2, types=None
    )
    assert (found["total"], urns(found)) == (3, [RAW, ORDERS])


def test_facets_count_the_result_and_name_their_entities(ask):
    selection = "facets { field aggregations { count entity { name } } }"
    counted = ask.with_input("aggregateAcrossEntities", selection, orFilters=POSTGRES, facets=["domains"])
    beside = ask.with_input("searchAcrossEntities", selection, orFilters=POSTGRES)
    domains = {"field": "domains", "aggregations": [{"count": 1, "entity": {"name": "Sales"}}]}
    assert counted["facets"] == [domains]
    assert domains in beside["facets"]


def test_the_default_facets_can_be_had_for_every_type(ask):
    types = [
        each["name"] for each in ask('{ __type(name: "EntityType") { enumValues { name } } }')["enumValues"]
    ]
    types = [each for each in types if each not in ("OTHER", "RESTRICTED")]
    found = ask.with_input("aggregateAcrossEntities", "facets { field }", types=types, orFilters=POSTGRES)
    assert {"field": "platform"} in found["facets"]


def test_a_view_narrows_a_search(ask, backend):
    view = f"urn:li:dataHubView:{unique()}"
    tagged = {"or": [{"and": [{"field": "tags", "value": "", "values": [PII]}]}]}
    definition = {"entityTypes": ["dataset"], "filter": tagged}
    info = {
        "name": "PII",
        "type": "GLOBAL",
        "definition": definition,
        "created": STAMP,
        "lastModified": STAMP,
    }
    put(backend, {view: {"dataHubViewInfo": info}})
    assert urns(ask.with_input("searchAcrossEntities", HITS, orFilters=POSTGRES, viewUrn=view)) == [ORDERS]


def test_autocomplete_continues_a_name(ask):
    assert ask(
        '{ autoComplete(input: {type: DATASET, query: "orde"}) { suggestions entities { urn } } }'
    ) == {
        "suggestions": ["orders"],
        "entities": [{"urn": ORDERS}],
    }
    found = ask(
        '{ autoCompleteForMultiple(input: {query: "repo"}) { suggestions { type entities { urn } } } }'
    )
    assert {each["type"]: each["entities"] for each in found["suggestions"]} == {
        "DATASET": [{"urn": REPORT}],
        "DATA_JOB": [{"urn": JOB}],
    }


def test_relationships_are_listed_by_name_and_direction(ask):
    selection = """relationships(input: {types: ["DownstreamOf"], direction: INCOMING}) {
      total relationships { type direction entity { urn } } }"""
    edge = {"type": "DownstreamOf", "direction": "INCOMING", "entity": {"urn": EXPORT}}
    assert ask.entity(REPORT, selection) == {"relationships": {"total": 1, "relationships": [edge]}}


def test_the_timeline_and_old_schemas_show_a_dropped_column(ask, backend):
    urn = dataset(unique())
    put(backend, {urn: {"schemaMetadata": schema(column("a"), column("b", "TEXT")), "globalTags": tags("x")}})
    put(backend, {urn: {"schemaMetadata": schema(column("a"))}})

    selection = """changeTransactions {
      semanticChange changes { category operation modifier parameters { key value } } }"""
    found = ask.with_input("getTimeline", selection, urn=urn, changeCategories=["TECHNICAL_SCHEMA"])
    last = found["changeTransactions"][-1]
    assert last["semanticChange"] == "MAJOR"
    assert [(it["operation"], it["modifier"]) for it in last["changes"]] == [("REMOVE", column_urn(urn, "b"))]
    assert {"key": "fieldPath", "value": "b"} in last["changes"][0]["parameters"]
    assert {it["category"] for each in found["changeTransactions"] for it in each["changes"]} == {
        "TECHNICAL_SCHEMA"
    }
    first = ask.entity(urn, "... on Dataset { schemaMetadata(version: 1) { fields { fieldPath } } }")
    assert first["schemaMetadata"]["fields"] == [{"fieldPath": "a"}, {"fieldPath": "b"}]


def test_a_page_takes_the_same_number_of_queries_whatever_its_size(ask, backend, monkeypatch):
    platform = unique()
    for name in (f"{platform}_{number}" for number in range(20)):
        table = {
            "globalTags": tags(name),
            "ownership": owners(name),
            "container": {"container": f"urn:li:container:{name}"},
            "schemaMetadata": schema(column("id", globalTags=tags(f"{name}_column"))),
            "upstreamLineage": upstreams(dataset(name)),
            "datasetProfile": {"timestampMillis": 1, "rowCount": 1},
        }
        named = {
            dataset(name): {"datasetProperties": {"name": name}},
            f"urn:li:container:{name}": {"container": {"container": f"urn:li:container:{name}_top"}},
        }
        put(backend, {dataset(name, platform): table, **named})
    drain(backend, "search", "graph")
    selection = """searchResults { entity { name tags { tags { tag { description } } }
      ownership { owners { owner { name } } } parentContainers { containers { name } }
      lineage(input: {direction: UPSTREAM}) { relationships { entity { name } } }
      relationships(input: {direction: OUTGOING}) { relationships { entity { name } } }
      ... on Dataset { datasetProfiles { rowCount }
                       schemaMetadata { fields { tags { tags { tag { exists } } } } } } } }"""
    sent, request = [], backend.search.request

    def counted(function):
        def call(*arguments, **options):
            sent.append(function)
            return function(*arguments, **options)

        return call

    def queries_for(count):
        sent.clear()
        found = ask.with_input(
            "searchAcrossEntities", selection, orFilters=only("platform", platform), count=count
        )
        entities = [each["entity"] for each in found["searchResults"]]
        assert [len(each["lineage"]["relationships"]) for each in entities] == [1] * count
        assert [len(each["parentContainers"]["containers"]) for each in entities] == [2] * count
        return len(sent) - sent.count(request), sent.count(request)

    note_statements(monkeypatch, sent)
    monkeypatch.setattr(backend.search, "request", counted(request))
    few, many = queries_for(2), queries_for(20)
    assert few == many
    assert many[0] > 0 and many[1] == 1


def test_the_manuals_queries_run_and_its_mutations_are_valid(ask, backend):
    docs = Path(__file__).parents[4] / "docs"
    manual = "".join((docs / page).read_text("utf-8") for page in ("graphql.md", "graphql-mutations.md"))
    *queries, mutation = re.findall(r"```graphql\n(.*?)```", manual, re.DOTALL)
    table, lineage = map(ask, queries)
    assert (table["description"], urns(lineage)) == ("Every order", [ORDERS])
    assert validate(schema_of(backend.model), parse(mutation)) == []
