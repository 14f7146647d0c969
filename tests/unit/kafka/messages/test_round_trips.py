"""Proposals and changes are written as fastavro writes them, and read back as they were."""

import io
import json
from types import SimpleNamespace

import fastavro
import pytest
from fastavro.schema import expand_schema
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from streams.errors import Refusal
from streams.kafka.avro.codec import Codec
from streams.kafka.avro.primitives import FRAME_BYTES, frame
from streams.kafka.messages.changes import change_writer, decode_change
from streams.kafka.messages.proposals import decode_proposal, proposal_record
from streams.kafka.registry.schemas import Schemas
from streams.kafka.topics import Topics
from streams.model.metamodel.loading import load_model
from streams.model.pipeline.records import JSON_TYPE, PATCH_TYPE, Change, ChangeType, Proposal


class Registry:
    def __init__(self):
        self.schemas = {}

    def register(self, subject, schema):
        self.schemas[len(self.schemas) + 1] = schema
        return len(self.schemas)

    def schema(self, schema_id):
        return self.schemas.get(schema_id)


REGISTRY = Registry()
TOPICS = Topics()
SCHEMAS = Schemas(load_model(), TOPICS, REGISTRY, REGISTRY)
WRITER = change_writer(SCHEMAS, TOPICS.changes, 10**7)
CHANGE_SCHEMA = fastavro.parse_schema(SCHEMAS.schema(TOPICS.changes))

# Avro takes one more byte for a length at 64 and at 8192, and for a number at each of these times.
SIZES = st.sampled_from([0, 1, 63, 64, 8191, 8192])
TIMES = st.sampled_from([0, -1, 2**13, 2**20, 1_760_000_000_000, 2**62]).flatmap(
    lambda time: st.integers(time - 2, time + 2**21)
)
NAMES = st.sampled_from(["dataset", "é", "n" * 63, "n" * 64, ""])
URNS = st.text(max_size=4) | SIZES.map("u".__mul__)
PAYLOADS = st.binary(max_size=4) | SIZES.map(b"\x82".__mul__) | st.just(JSON_TYPE.encode())
MAPS = st.dictionaries(st.text(max_size=2), st.text(max_size=2), max_size=2)


def seldom(values):
    return st.integers(0, 5).flatmap(lambda chance: values if chance == 5 else st.none())


def usually(values):
    return st.integers(0, 5).flatmap(lambda chance: st.none() if chance == 5 else values)


METADATA = st.fixed_dictionaries(
    {"lastObserved": usually(TIMES)},
    optional={"runId": URNS, "properties": MAPS, "aspectCreated": st.just({"time": 5, "actor": "a"})},
)
AUDIT_HEADERS = st.just({"time": 1, "server": "s", "appName": "a", "messageId": b"\2" * 16})
SOME_PROPOSALS = st.builds(
    Proposal,
    NAMES,
    usually(URNS),
    st.sampled_from(ChangeType),
    usually(NAMES),
    usually(PAYLOADS),
    st.sampled_from([JSON_TYPE, PATCH_TYPE, "", "t" * 64]),
    usually(METADATA),
    seldom(MAPS),
    seldom(PAYLOADS),
    seldom(AUDIT_HEADERS),
)
SOME_CHANGES = st.builds(
    Change,
    URNS,
    NAMES,
    NAMES,
    st.sampled_from(ChangeType),
    st.integers(0, 2**60),
    NAMES,
    usually(PAYLOADS),
    usually(METADATA),
    seldom(PAYLOADS),
    seldom(METADATA),
    seldom(MAPS),
    seldom(PAYLOADS),
    seldom(AUDIT_HEADERS),
)
USUAL = Proposal(
    "tag", "urn:li:tag:a", ChangeType.UPSERT, "status", b"{}", JSON_TYPE, {"lastObserved": 1_760_000_000_000}
)


def message_of(proposal):
    return SCHEMAS.encoder(TOPICS.proposals)(proposal_record(proposal))


def read_proposal(message):
    return decode_proposal(SCHEMAS, TOPICS.proposals, message)


def write_and_read(change):
    [message] = WRITER.messages([change], {})
    record = SimpleNamespace(topic=message.topic, value=message.value, headers=message.headers)
    return message.value[FRAME_BYTES:], decode_change(SCHEMAS, record)


def as_read(metadata):
    """With the schema's defaults, and without nulls."""
    defaults = {"runId": "no-run-id-provided", "lastRunId": "no-run-id-provided"}
    return metadata and {name: value for name, value in (defaults | metadata).items() if value is not None}


@settings(max_examples=200)
@given(SOME_PROPOSALS)
def test_a_proposal_is_read_as_it_was_written(proposal):
    assert read_proposal(message_of(proposal)) == replace(
        proposal,
        content_type=JSON_TYPE if proposal.payload is None else proposal.content_type,
        system_metadata=as_read(proposal.system_metadata),
    )


@settings(max_examples=50)
@given(SOME_PROPOSALS)
def test_a_proposal_is_read_the_same_in_a_schema_whose_records_are_checked(proposal):
    schema = SCHEMAS.schema(TOPICS.proposals) | {"doc": "Another release's", "name": "Other"}
    start, message = frame(REGISTRY.register("other", json.dumps(schema))), message_of(proposal)

    assert read_proposal(start + message[FRAME_BYTES:]) == read_proposal(message)


def test_a_damaged_proposal_is_read_or_refused_and_does_not_spoil_the_next():
    whole = message_of(USUAL)
    expected = replace(USUAL, system_metadata=as_read(USUAL.system_metadata))

    for end in range(len(whole)):
        with pytest.raises(Refusal):
            read_proposal(whole[:end])
    for at in range(FRAME_BYTES, len(whole)):
        for byte in range(256):
            try:
                assert isinstance(read_proposal(whole[:at] + bytes([byte]) + whole[at + 1 :]), Proposal)
            except Refusal as refusal:
                assert refusal.cause == "undecodable"
            assert read_proposal(whole) == expected


@settings(max_examples=200)
@given(SOME_CHANGES)
def test_a_change_is_written_as_fastavro_writes_it_and_read_as_it_was(change):
    body, read = write_and_read(change)
    record, again = fastavro.schemaless_reader(io.BytesIO(body), CHANGE_SCHEMA), io.BytesIO()
    fastavro.schemaless_writer(again, CHANGE_SCHEMA, record)

    assert body == again.getvalue()
    assert record["created"]["time"] == change.time
    assert (record["entityKeyAspect"] or {}).get("value") == change.key_payload
    assert read == replace(
        change,
        system_metadata=as_read(change.system_metadata),
        previous_system_metadata=as_read(change.previous_system_metadata),
        key_payload=None,
        audit_header=None,
    )


@settings(max_examples=50)
@given(st.lists(SOME_CHANGES, min_size=1, max_size=4))
def test_a_change_is_written_the_same_whatever_comes_before_it(changes):
    first = changes[0]
    # Each differs from the first in one field.
    near = [replace(first, **{name: getattr(changes[-1], name)}) for name in Change.__struct_fields__]
    batch = [*changes, *(each for it in near for each in (first, it))]

    assert WRITER.messages(batch, {}) == [WRITER.messages([it], {})[0] for it in batch]


def test_a_proposal_whose_system_metadata_is_no_record_is_refused():
    fields = [{"name": name, "type": "string"} for name in ("entityType", "changeType", "systemMetadata")]
    schema = {"type": "record", "name": "Odd", "fields": fields}
    start = frame(REGISTRY.register("odd", json.dumps(schema)))

    with pytest.raises(Refusal, match="systemMetadata"):
        read_proposal(
            start + Codec(schema).encode({"entityType": "tag", "changeType": "UPSERT", "systemMetadata": ""})
        )


def test_system_metadata_that_repeats_or_nearly_repeats_stays_with_its_change():
    first = {"lastObserved": 1_760_000_000_000, "aspectCreated": {"time": 5, "actor": "a"}}
    later, restamped = first | {"lastObserved": 1}, first | {"aspectCreated": {"time": 5, "actor": "b"}}
    sequence = [first, dict(first), later, later, None, later, restamped, first]
    changes = [Change(USUAL.urn, "tag", "status", ChangeType.UPSERT, 1, "a", b"{}", it) for it in sequence]

    assert [write_and_read(it)[1].system_metadata for it in changes] == list(map(as_read, sequence))


@pytest.mark.parametrize("moved", ["entityUrn", "aspectName", "lastObserved", None])
def test_a_producers_own_schema_is_read_whatever_the_order_of_its_fields(moved):
    fields = expand_schema(SCHEMAS.schema(TOPICS.proposals))["fields"]
    metadata = fields[7]["type"][1]
    metadata["fields"] = [it for it in metadata["fields"] if not it["name"].startswith("aspect")]
    fields[3]["type"] = ["null", fields[3]["type"][1] | {"name": "Key"}]  # no record may be defined twice
    for each in (fields, metadata["fields"]):
        each.sort(key=lambda field: field["name"] == moved)
    schema = {"type": "record", "name": "Reordered", "fields": fields}
    start = frame(REGISTRY.register("own", json.dumps(schema)))

    found = read_proposal(start + Codec(schema).encode(proposal_record(USUAL)))

    assert (found.urn, found.aspect, found.payload) == (USUAL.urn, "status", b"{}")
    assert found.system_metadata["lastObserved"] == 1_760_000_000_000
