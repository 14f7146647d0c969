"""Reading PlatformEvent_v1 with an Avro decoder that is not ours."""

import io
import json
from types import SimpleNamespace

import fastavro

from tests.support.kafka import read_topic
from tests.support.stack import drain


def read_events(backend, about):
    """Runs the events role, then gives the events whose key mentions `about`, in the order of revisions."""
    drain(backend, "events")
    schema = fastavro.parse_schema(backend.model.envelopes["PlatformEvent"])
    records = [it for it in read_topic(backend, backend.topics.events) if about.encode() in it.key]
    return sorted((_event(schema, record) for record in records), key=lambda event: event.revision)


def _event(schema, record):
    envelope, headers = fastavro.schemaless_reader(io.BytesIO(record.value[5:]), schema), dict(record.headers)
    return SimpleNamespace(
        name=envelope["name"],
        time=envelope["header"]["timestampMillis"],
        payload=json.loads(envelope["payload"]["value"]),
        key=record.key.decode(),
        headers=headers,
        revision=int(headers["streams-revision"]),
    )
