"""Reads what the pipeline left behind, with plain SQL, Kafka and HTTP. Nothing here uses the product."""

import io
import json
import time
from dataclasses import dataclass
from typing import NamedTuple

import fastavro
import httpx
import psycopg
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from tests.faults.load import LINEAGE, PROPERTIES, SUBMISSION

_OURS = "urn:li:dataset:(urn:li:dataPlatform:faults,"


@dataclass(frozen=True)
class Site:
    kafka: dict
    database: str
    index_url: str
    changes_topic: str
    failed_topic: str


class Change(NamedTuple):
    partition: int
    urn: str
    aspect: str
    revision: int
    mark: str | None
    facts: frozenset


@dataclass
class Evidence:
    changes: list[Change]  # in each partition's order
    aspects: dict[tuple[str, str], tuple[int, frozenset]]  # the version and the facts
    entities: set[str]
    outcomes: tuple[int, int, int]  # applied, unchanged, failed
    failure_rows: list[tuple[int, int]]  # the source's partition and offset
    failure_messages: set[tuple[int, int]]
    documents: list[dict]
    edges: list[tuple[str, str]]


def facts_of(aspect, text):
    """The part of a value that the load sets, as pairs."""
    value = json.loads(text)
    if aspect == LINEAGE:
        return frozenset((upstream["dataset"], "upstream") for upstream in value["upstreams"])
    named = {"name": value["name"]} if "name" in value else {}
    return frozenset((named | value.get("customProperties", {})).items())


def gather(site):
    with psycopg.connect(site.database) as database:

        def rows(query, *values):
            return database.execute(query, values).fetchall()

        schemas = {
            number: fastavro.parse_schema(json.loads(text))
            for number, text in rows("select id, definition from avro_schema")
        }
        sums = "select sum(applied), sum(unchanged), sum(failed) from receipt where submission = %s"
        edges = "select source, destination from edge where aspect = %s and starts_with(source, %s)"
        return Evidence(
            changes=list(_changes(site, schemas)),
            aspects=stored_aspects(database),
            entities={urn for (urn,) in rows("select urn from entity where present")},
            outcomes=rows(sums, SUBMISSION)[0],
            failure_rows=rows("select partition, source_offset from failure"),
            failure_messages={_source(it) for it in _messages(site, site.failed_topic)},
            documents=list(_documents(site)),
            edges=rows(edges, LINEAGE, _OURS),
        )


def stored_aspects(database):
    query = """
        select urn, name, version, value from aspect join entity on id = entity_id
        where name in (%s, %s) and starts_with(urn, %s)
    """
    return {
        (urn, name): (version, facts_of(name, value))
        for urn, name, version, value in database.execute(query, [PROPERTIES, LINEAGE, _OURS])
    }


def _changes(site, schemas):
    for message in _messages(site, site.changes_topic):
        value = message.value()
        it = fastavro.schemaless_reader(io.BytesIO(value[5:]), schemas[int.from_bytes(value[1:5], "big")])
        urn, aspect = it["entityUrn"], it["aspectName"]
        if urn.startswith(_OURS) and aspect in (PROPERTIES, LINEAGE):
            revision = int(dict(message.headers())["streams-revision"])
            mark = (it["systemMetadata"]["properties"] or {}).get("mark")
            yield Change(
                message.partition(), urn, aspect, revision, mark, facts_of(aspect, it["aspect"]["value"])
            )


def _source(message):
    _, partition, offset = dict(message.headers())["streams-source"].rsplit(b":", 2)
    return int(partition), int(offset)


def _messages(site, topic):
    options = {"group.id": "checker", "enable.auto.commit": False, "enable.partition.eof": True}
    consumer = Consumer(site.kafka | options | {"fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10})
    unfinished = set(consumer.list_topics(topic, timeout=60).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unfinished])
    deadline = time.monotonic() + 600
    while unfinished:
        assert time.monotonic() < deadline, f"did not reach the end of {topic}"
        for message in consumer.consume(5000, 0.02):
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
                unfinished.discard(message.partition())
            else:
                yield message
    consumer.close()


def _documents(site):
    """Those that a search can find: a deleted entity's has no type."""
    query = {
        "query": {"exists": {"field": "type"}},
        "_source": ["urn", "label", "*_customProperties"],
        "sort": ["urn"],
        "size": 5000,
    }
    with httpx.Client(base_url=site.index_url, timeout=120) as index:
        index.post("_refresh").raise_for_status()
        while hits := index.post("_search", json=query).raise_for_status().json()["hits"]["hits"]:
            yield from (hit["_source"] for hit in hits)
            query["search_after"] = hits[-1]["sort"]
