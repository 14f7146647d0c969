"""Reads what the pipeline left behind, with plain SQL, Kafka and HTTP. Nothing here uses the product."""

import io
import json
import time
from dataclasses import dataclass
from functools import partial
from sys import intern
from typing import NamedTuple

import fastavro
import httpx
import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from tests.faults.load import EDITS, KEY, LINEAGE, MARK_HEADER, PROPERTIES, STATUS, SUBMISSION
from tests.support.databases import outside_client

OURS = "urn:li:dataset:(urn:li:dataPlatform:faults,"
_ASPECTS = [PROPERTIES, LINEAGE, EDITS, STATUS, KEY]


@dataclass(frozen=True)
class Site:
    kafka: dict
    database: str
    index_url: str
    proposals_topic: str
    changes_topic: str
    failed_topic: str
    events_topic: str


class Change(NamedTuple):
    partition: int
    urn: str
    aspect: str
    revision: int
    actor: str
    mark: str | None
    facts: str | None  # None for a delete


class Event(NamedTuple):
    partition: int
    urn: str
    revision: int
    name: str
    what: str  # the category or the relationship, the operation, and the description or the upstream


class Stored(NamedTuple):
    version: int
    facts: str
    revision: int
    actor: str


@dataclass
class Evidence:
    changes: list[Change]  # in each partition's order
    events: list[Event]  # likewise
    dropped: set[str]  # the marks of the records at risk that the proposal topic no longer has
    aspects: dict[tuple[str, str], Stored]
    entities: set[str]
    outcomes: tuple[int, int, int]  # applied, unchanged, failed
    failure_rows: list[tuple[str, int, int]]  # the source's topic, partition and offset
    failure_messages: set[tuple[str, int, int]]
    documents: list[dict]
    edges: list[tuple[str, str]]


def packed(facts):
    """Facts as one text, which takes a fifth of the memory of a dict. There are millions."""
    return " ".join(sorted(map("=".join, facts.items())))


def unpacked(facts):
    return dict(pair.split("=") for pair in facts.split()) if facts else {}


def facts_of(aspect, text):
    """The part of a value that the load sets."""
    value = orjson.loads(text)
    if aspect == LINEAGE:
        return packed({upstream["dataset"]: "upstream" for upstream in value["upstreams"]})
    if aspect == KEY:
        return ""
    named = {name: str(value[name]) for name in ("name", "description", "removed") if name in value}
    return packed(named | value.get("customProperties", {}))


def gather(site, at_risk=frozenset()):
    with outside_client(site.database) as client:
        rows = partial(_rows, client)
        schemas = {
            number: fastavro.parse_schema(json.loads(text))
            for number, text in rows("select id, definition from avro_schema")
        }
        sums = "select sum(applied), sum(unchanged), sum(failed) from receipt where submission = %s"
        edges = "select source, destination from edge where aspect = %s and source like %s"
        return Evidence(
            changes=list(_changes(site, schemas)),
            events=list(_events(site, schemas)),
            dropped=at_risk - set(_marks_at_risk(site)) if at_risk else set(),
            aspects=stored_aspects(site),
            entities={urn for (urn,) in rows("select urn from entity where present")},
            outcomes=rows(sums, SUBMISSION)[0],
            failure_rows=rows("select topic, failure.partition, source_offset from failure"),
            failure_messages={_source(it) for it in _messages(site, site.failed_topic)},
            documents=list(_documents(site)),
            edges=rows(edges, LINEAGE, f"{OURS}%"),
        )


def stored_aspects(site):
    query = f"""
        select urn, name, version, value, aspect.revision, actor from aspect join entity on id = entity_id
        where name in ({", ".join(["%s"] * len(_ASPECTS))}) and urn like %s
    """
    with outside_client(site.database) as client:
        return {
            (urn, name): Stored(version, facts_of(name, value), revision, actor)
            for urn, name, version, value, revision, actor in _rows(client, query, *_ASPECTS, f"{OURS}%")
        }


def _rows(client, query, *values):
    """MySQL keeps URNs as bytes."""
    client.execute(query, values)
    return [tuple(it.decode() if isinstance(it, bytes) else it for it in row) for row in client]


def _changes(site, schemas):
    for message in _messages(site, site.changes_topic):
        it = _decoded(message, schemas)
        urn, aspect = it["entityUrn"], it["aspectName"]
        if urn.startswith(OURS) and aspect in _ASPECTS:
            facts = it["aspect"] and facts_of(aspect, it["aspect"]["value"])
            actor, mark = intern(it["created"]["actor"]), _mark(it, facts)
            yield Change(
                message.partition(), intern(urn), intern(aspect), _revision(message), actor, mark, facts
            )


def _mark(change, facts):
    if facts is None or change["aspectName"] == KEY:
        return None
    if change["aspectName"] == EDITS:
        return unpacked(facts).get("description")
    return (change["systemMetadata"]["properties"] or {}).get("mark")


def _events(site, schemas):
    for message in _messages(site, site.events_topic):
        it = _decoded(message, schemas)
        payload = orjson.loads(it["payload"]["value"])
        urn = payload.get("entityUrn") or payload.get("sourceUrn", "")
        if urn.startswith(OURS):
            subject = payload.get("destinationUrn") or payload.get("parameters", {}).get("description", "")
            what = (
                f"{payload.get('category') or payload['relationshipType']} {payload['operation']} {subject}"
            )
            yield Event(
                message.partition(), intern(urn), _revision(message), intern(it["name"]), what.strip()
            )


def _marks_at_risk(site):
    for message in _messages(site, site.proposals_topic):
        if mark := dict(message.headers() or ()).get(MARK_HEADER):
            yield mark.decode()


def _decoded(message, schemas):
    value = message.value()
    return fastavro.schemaless_reader(io.BytesIO(value[5:]), schemas[int.from_bytes(value[1:5], "big")])


def _revision(message):
    return int(dict(message.headers())["streams-revision"])


def _source(message):
    topic, partition, offset = dict(message.headers())["streams-source"].decode().rsplit(":", 2)
    return topic, int(partition), int(offset)


def _messages(site, topic):
    options = {"group.id": "checker", "enable.auto.commit": False, "enable.partition.eof": True}
    consumer = Consumer(site.kafka | options | {"fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10})
    unfinished = set(consumer.list_topics(topic, timeout=60).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unfinished])
    deadline = time.monotonic() + 1200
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
    """Those that a search can find: an erased entity's has no type."""
    query = {
        "query": {"exists": {"field": "type"}},
        "_source": ["urn", "label", "*_customProperties", "*_editedDescription", "*_removed"],
        "sort": ["urn"],
        "size": 5000,
    }
    with httpx.Client(base_url=site.index_url, timeout=120) as index:
        index.post("_refresh").raise_for_status()
        while hits := index.post("_search", json=query).raise_for_status().json()["hits"]["hits"]:
            # A field's name has a prefix that gives its type.
            yield from ({k.rpartition("_")[2]: v for k, v in hit["_source"].items()} for hit in hits)
            query["search_after"] = hits[-1]["sort"]
