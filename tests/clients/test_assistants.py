"""Every tool of `mcp-server-datahub` and of `datahub-agent-context`, checked on what it gives or leaves."""

from contextlib import closing

import pytest

from streams.model.urns.urn import column_urn
from streams.service.read.entities import get_entities
from tests.clients.assistants import AgentContext, McpServer
from tests.support.aspects import column, schema
from tests.support.graphql import EXPORT, JOB, ORDERS, PII, RAW, REPORT, REVENUE, SALES, SHOP, STEWARD, TEAM
from tests.support.samples import STAMP, dataset, unique
from tests.support.search import put

pytestmark = pytest.mark.clients

TIER, QUERY = "urn:li:structuredProperty:tier", "urn:li:query:top_buyers"
RUNBOOK, CHECK = "urn:li:document:runbook", "urn:li:assertion:buyer_is_set"
STAMPS = {"created": STAMP, "lastModified": STAMP}
SQL = "select buyer from shop.orders"
MORE = {
    TIER: {
        "propertyDefinition": {
            "qualifiedName": "tier",
            "valueType": "urn:li:dataType:datahub.string",
            "entityTypes": ["urn:li:entityType:datahub.dataset"],
        }
    },
    QUERY: {
        "queryProperties": {"statement": {"value": SQL}, "source": "SYSTEM", **STAMPS},
        "querySubjects": {"subjects": [{"entity": ORDERS}, {"entity": column_urn(ORDERS, "buyer")}]},
    },
    RUNBOOK: {
        "documentInfo": {
            "title": "Late orders",
            "status": {"state": "PUBLISHED"},
            "contents": {"text": "When orders are late, restart the nightly flow."},
            "relatedAssets": [{"asset": ORDERS}],
            **STAMPS,
        }
    },
    CHECK: {
        "assertionInfo": {
            "type": "DATASET",
            "datasetAssertion": {
                "dataset": ORDERS,
                "scope": "DATASET_COLUMN",
                "operator": "NOT_NULL",
                "fields": [column_urn(ORDERS, "buyer")],
            },
        },
        "assertionRunEvent": {
            "timestampMillis": 1000,
            "runId": "nightly",
            "assertionUrn": CHECK,
            "asserteeUrn": ORDERS,
            "status": "COMPLETE",
            "result": {"type": "FAILURE"},
        },
    },
}
# Only DataHub's hosted product serves these.
HOSTED_ONLY = {"ask_datahub_chat", "get_datahub_chat"}


@pytest.fixture(scope="module")
def shop(secured):
    put(secured.backend, SHOP | MORE)
    secured.wait()


@pytest.fixture(scope="module", params=[McpServer, AgentContext], ids=["server", "library"])
def call(request, shop, env, tmp_path_factory):
    with closing(request.param(env, tmp_path_factory.mktemp("assistant") / "log")) as assistant:
        yield assistant


@pytest.fixture
def table(secured):
    urn = dataset(unique(), "mysql")
    put(secured.backend, {urn: {"schemaMetadata": schema(column("id"))}})
    return urn


@pytest.fixture
def stored(secured):
    return lambda urn: get_entities(secured.backend, [urn])[urn].values()


def only_in(call, tool):
    if tool not in call.tools:
        pytest.skip(f"this client does not offer {tool} to open-source DataHub")


def results(found):
    return [each["entity"]["urn"] for each in found.get("searchResults", ())]


def test_search_finds_by_text_and_filter_with_facets(call):
    found = call("search", query="/q orders", filter="platform = postgres AND entity_type = dataset")
    assert (found["total"], results(found)) == (1, [ORDERS])
    assert found["searchResults"][0]["entity"]["properties"]["name"] == "orders"
    facets = {each["field"]: each.get("aggregations") for each in found["facets"]}
    assert [(each["value"], each["count"]) for each in facets["domains"]] == [(SALES, 1)]
    assert results(call("search", filter=f"tag = {PII} AND env = PROD AND platform = postgres")) == [ORDERS]


def test_an_entity_comes_with_its_schema_labels_health_and_documents(call):
    orders, job, domain = call("get_entities", urns=[ORDERS, JOB, SALES])
    assert orders["properties"]["description"] == "Every order"
    assert [each["fieldPath"] for each in orders["schemaMetadata"]["fields"]] == ["id", "buyer"]
    assert orders["ownership"]["owners"][0]["owner"]["properties"]["displayName"] == "Data steward"
    assert orders["tags"]["tags"][0]["tag"]["properties"]["name"] == "Personal data"
    assert orders["domain"]["domain"]["entities"] == {"total": 1}
    assert {each["type"]: each["status"] for each in orders["health"]}["ASSERTIONS"] == "FAIL"
    assert [each["urn"] for each in orders["relatedDocuments"]["documents"]] == [RUNBOOK]
    assert job["dataFlow"]["properties"]["name"] == "Nightly"
    assert domain["properties"]["name"] == "Sales"


def test_columns_are_listed_with_those_that_match_first(call):
    found = call("list_schema_fields", urn=ORDERS, keywords=["buyer"])
    assert [each["fieldPath"] for each in found["fields"]] == ["buyer", "id"]
    assert (found["totalFields"], found["matchingCount"]) == (2, 1)


def test_lineage_is_followed_for_tables_and_columns(call):
    found = call("get_lineage", urn=RAW, upstream=False, max_hops=3)["downstreams"]
    degrees = {each["entity"]["urn"]: each["degree"] for each in found["searchResults"]}
    assert degrees == {ORDERS: 1, JOB: 2, REPORT: 3, EXPORT: 4}
    found = call("get_lineage", urn=ORDERS, column="buyer", upstream=True)["upstreams"]
    assert [(each["entity"]["urn"], each["lineageColumns"]) for each in found["searchResults"]] == [
        (RAW, ["id"])
    ]


def test_the_path_between_two_tables_is_found(call):
    (path,) = call("get_lineage_paths_between", source_urn=RAW, target_urn=REPORT)["paths"]
    assert [each["urn"] for each in path["path"]] == [RAW, ORDERS, JOB, REPORT]


def test_the_queries_of_a_table_and_of_a_column(call):
    for asked in ({}, {"column": "buyer"}):
        (query,) = call("get_dataset_queries", urn=ORDERS, **asked)["queries"]
        assert (query["urn"], query["properties"]["statement"]["value"]) == (QUERY, SQL)
    assert call("get_dataset_queries", urn=ORDERS, column="id")["total"] == 0


def test_assertions_come_with_their_latest_result(call):
    only_in(call, "get_dataset_assertions")
    for asked in ({}, {"status": "FAILING"}, {"column": "buyer"}):
        (found,) = call("get_dataset_assertions", urn=ORDERS, **asked)["data"]["assertions"]
        assert (found["urn"], found["latestResultType"]) == (CHECK, "FAILURE")
    assert call("get_dataset_assertions", urn=ORDERS, status="PASSING")["data"]["total"] == 0


def test_an_incident_is_raised_listed_and_resolved(call, table, stored):
    only_in(call, "raise_incident")
    raised = call("raise_incident", urn=table, title="Late", description="No rows today", priority="HIGH")
    (listed,) = call("list_incidents", urn=table, state="ACTIVE")["data"]["incidents"]
    assert (listed["urn"], listed["title"], listed["priority"]) == (raised["incidentUrn"], "Late", "HIGH")
    call("resolve_incident", incident_urn=listed["urn"], message="Reloaded")
    assert call("list_incidents", urn=table, state="ACTIVE")["data"]["total"] == 0
    assert stored(listed["urn"])["incidentInfo"]["status"]["message"] == "Reloaded"


def test_documents_are_searched_read_and_saved(call, table, secured):
    assert results(call("search_documents", query="late")) == [RUNBOOK]
    (found,) = call("grep_documents", urns=[RUNBOOK], pattern="restart")["results"]
    assert "restart the nightly flow" in found["matches"][0]["excerpt"]
    title = unique("finding")
    saved = call(
        "save_document", document_type="Note", title=title, content="Ids repeat.", related_assets=[table]
    )
    secured.wait()
    assert saved["success"]
    (found,) = call("grep_documents", urns=[saved["urn"]], pattern="Ids")["results"]
    assert (found["title"], found["matches"][0]["excerpt"]) == (title, "Ids repeat.")
    assert [it["urn"] for it in call("get_entities", urns=[table])[0]["relatedDocuments"]["documents"]] == [
        saved["urn"]
    ]
    assert results(call("search_documents", query=title)) == [saved["urn"]]


def test_tags_and_terms_are_added_and_removed(call, table, stored):
    for kind, asked, aspect, key in (
        ("tags", {"tag_urns": [PII]}, "globalTags", "tag"),
        ("terms", {"term_urns": [REVENUE]}, "glossaryTerms", "urn"),
    ):
        both = {"entity_urns": [table, table], "column_paths": [None, "id"], **asked}
        for verb, expected in (("add", next(iter(asked.values()))), ("remove", [])):
            call(f"{verb}_{kind}", **both)
            values = stored(table)
            for holder in (values, values["editableSchemaMetadata"]["editableSchemaFieldInfo"][0]):
                assert [each[key] for each in holder.get(aspect, {}).get(kind, ())] == expected


def test_owners_and_domains_are_set_and_removed(call, table, stored):
    call("add_owners", owner_urns=[STEWARD, TEAM], entity_urns=[table], ownership_type="BUSINESS_OWNER")
    call("remove_owners", owner_urns=[STEWARD], entity_urns=[table])
    business = "urn:li:ownershipType:__system__business_owner"
    assert [(it["owner"], it["typeUrn"]) for it in stored(table)["ownership"]["owners"]] == [(TEAM, business)]
    call("set_domains", domain_urn=SALES, entity_urns=[table])
    assert stored(table)["domains"]["domains"] == [SALES]
    call("remove_domains", entity_urns=[table])
    assert stored(table)["domains"]["domains"] == []


def test_a_description_is_written_and_appended_to(call, table, stored):
    call("update_description", entity_urn=table, description="Orders.")
    call("update_description", entity_urn=table, operation="append", description=" Daily.")
    call("update_description", entity_urn=table, description="The key.", column_path="id")
    values = stored(table)
    assert values["editableDatasetProperties"]["description"] == "Orders. Daily."
    assert values["editableSchemaMetadata"]["editableSchemaFieldInfo"][0]["description"] == "The key."


def test_structured_properties_are_added_and_removed(call, table, stored):
    call("add_structured_properties", property_values={TIER: ["gold"]}, entity_urns=[table])
    (entry,) = call("get_entities", urns=[table])[0]["structuredProperties"]["properties"]
    assert (entry["structuredProperty"]["urn"], entry["values"]) == (TIER, [{"stringValue": "gold"}])
    call("remove_structured_properties", property_urns=[TIER], entity_urns=[table])
    assert stored(table)["structuredProperties"]["properties"] == []


def test_an_aspects_history_is_read(call, table, secured):
    only_in(call, "get_aspect_history")
    for name in ("first", "second", "third"):
        put(secured.backend, {table: {"datasetProperties": {"name": name}}})
    (found,) = call("get_aspect_history", urns=[table], aspect_names=["datasetProperties"])["results"]
    assert [it["value"]["name"] for it in (found["current"], *found["history"])] == [
        "third",
        "second",
        "first",
    ]


def test_the_caller_is_the_tokens_actor(call):
    user = call("get_me")["data"]["corpUser"]
    assert (user["urn"], user["info"]["displayName"]) == (STEWARD, "Data steward")


def test_the_tests_above_left_no_tool_out(call):
    assert call.tools - call.called - HOSTED_ONLY == set()
