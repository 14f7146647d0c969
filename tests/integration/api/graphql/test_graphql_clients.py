"""The parts of DataHub's command and SDK that speak GraphQL."""

import json

import pytest

from tests.support.clients import datahub_cli, graph_at

# isort: split
from datahub.ingestion.graph.filters import RemovedStatusFilter
from datahub.sdk import DataHubClient
from datahub.sdk import FilterDsl as F
from datahub.sql_parsing.schema_resolver_provider import SchemaResolverProvider

from streams.service.read.entities import get_entities
from tests.support.aspects import column, schema, tags
from tests.support.graphql import EXPORT, JOB, ORDERS, PII, RAW, REPORT, SALES, STEWARD
from tests.support.samples import dataset, unique
from tests.support.search import put
from tests.support.stack import drain


@pytest.fixture
def graph(url):
    with graph_at(url) as graph:
        yield graph


def printed(url, *arguments):
    return json.loads(datahub_cli(url, *arguments).stdout)


def test_search_prints_entities_and_facets(url):
    found = printed(url, "search", "orders", "--filter", "platform=postgres")
    (entity,) = (each["entity"] for each in found["searchResults"])
    assert (entity["urn"], entity["properties"]["description"]) == (ORDERS, "Every order")
    assert entity["ownership"]["owners"] == [{"owner": {"urn": STEWARD, "username": "steward"}}]
    assert entity["container"]["properties"] == {"name": "public"}
    assert "platform" in {facet["field"] for facet in found["facets"]}


def test_the_search_commands_own_query_needs_no_field_dropped(ask):
    from datahub.cli.search_cli import _build_search_query

    query = _build_search_query(semantic=False, projection=None)
    sent = {"query": query, "variables": {"query": "*", "start": 0, "count": 100}}
    reply = ask.http.post("/api/graphql", json=sent).json()
    assert "errors" not in reply
    assert reply["data"]["searchAcrossEntities"]["total"] >= 13


def test_search_takes_a_where_clause_and_diagnoses_the_server(url):
    done = datahub_cli(url, "search", "*", "--where", f"tag = '{PII}' AND platform = postgres", "--urns-only")
    assert done.stdout.split() == [ORDERS]
    assert printed(url, "search", "diagnose", "--format", "json")["keyword"]["connected"] is True


def test_lineage_prints_hops(url):
    found = printed(
        url, "lineage", "--urn", EXPORT, "--direction", "upstream", "--hops", 2, "--format", "json"
    )
    assert [(each["urn"], each["hops"]) for each in found["results"]] == [(REPORT, 1), (JOB, 2)]


def test_graphql_runs_queries_and_lists_operations(url):
    query = f'{{ dataset(urn: "{ORDERS}") {{ name }} }}'
    assert printed(url, "graphql", "--query", query, "--format", "json") == {"dataset": {"name": "orders"}}
    listed = datahub_cli(url, "graphql", "--list-operations").stdout
    assert "searchAcrossLineage" in listed and "updateLineage" in listed
    assert "edgesToAdd" in datahub_cli(url, "graphql", "--describe", "updateLineage", "--recurse").stdout


def test_delete_by_filter_takes_only_the_matches_and_a_dry_run_none(url, backend, graph):
    platform = unique()
    kept, gone = dataset("a", platform).replace("PROD", "DEV"), [dataset(name, platform) for name in "ab"]
    put(backend, {urn: {"datasetProperties": {}} for urn in (kept, *gone)})
    drain(backend, "search")

    def soft_deleted():
        drain(backend, "search")
        return sorted(
            graph.get_urns_by_filter(platform=platform, status=RemovedStatusFilter.ONLY_SOFT_DELETED)
        )

    delete = ("delete", "--platform", platform, "--env", "PROD", "--force")
    assert "Would delete 2 entities" in datahub_cli(url, *delete, "--dry-run").output
    assert soft_deleted() == []
    datahub_cli(url, *delete)
    assert soft_deleted() == gone
    assert list(graph.get_urns_by_filter(platform=platform)) == [kept]


def test_a_recursive_delete_takes_all_that_a_container_holds(url, backend):
    top, inner = (f"urn:li:container:{unique()}" for _ in range(2))
    inside, outside = dataset(unique()), dataset(unique())

    def below(*parents):
        return {"browsePathsV2": {"path": [{"id": urn, "urn": urn} for urn in parents]}}

    entities = {top: below(), inner: below(top), inside: below(top, inner), outside: below()}
    put(backend, entities)
    drain(backend, "search")

    delete = ("delete", "--urn", top, "--recursive", "--hard", "--force")
    datahub_cli(url, *delete, "--dry-run")
    assert set(get_entities(backend, entities)) == set(entities)
    datahub_cli(url, *delete)
    assert set(get_entities(backend, entities)) == {outside}


def test_the_graph_client_scrolls_through_a_filter(graph):
    found = graph.get_urns_by_filter(entity_types=["dataset"], platform="postgres", batch_size=2)
    assert list(found) == [ORDERS, RAW, REPORT]
    (result,) = graph.get_results_by_filter(platform="postgres", query="orders", extra_source_fields=["name"])
    assert result["extraProperties"] == [{"name": "name", "value": '"orders"'}]


def test_the_graph_client_reads_schemas_in_bulk(graph):
    resolver = SchemaResolverProvider(graph).get(platform="postgres", platform_instance=None, env="PROD")
    assert resolver.resolve_urn(ORDERS)[1] == {"id": "INT", "buyer": "INT"}


def test_the_graph_client_creates_and_removes_a_tag(graph, backend):
    name, urn = unique(), dataset(unique())
    tag = graph.create_tag(name)
    assert (tag, graph.exists(tag)) == (f"urn:li:tag:{name}", True)
    put(backend, {urn: {"globalTags": tags(name, "other")}})
    assert graph.remove_tag(tag, urn) is True
    assert get_entities(backend, [urn])[urn].values()["globalTags"] == tags("other")


def test_the_sdk_searches(graph):
    wanted = F.and_(F.entity_type("dataset"), F.platform("postgres"), F.env("PROD"), F.not_(F.domain(SALES)))
    assert [str(urn) for urn in DataHubClient(graph=graph).search.get_urns(filter=wanted)] == [RAW, REPORT]


def test_the_sdk_reads_table_and_column_lineage(graph):
    lineage = DataHubClient(graph=graph).lineage
    tables = lineage.get_lineage(
        source_urn=RAW, direction="downstream", max_hops=3, count=1, filter=F.platform("postgres")
    )
    assert [(each.urn, each.hops, each.platform) for each in tables] == [
        (ORDERS, 1, "postgres"),
        (REPORT, 3, "postgres"),
    ]

    (source,) = lineage.get_lineage(source_urn=ORDERS, source_column="buyer")
    assert (source.urn, [each.column_name for each in source.paths]) == (RAW, ["buyer", "id"])


def test_the_sdk_adds_lineage_to_tables_columns_and_jobs(graph, backend):
    source, other, target = (dataset(unique()) for _ in range(3))
    job = f"urn:li:dataJob:(urn:li:dataFlow:(airflow,{unique()},prod),publish)"
    put(backend, {urn: {"schemaMetadata": schema(column("id"))} for urn in (source, other, target)})
    put(backend, {job: {"dataJobInfo": {"name": "publish", "type": {"string": "SQL"}}}})
    lineage = DataHubClient(graph=graph).lineage
    lineage.add_lineage(upstream=source, downstream=target, column_lineage="auto_strict")
    lineage.add_lineage(upstream=other, downstream=target, transformation_text="SELECT id FROM other")
    lineage.add_lineage(upstream=target, downstream=job)
    drain(backend, "writer")
    drain(backend, "search", "graph")

    found = lineage.get_lineage(source_urn=job, max_hops=2)
    assert {each.urn: each.hops for each in found} == {target: 1, source: 2, other: 2}
    assert [each.urn for each in lineage.get_lineage(source_urn=target, source_column="id")] == [source]
