"""The `datahub` command. Its subcommands that need GraphQL are tested with GraphQL."""

import json

import httpx

from tests.support.clients import mcp

# isort: split
from datahub.metadata import schema_classes as models

from streams.search.index.bulk import document_id
from streams.service.read.entities import get_entities
from tests.support.samples import dataset, unique

PROPERTIES = models.DatasetPropertiesClass


def put(datahub, urn, aspect, value, *options):
    datahub("put", "--urn", urn, "-a", aspect, "-d", "-", *options, stdin=json.dumps(value))


def test_put_get_and_exists(datahub):
    urn = dataset(unique("größe"))
    assert datahub("exists", "--urn", urn).stdout.strip() == "false"
    assert datahub("get", "--urn", urn, check=False).exit_code == 1

    put(datahub, urn, "datasetProperties", {"description": "Größe"})
    put(datahub, urn, "datasetProfile", {"timestampMillis": 5, "rowCount": 3})

    assert datahub("exists", "--urn", urn).stdout.strip() == "true"
    assert json.loads(datahub("get", "--urn", urn, "--details").stdout)["datasetProperties"]["value"] == {
        "description": "Größe"
    }
    assert (
        json.loads(datahub("get", "--urn", urn, "-a", "datasetProfile").stdout)["datasetProfile"]["rowCount"]
        == 3
    )


def test_delete_is_dry_then_soft_then_hard(datahub, graph):
    urn = dataset(unique())
    graph.emit_mcps([mcp(urn, PROPERTIES(name="a")), mcp(urn, models.DatasetProfileClass(5))])

    datahub("delete", "--urn", urn, "--hard", "--dry-run", "--force")
    assert graph.exists(urn)
    datahub("delete", "--urn", urn, "--soft", "--force")
    assert graph.get_aspect(urn, models.StatusClass).removed
    assert "1 timeseries" in datahub("delete", "--urn", urn, "--hard", "--force").output
    assert not graph.exists(urn)


def test_a_range_of_a_timeseries_is_deleted(datahub, graph):
    urn, day = dataset(unique()), 86_400_000
    graph.emit_mcps([mcp(urn, models.DatasetProfileClass(time * day)) for time in (1, 9)])

    bounds = ("--start-time", "min", "--end-time", "1970-01-05")
    datahub("delete", "--urn", urn, "--hard", "--aspect", "datasetProfile", *bounds, "--force")

    left = graph.get_timeseries_values(urn, models.DatasetProfileClass, {})
    assert [each.timestampMillis for each in left] == [9 * day]


def test_a_hard_deleted_tag_leaves_its_datasets(stack, datahub, graph):
    urn, tag = dataset(unique()), f"urn:li:tag:{unique()}"
    tags = models.GlobalTagsClass([models.TagAssociationClass(each) for each in (tag, "urn:li:tag:kept")])
    graph.emit_mcps([mcp(tag, models.TagPropertiesClass("Old")), mcp(urn, tags)])
    stack.wait()

    datahub("delete", "--urn", tag, "--hard", "--force")

    assert [each.tag for each in graph.get_tags(urn).tags] == ["urn:li:tag:kept"]


def test_the_timeline_of_any_entity_type_is_shown(datahub):
    urn = f"urn:li:dashboard:(looker,{unique()})"
    put(datahub, urn, "globalTags", {"tags": [{"tag": "urn:li:tag:gold"}]})
    put(datahub, urn, "globalTags", {"tags": []})

    shown = datahub("timeline", "--urn", urn, "-c", "TAG", "--start", "1daysago", "--raw").stdout

    assert 0 <= shown.index("ADD") < shown.index("REMOVE")
    assert "urn:li:tag:gold" in shown


def test_a_run_is_listed_shown_and_rolled_back(datahub, graph):
    urn, run = dataset(unique()), unique("run")
    put(datahub, urn, "datasetProperties", {"description": "Good"}, "--run-id", unique("run"))
    put(datahub, urn, "datasetProperties", {"description": "Bad"}, "--run-id", run)

    assert run in datahub("ingest", "list-runs").stdout
    assert urn in datahub("ingest", "show", "--run-id", run).stdout
    assert urn in datahub("ingest", "rollback", "--run-id", run, "--dry-run", "--force").stdout
    assert graph.get_aspect(urn, PROPERTIES).description == "Bad"
    datahub("ingest", "rollback", "--run-id", run, "--force")
    assert graph.get_aspect(urn, PROPERTIES).description == "Good"


def test_a_dataset_is_upserted_from_yaml_and_read_back(datahub, graph, tmp_path):
    name = unique()
    fields = [{"id": "total", "type": "number", "description": "In cents"}]
    declared = {
        "id": name,
        "platform": "hive",
        "description": "Orders",
        "tags": ["gold"],
        "schema": {"fields": fields},
    }
    (tmp_path / "in.yml").write_text(json.dumps([declared]))

    datahub("dataset", "upsert", "-f", "in.yml")

    assert graph.get_aspect(dataset(name), PROPERTIES).description == "Orders"
    assert [each.tag for each in graph.get_tags(dataset(name)).tags] == ["urn:li:tag:gold"]
    assert "In cents" in datahub("dataset", "get", "--urn", dataset(name)).stdout


def test_the_server_is_checked(stack, datahub):
    offsets = json.loads(datahub("check", "get-kafka-consumer-offsets", "-o", "json").stdout)

    assert "'statefulIngestionCapable': True" in datahub("check", "server-config").stdout
    writers = [row for row in offsets if row["consumerType"] == "mcp"]
    assert [(row["consumerGroup"], row["partition"]) for row in writers] == [
        (stack.backend.group("writer"), str(number)) for number in range(stack.backend.settings.partitions)
    ]


def test_restoring_the_indices_brings_back_a_lost_document(stack, datahub, graph):
    urn, settings = dataset(unique()), stack.backend.settings
    graph.emit(mcp(urn, PROPERTIES(name="lost")))
    stack.wait()
    revision = get_entities(stack.backend, [urn])[urn].revision
    document = f"{settings.search_url}/{settings.search_index}/_doc/{document_id(urn)}"
    httpx.delete(
        document, params={"version": revision, "version_type": "external_gte", "refresh": "true"}, timeout=60
    )

    def found():
        return list(graph.scroll_entities(filter=[{"and": [{"field": "urn", "values": [urn]}]}]).entities)

    assert found() == []
    datahub("check", "restore-indices", "--urn", urn)

    assert found() == [urn]
