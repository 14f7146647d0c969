"""DataHubGraph's reads and DataHubClient's entities."""

from types import SimpleNamespace

import pytest

from tests.support.clients import client_environment, graph_at, mcp

# isort: split
from datahub.errors import ItemNotFoundError, SdkUsageError
from datahub.ingestion.graph.openapi import LineageDirection, RelationshipDirection
from datahub.metadata import schema_classes as models
from datahub.sdk import DataHubClient, Dataset

from tests.support.samples import dataset, unique

PROPERTIES = models.DatasetPropertiesClass


@pytest.fixture(scope="module")
def shop(stack):
    """Three marts made from one table, which has two versions and three profiles."""
    name = unique("shop")
    orders, marts = dataset(f"{name}.orders", name), [dataset(f"{name}.mart{n}", name) for n in range(3)]
    lineage = models.UpstreamLineageClass([models.UpstreamClass(orders, "TRANSFORMED")])
    graph_at(stack.url).emit_mcps(
        [
            *(mcp(orders, PROPERTIES(name="orders", description=text)) for text in ("First", "Second")),
            *(mcp(orders, models.DatasetProfileClass(time, rowCount=time // 10)) for time in (200, 300, 100)),
            *(mcp(mart, lineage) for mart in marts),
            mcp(f"urn:li:domain:{name}", models.DomainPropertiesClass(name=f"Retail {name}")),
        ]
    )
    stack.wait()
    on_platform = [{"and": [{"field": "platform", "values": [f"urn:li:dataPlatform:{name}"]}]}]
    return SimpleNamespace(name=name, orders=orders, marts=marts, missing=dataset(name), filter=on_platform)


def every_page(scroll, **arguments):
    pages = [scroll(**arguments)]
    while pages[-1].scroll_id:
        pages.append(scroll(scroll_id=pages[-1].scroll_id, **arguments))
    return pages


def test_aspects_are_read_by_version(graph, shop):
    found = {version: graph.get_aspect(shop.orders, PROPERTIES, version) for version in (0, 1, 2, 3, -1, -2)}

    texts = {version: aspect and aspect.description for version, aspect in found.items()}
    assert texts == {0: "Second", 1: "First", 2: "Second", 3: None, -1: "First", -2: None}
    assert graph.get_ownership(shop.orders) is None
    assert (graph.exists(shop.orders), graph.exists(shop.missing)) == (True, False)


def test_entities_are_read_whole_and_in_batches(graph, shop):
    asked = [shop.orders, shop.missing, shop.marts[0]]
    typed = graph.get_entities("dataset", asked, ["datasetProperties"], with_system_metadata=True)
    with pytest.warns(DeprecationWarning):
        untyped = graph.get_entities_v2("dataset", asked, ["upstreamLineage"])

    assert graph.get_entity_semityped(shop.orders)["datasetProperties"].description == "Second"
    assert list(graph.get_entity_raw(shop.missing)["aspects"]) == ["datasetKey"]
    assert list(typed) == [shop.orders]
    properties, metadata = typed[shop.orders]["datasetProperties"]
    assert (properties.description, metadata.version) == ("Second", "2")
    assert list(graph.get_entities("dataset", asked)) == [shop.orders, shop.marts[0]]
    assert list(untyped) == [shop.marts[0]]


def test_timeseries_come_newest_first(graph, shop):
    def row_counts(**arguments):
        return [
            it.rowCount
            for it in graph.get_timeseries_values(shop.orders, models.DatasetProfileClass, **arguments)
        ]

    under_thirty = {"or": [{"and": [{"field": "rowCount", "values": ["30"], "condition": "LESS_THAN"}]}]}
    assert row_counts(filter={}) == [30, 20, 10]
    assert row_counts(filter={}, limit=2) == [30, 20]
    assert row_counts(filter=under_thirty, limit=1) == [20]
    assert graph.get_latest_timeseries_value(shop.missing, models.DatasetProfileClass, {}) is None


def test_statistics_are_a_table_of_text(http, shop):
    query = {
        "entityName": "dataset",
        "aspectName": "datasetProfile",
        "metrics": [{"fieldPath": "rowCount", "aggregationType": kind} for kind in ("LATEST", "SUM")],
        "buckets": [
            {"key": "timestampMillis", "type": "DATE_GROUPING_BUCKET", "timeWindowSize": {"unit": "DAY"}}
        ],
        "filter": {"criteria": [{"field": "urn", "value": shop.orders}]},
    }
    assert http.post("/analytics?action=getTimeseriesStats", json=query).json()["value"]["table"] == {
        "columnNames": ["timestampMillis", "latest_rowCount", "sum_rowCount"],
        "columnTypes": ["long", "long", "double"],
        "rows": [["0", "30", "60"]],
    }


def test_relationships_are_paged(graph, http, shop):
    related = graph.get_related_entities(shop.orders, ["DownstreamOf"], RelationshipDirection.INCOMING)
    asked = {"urn": shop.orders, "direction": "INCOMING", "types": "List(DownstreamOf)", "start": 2}
    last = http.get("/relationships", params=asked).json()

    assert [each.urn for each in related] == shop.marts
    assert (last["total"], last["relationships"]) == (3, [{"type": "DownstreamOf", "entity": shop.marts[2]}])


def test_edges_are_scrolled(graph, shop):
    pages = every_page(
        graph.scroll_relationships, destination_urns=[shop.orders], source_types=["dataset"], count=2
    )
    down = graph.scroll_lineage(urns=[shop.orders], direction=LineageDirection.DOWNSTREAM).relationships
    up = graph.scroll_lineage(urns=[shop.orders], direction=LineageDirection.UPSTREAM).relationships

    assert sorted(edge.source_urn for page in pages for edge in page.relationships) == shop.marts
    assert sorted((it.upstream_urn, it.downstream_urn) for it in down) == [
        (shop.orders, it) for it in shop.marts
    ]
    assert up == []


def test_a_scroll_reaches_every_entity_once_even_in_slices(graph, shop):
    whole = every_page(graph.scroll_entities, filter=shop.filter, count=3)
    slices = [every_page(graph.scroll_entities, filter=shop.filter, slice_id=n, slice_max=2) for n in (0, 1)]

    assert [urn for page in whole for urn in page.entities] == [*shop.marts, shop.orders]
    assert whole[0].total_count == 4
    assert sorted(urn for pages in slices for it in pages for urn in it.entities) == [
        *shop.marts,
        shop.orders,
    ]


def test_things_are_listed_counted_and_found_by_name(graph, http, shop):
    typed = http.post("/entities?action=search", json={"input": f"{shop.name} orders", "entity": "dataset"})

    assert f"urn:li:domain:{shop.name}" in graph.list_all_entity_urns("domain", 0, 10_000)
    assert graph.get_aspect_counts("upstreamLineage", f"%{shop.name}%") == 3
    assert graph.get_domain_urn_by_name(f"Retail {shop.name}") == f"urn:li:domain:{shop.name}"
    assert typed.json()["value"]["entities"][0]["entity"] == shop.orders


def test_the_model_is_described(graph):
    specifications = graph.get_entity_aspect_specs()
    assert specifications.supports("dataset", "schemaMetadata")
    assert not specifications.supports("tag", "schemaMetadata")


def test_the_client_creates_reads_updates_and_deletes_an_entity(stack, graph):
    with client_environment(stack.url):
        entities = DataHubClient.from_env().entities
    made = Dataset(platform="hive", name=unique(), description="New", schema=[("id", "int")])

    entities.create(made)
    with pytest.raises(SdkUsageError, match="already exists"):
        entities.create(made)
    read = entities.get(made.urn)
    read.add_tag("urn:li:tag:gold")
    entities.update(read)
    updated = entities.get(made.urn)
    entities.delete(made.urn, hard=True)

    assert (updated.description, [each.tag for each in updated.tags]) == ("New", ["urn:li:tag:gold"])
    assert [column.field_path for column in updated.schema] == ["id"]
    with pytest.raises(ItemNotFoundError):
        entities.get(made.urn)


def test_consumer_lag_is_given_for_each_group_that_reads_the_topic(stack, http):
    reply = http.get("/openapi/operations/messaging/mcl/consumer/lag").json()["consumerGroups"]

    backend = stack.backend
    assert reply.keys() == {backend.group(role) for role in ("search", "graph", "events")}
    [(topic, lag)] = reply[backend.group("graph")].items()
    assert topic == backend.topics.changes
    assert lag["metrics"]["totalLag"] == sum(each["lag"] for each in lag["partitions"].values())


def test_restoring_sound_indexes_repairs_nothing(http):
    path, absent = "/openapi/operations/elasticSearch/restoreIndices", dataset(unique())
    nothing = [{"rowsMigrated": 0, "ignored": 0}]

    assert http.get(path, params={"urn": absent}).json() == http.post(path, json=[absent]).json() == nothing
    assert http.get(path, params={"urnLike": "urn:\\"}).status_code == 400
    assert (
        "repaired 0" in http.post("/operations?action=restoreIndices", json={"urn": absent}).json()["value"]
    )
