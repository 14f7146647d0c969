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
SUBMISSION = "load"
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
        self.aborted = set()
        self.jobs = set()
        self._kafka, self._topic, self._entities, self._crossing = kafka, topic, entities, crossing
        self._random = random.Random(seed)
        self._schema = fastavro.parse_schema(proposal_schema())
        self._marks = self._rounds = 0
        self._undelivered = []
        self._producers = [self._producer(lane) for lane in range(len(_LANES))]
        _retrying(self._producers[_TRANSACTIONAL].init_transactions)

    @property
    def good(self):
        return sum(sent.is_good for sent in self.committed.values())

    def send(self, count):
        """Returns once Kafka has them. Every third call aborts its transactional producer's share."""
        self._rounds += 1
        self._producers[_TRANSACTIONAL].begin_transaction()
        plain, transactional = [], []
        for kind in self._random.choices(list(_KINDS), list(_KINDS.values()), k=count):
            lane, sent = self._produce(*kind)
            (transactional if lane == _TRANSACTIONAL else plain).append(sent)
        self._flush()
        if self._end_transaction(commit=self._rounds % 3 != 2):
            plain += transactional
        else:
            self.aborted |= {sent.mark for sent in transactional}
        assert all(sent.offset >= 0 for sent in plain), f"Kafka refused records: {self._undelivered[:3]}"
        self.committed |= {sent.mark: sent for sent in plain}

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
        self._flush()

    def close(self):
        self._producers.clear()

    def _producer(self, lane):
        codec, partitioner = _LANES[lane]
        config = self._kafka | {
            "compression.type": codec,
            "partitioner": partitioner,
            "enable.idempotence": True,
            "linger.ms": 50,
            "reconnect.backoff.max.ms": 500,
            "topic.metadata.refresh.interval.ms": 2000,
            "log_level": 0,
        }
        if lane == _TRANSACTIONAL:
            config |= {"transactional.id": self._topic, "transaction.timeout.ms": 1000 * _TIMEOUT_SECONDS}
        return Producer(config)

    def _produce(self, kind, aspect):
        choose = self._random.randrange
        entity = choose(_HOT_ENTITIES if choose(10) == 0 else self._entities)
        lane = choose(len(_LANES)) if self._crossing else entity % len(_LANES)
        self._marks += 1
        sent = Sent(f"m{self._marks}", table(f"t{entity}"), kind, aspect)
        self._producers[lane].produce(
            self._topic,
            self._encode(sent),
            sent.urn,
            headers=[("streams-submission", SUBMISSION)],
            on_delivery=partial(self._note_delivery, sent),
        )
        return lane, sent

    def _note_delivery(self, sent, error, message):
        if error:
            self._undelivered.append(error)
        else:
            sent.partition, sent.offset = message.partition(), message.offset()

    def _encode(self, sent):
        if sent.kind == "not Avro":
            return sent.mark.encode()
        patch = sent.kind == "PATCH"
        proposal = {
            "entityType": "dataset",
            "entityUrn": "urn:li:dataset:(faults,t)" if sent.kind == "bad URN" else sent.urn,
            "changeType": "PATCH" if patch else "UPSERT",
            "aspectName": sent.aspect,
            "aspect": {
                "value": json.dumps(_payload(sent)).encode(),
                "contentType": "application/json-patch+json" if patch else "application/json",
            },
            "systemMetadata": {"properties": {"mark": sent.mark}},
        }
        body = io.BytesIO()
        fastavro.schemaless_writer(body, self._schema, proposal)
        return b"\0" + self.schema_id.to_bytes(4, "big") + body.getvalue()

    def _flush(self):
        for producer in self._producers:
            assert producer.flush(_TIMEOUT_SECONDS) == 0, "Kafka did not take the load"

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


def _payload(sent):
    if sent.aspect == LINEAGE:
        upstream = {"dataset": table(sent.mark), "type": "TRANSFORMED"}
        if sent.kind == "PATCH":
            return [{"op": "add", "path": f"/upstreams/{table(sent.mark)}", "value": upstream}]
        return {"upstreams": [upstream]}
    if sent.kind == "PATCH":
        return [{"op": "add", "path": f"/customProperties/{property_key(sent.mark)}", "value": sent.mark}]
    return {"name": [sent.mark] if sent.kind == "wrong type" else sent.mark}


def _retrying(call):
    for attempts_left in reversed(range(_TIMEOUT_SECONDS // 30)):
        try:
            return call(30)
        except KafkaException as error:
            if not (attempts_left and error.args[0].retriable()):
                raise
    return None
