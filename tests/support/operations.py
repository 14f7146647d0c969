"""Commands in this process, and Kafka as producers and retention treat it."""

import json
import os
import time
from contextlib import closing
from unittest import mock

from confluent_kafka import TopicPartition
from typer.testing import CliRunner

from streams.cli.main import build_app
from streams.config import Settings
from streams.kafka.avro.codec import Codec
from streams.kafka.avro.envelopes import envelope_schema
from streams.kafka.avro.primitives import frame
from streams.kafka.messages.message import Message
from streams.kafka.messages.proposals import proposal_record
from streams.model.pipeline.records import Origin, propose
from streams.service.backend import Backend
from streams.service.read.entities import get_entities
from tests.support.kafka import submit
from tests.support.stack import Stack


def command(backend, *arguments, stdin=None):
    """Runs `streams` with the backend's settings, without the cost of a process. Our errors are raised."""
    with mock.patch.dict(os.environ, Stack(backend, "/nonexistent").env, clear=True):
        result = CliRunner().invoke(build_app(), list(map(str, arguments)), stdin, catch_exceptions=False)
    result.json = lambda: json.loads(result.stdout)
    return result


def restarted(backend, **settings):
    """A new backend in the same namespace, as a process that was started with these settings has."""
    return closing(Backend(Settings(**backend.settings.model_dump() | settings)))


def named(urn, name):
    return propose(urn, "datasetProperties", {"name": name})


def publish(backend, *proposals, submission=None):
    submit(backend, proposals, Origin(submission=submission))


def names_of(backend, urns):
    """By URN, for those that have one."""
    entities = get_entities(backend, urns, ["datasetProperties"]).values()
    return {it.urn: aspect.value()["name"] for it in entities for aspect in it.aspects.values()}


def between_records():
    """A time in ms that is after every record so far, and no later than any to come."""
    time.sleep(0.002)
    return time.time_ns() // 1_000_000


def ends_of(backend, *topics):
    found = backend.admin.describe(topics).values()
    return backend.admin.end_offsets(partition for topic in found for partition in topic.partitions())


def expire(backend, offsets):
    """Removes the records below these offsets, as retention does."""
    request = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
    for future in backend.admin.client.delete_records(request).values():
        future.result()


def publish_in_own_schema(backend, *proposals, register=None):
    """As a client of another release does: it registers a schema that is not quite ours."""
    topic, schema = backend.topics.proposals, envelope_schema(backend.model, "MetadataChangeProposal")
    schema = schema | {"fields": [*schema["fields"], {"name": "newer", "type": "null", "default": None}]}
    start = frame((register or backend.registry.register)(f"{topic}-value", json.dumps(schema)))
    # A null takes no bytes, so only the frame differs.
    encode = Codec(envelope_schema(backend.model, "MetadataChangeProposal")).encode
    backend.publisher.publish(
        Message(topic, it.urn.encode(), start + encode(proposal_record(it)), []) for it in proposals
    )
