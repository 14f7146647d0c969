"""Producers of marked records, and their own account of what Kafka took. Nothing here uses the product."""

import io
import json
import random
import uuid
from dataclasses import dataclass
from functools import partial

import fastavro
from confluent_kafka import KafkaException, Producer

PROPERTIES, LINEAGE = "datasetProperties", "upstreamLineage"
KEY, STATUS, EDITS = "datasetKey", "status", "editableDatasetProperties"
SUBMISSION = "load"
MARK_HEADER = "mark"
_TIMEOUT_SECONDS = 300

# librdkafka's `consistent` is CRC32, as DataHub's Python producers use; Java's use murmur2.
_LANES = [
    ("none", "consistent"),
    ("gzip", "murmur2"),
    ("snappy", "consistent"),
    ("lz4", "murmur2"),
    ("zstd", "consistent"),
    ("lz4", "murmur2"),
]
_TRANSACTIONAL = len(_LANES) - 1
_KINDS = {
    ("UPSERT", PROPERTIES): 40,
    ("PATCH", PROPERTIES): 30,
    ("UPSERT", LINEAGE): 18,
    ("PATCH", LINEAGE): 10,
    ("wrong type", PROPERTIES): 1,
    ("bad URN", PROPERTIES): 0.5,
    ("not Avro", PROPERTIES): 0.5,
}
# A tenth of the records go to these few entities, so that writers contend.
_HOT_ENTITIES = 10
# The rest go to a window that moves through the entities. Later writes would hide damage to an index.
_WINDOW_ENTITIES = 400
RECORDS_PER_ENTITY = 25


@dataclass(slots=True)
class Sent:
    mark: str
    urn: str
    kind: str
    aspect: str
    partition: int = -1
    offset: int = -1

    @property
    def is_good(self):
        return self.kind in ("UPSERT", "PATCH")


def table(name):
    return f"urn:li:dataset:(urn:li:dataPlatform:faults,{name},PROD)"


def property_key(mark):
    """Patches share a few keys, which keeps the aspect small."""
    return f"key{int(mark[1:]) % 3}"


def proposal_schema(edition=0):
    """Each edition has another id in the registry, and the same bytes."""

    def record(name, **fields):
        return {"type": "record", "name": name, "fields": [{"name": k, "type": v} for k, v in fields.items()]}

    return record(
        "MetadataChangeProposal",
        entityType="string",
        entityUrn="string",
        changeType={"type": "enum", "name": "ChangeType", "symbols": ["UPSERT", "PATCH"]},
        aspectName="string",
        aspect=record("GenericAspect", value="bytes", contentType="string"),
        systemMetadata=record("SystemMetadata", properties={"type": "map", "values": "string"}),
        **({f"edition{edition}": "null"} if edition else {}),
    )


class Load:
    """With `crossing`, every producer writes to every entity. Without, the seed fixes the end state."""

    def __init__(self, kafka, topic, schema_id, *, seed, entities, crossing=True):
        self.schema_id = schema_id
        self.committed = {}
        self.good = 0
        self.at_risk = set()
        self.aborted = set()
        self.jobs = set()
        self._kafka, self.topic, self._crossing = kafka, topic, crossing
        self._urns = [table(f"t{entity}") for entity in range(entities)]
        self._random = random.Random(seed)
        self._schema = fastavro.parse_schema(proposal_schema())
        self._marks = self._rounds = 0
        self._undelivered = []
        self._producers = [self._producer(lane) for lane in range(len(_LANES))]
        _retrying(self._producers[_TRANSACTIONAL].init_transactions)

    def choose_entity(self, chance):
        if chance.randrange(10) == 0:
            return chance.randrange(_HOT_ENTITIES)
        width = min(_WINDOW_ENTITIES, len(self._urns))
        return min(self._marks // RECORDS_PER_ENTITY, len(self._urns) - width) + chance.randrange(width)

    def send(self, count):
        """Returns once Kafka has them. Every third call aborts its transactional producer's share."""
        self._rounds += 1
        self._producers[_TRANSACTIONAL].begin_transaction()
        plain, transactional = [], []
        for lane, sent in self._invent(count):
            self._produce(self._producers[lane], sent)
            (transactional if lane == _TRANSACTIONAL else plain).append(sent)
        _flush(self._producers)
        if self._end_transaction(commit=self._rounds % 3 != 2):
            plain += transactional
        else:
            self.aborted |= {sent.mark for sent in transactional}
        self._note_committed(plain)

    def send_at_risk(self, count):
        """Sends records that Kafka is about to drop, from a producer whose sequence numbers can go too."""
        producer, records = self._producer(0), [sent for _, sent in self._invent(count)]
        for sent in records:
            self._produce(producer, sent, (MARK_HEADER, sent.mark))
        _flush([producer])
        self._note_committed(records)
        self.at_risk |= {sent.mark for sent in records}

    def send_runs(self, topic, count):
        """OpenLineage events, each for a job of its own."""
        for _ in range(count):
            self.jobs.add(job := f"job{len(self.jobs)}")
            event = {
                "eventType": "COMPLETE",
                "eventTime": "2026-01-01T00:00:00Z",
                "producer": "urn:faults",
                "run": {"runId": str(uuid.UUID(int=self._random.getrandbits(128), version=4))},
                "job": {"namespace": "faults", "name": job},
            }
            self._producers[0].produce(topic, json.dumps(event), job)
        _flush(self._producers)

    def close(self):
        self._producers.clear()

    def _producer(self, lane):
        codec, partitioner = _LANES[lane]
        config = self._kafka | {
            "compression.type": codec,
            "partitioner": partitioner,
            "enable.idempotence": True,
            "linger.ms": 1000,  # `flush` does not wait for it
            "reconnect.backoff.max.ms": 500,
            "topic.metadata.refresh.interval.ms": 2000,
            "log_level": 0,
        }
        if lane == _TRANSACTIONAL:
            config |= {"transactional.id": self.topic, "transaction.timeout.ms": 1000 * _TIMEOUT_SECONDS}
        return Producer(config)

    def _invent(self, count):
        """Gives each new record with the lane that is to send it."""
        for kind, aspect in self._random.choices(list(_KINDS), list(_KINDS.values()), k=count):
            entity = self.choose_entity(self._random)
            lane = self._random.randrange(len(_LANES)) if self._crossing else entity % len(_LANES)
            self._marks += 1
            yield lane, Sent(f"m{self._marks}", self._urns[entity], kind, aspect)

    def _produce(self, producer, sent, *headers):
        producer.produce(
            self.topic,
            self._encode(sent),
            sent.urn,
            headers=[("streams-submission", SUBMISSION), *headers],
            on_delivery=partial(self._note_delivery, sent),
        )

    def _note_committed(self, records):
        assert all(sent.offset >= 0 for sent in records), f"Kafka refused records: {self._undelivered[:3]}"
        self.committed |= {sent.mark: sent for sent in records}
        self.good += sum(sent.is_good for sent in records)

    def _note_delivery(self, sent, error, message):
        if error:
            self._undelivered.append(error)
        else:
            sent.partition, sent.offset = message.partition(), message.offset()

    def _encode(self, sent):
        if sent.kind == "not Avro":
            return sent.mark.encode()
        proposal = proposal_of(sent)
        proposal["aspect"]["value"] = proposal["aspect"]["value"].encode()
        body = io.BytesIO()
        fastavro.schemaless_writer(body, self._schema, proposal)
        return b"\0" + self.schema_id.to_bytes(4, "big") + body.getvalue()

    def _end_transaction(self, commit):
        producer = self._producers[_TRANSACTIONAL]
        if commit:
            try:
                _retrying(producer.commit_transaction)
                return True
            except KafkaException as error:
                if not error.args[0].txn_requires_abort():
                    raise
        _retrying(producer.abort_transaction)
        return False


def proposal_of(sent):
    patch = sent.kind == "PATCH"
    return {
        "entityType": "dataset",
        "entityUrn": "urn:li:dataset:(faults,t)" if sent.kind == "bad URN" else sent.urn,
        "changeType": "PATCH" if patch else "UPSERT",
        "aspectName": sent.aspect,
        "aspect": {
            "value": json.dumps(_payload(sent)),
            "contentType": "application/json-patch+json" if patch else "application/json",
        },
        "systemMetadata": {"properties": {"mark": sent.mark}},
    }


def _payload(sent):
    if sent.aspect == STATUS:
        return {"removed": sent.kind == "soft delete"}
    if sent.aspect == LINEAGE:
        upstream = {"dataset": table(sent.mark), "type": "TRANSFORMED"}
        if sent.kind == "PATCH":
            return [{"op": "add", "path": f"/upstreams/{table(sent.mark)}", "value": upstream}]
        return {"upstreams": [upstream]}
    if sent.kind == "PATCH":
        return [{"op": "add", "path": f"/customProperties/{property_key(sent.mark)}", "value": sent.mark}]
    return {"name": [sent.mark] if sent.kind == "wrong type" else sent.mark}


def _flush(producers):
    for producer in producers:
        assert producer.flush(_TIMEOUT_SECONDS) == 0, "Kafka did not take the load"


def _retrying(call):
    for attempts_left in reversed(range(_TIMEOUT_SECONDS // 30)):
        try:
            return call(30)
        except KafkaException as error:
            if not (attempts_left and error.args[0].retriable()):
                raise
    return None
