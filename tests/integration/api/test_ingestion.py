"""`datahub ingest` of a real PostgreSQL database."""

import json

import psycopg
import pytest

import tests.support.datahub  # noqa: F401

# isort: split
from datahub.metadata import schema_classes as models

from streams.service.read.entities import get_versions
from tests.support.samples import dataset, unique

pytestmark = pytest.mark.postgres  # as the source

TABLES = """
    create table orders (id integer primary key, total numeric);
    comment on column orders.total is 'In cents';
    insert into orders values (1, 100), (2, 250), (3, null);
    create table refunds (id integer);
    create view big_orders as select id, total from orders where total > 200;
"""
OWNER, TAG, TERM, DOMAIN = (f"urn:li:{kind}:sales" for kind in ("corpGroup", "tag", "glossaryTerm", "domain"))


@pytest.fixture
def source(services):
    name = unique("shop")
    with psycopg.connect(services["database_url"], autocommit=True) as server:
        server.execute(f"create database {name}")
        with psycopg.connect(services["database_url"], dbname=name, autocommit=True) as database:
            database.execute(TABLES)
            yield database
        server.execute(f"drop database {name} with (force)")


def rest_sink(stack):
    return {"type": "datahub-rest", "config": {"server": stack.url}}


def kafka_sink(stack):
    topics = stack.backend.topics
    return {
        "type": "datahub-kafka",
        "config": {
            "connection": {"bootstrap": stack.bootstrap, "schema_registry_url": stack.registry_url},
            "topic_routes": {
                "MetadataChangeProposal": topics.proposals,
                "MetadataChangeEvent": topics.snapshots,
            },
        },
    }


def recipe(stack, database, sink):
    return {
        "pipeline_name": database.dbname,
        "source": {
            "type": "postgres",
            "config": {
                "host_port": f"{database.host}:{database.port}",
                "database": database.dbname,
                "username": database.user,
                "password": database.password,
                "profiling": {"enabled": True},
                "stateful_ingestion": {"enabled": True},
            },
        },
        "transformers": [
            {"type": "simple_add_dataset_tags", "config": {"tag_urns": [TAG], "semantics": "PATCH"}},
            {"type": "simple_add_dataset_ownership", "config": {"owner_urns": [OWNER], "semantics": "PATCH"}},
            {"type": "simple_add_dataset_terms", "config": {"term_urns": [TERM]}},
            {"type": "simple_add_dataset_domain", "config": {"domains": [DOMAIN]}},
        ],
        "datahub_api": {"server": stack.url},
        "sink": sink(stack),
    }


@pytest.mark.parametrize("sink", [rest_sink, kafka_sink])
def test_a_database_is_ingested_and_a_dropped_table_is_soft_deleted(
    stack, graph, datahub, source, tmp_path, sink
):
    orders, refunds, view = (
        dataset(f"{source.info.dbname}.public.{name}", "postgres")
        for name in ("orders", "refunds", "big_orders")
    )
    (tmp_path / "recipe.yml").write_text(json.dumps(recipe(stack, source.info, sink)))

    def ingest():
        datahub("ingest", "-c", "recipe.yml", "--no-spinner")
        stack.wait()
        return [graph.get_aspect(urn, models.StatusClass).removed for urn in (orders, refunds, view)]

    assert ingest() == [False, False, False]
    columns = graph.get_schema_metadata(orders).fields
    assert [(each.fieldPath, each.description) for each in columns] == [("id", None), ("total", "In cents")]
    assert graph.get_latest_timeseries_value(orders, models.DatasetProfileClass, {}).rowCount == 3
    assert [each.tag for each in graph.get_tags(orders).tags] == [TAG]
    assert [each.owner for each in graph.get_ownership(orders).owners] == [OWNER]
    assert [each.urn for each in graph.get_glossary_terms(orders).terms] == [TERM]
    assert graph.get_domain(orders).domains == [DOMAIN]
    assert [edge.upstream_urn for edge in graph.scroll_lineage(urns=[view]).relationships] == [orders]

    source.execute("drop table refunds")

    assert ingest() == [False, True, False]


def test_a_datahubs_table_of_aspects_is_moved_over(stack, datahub, source, tmp_path):
    urn, info = dataset(unique()), source.info
    source.execute(
        "create table metadata_aspect_v2"
        " (urn text, aspect text, version bigint, metadata text, systemmetadata text, createdon timestamp)"
    )
    for version, text, written in ((1, "Old", "2024-01-01"), (0, "New", "2024-02-01")):
        row = urn, version, json.dumps({"description": text}), '{"runId": "earlier"}', written
        source.execute("insert into metadata_aspect_v2 values (%s, 'datasetProperties', %s, %s, %s, %s)", row)
    connection = {
        "scheme": "postgresql+psycopg2",
        "host_port": f"{info.host}:{info.port}",
        "database": info.dbname,
    }
    connection |= {"username": info.user, "password": info.password}
    moving = {
        "pipeline_name": info.dbname,
        "source": {
            "type": "datahub",
            "config": {"database_connection": connection, "include_all_versions": True},
        },
        "flags": {"set_system_metadata": False},
        "sink": {"type": "datahub-rest", "config": {"server": stack.url}},
    }
    (tmp_path / "recipe.yml").write_text(json.dumps(moving))

    datahub("ingest", "-c", "recipe.yml", "--no-spinner")
    stack.wait()

    versions = get_versions(stack.backend, urn)["datasetProperties"]
    assert [(each.value()["description"], each.run_id) for each in versions] == [
        ("Old", "earlier"),
        ("New", "earlier"),
    ]
