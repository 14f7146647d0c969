"""Skeletons and splicing, against the codec that reads and writes whole records."""

import pytest
from fastavro.schema import expand_schema
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from streams.errors import Refusal
from streams.kafka.avro.codec import Codec
from streams.kafka.avro.envelopes import envelope_schema
from streams.kafka.avro.primitives import frame
from streams.kafka.messages.changes import ChangeHead, ChangeWriter, read_change, read_whole_change
from streams.kafka.messages.proposals import proposal_record, read_proposal, read_whole_proposal
from streams.kafka.messages.skeletons import cut
from streams.kafka.messages.splicing import compile_splicer
from streams.model.metamodel.loading import load_model
from streams.model.pipeline.records import JSON_TYPE, PATCH_TYPE, Change, ChangeType, Proposal

FRAME = frame(7)
PROPOSAL_SCHEMA = envelope_schema(load_model(), "MetadataChangeProposal")
CHANGE_SCHEMA = envelope_schema(load_model(), "MetadataChangeLog")
PROPOSALS, CHANGES = Codec(PROPOSAL_SCHEMA), Codec(CHANGE_SCHEMA)
WRITER = ChangeWriter("changes", CHANGE_SCHEMA, FRAME, 10**7)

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


def message_of(proposal, codec=PROPOSALS):
    return FRAME + codec.encode(proposal_record(proposal))


def outcome(read, *arguments):
    try:
        return read(*arguments)
    except Refusal as refusal:
        return refusal.cause


@settings(max_examples=400)
@given(SOME_PROPOSALS)
def test_a_proposal_reads_the_same_either_way(proposal):
    message = message_of(proposal)

    assert read_proposal(PROPOSALS, message) == read_whole_proposal(PROPOSALS, message)


def test_a_damaged_proposal_reads_or_fails_the_same_either_way():
    whole = message_of(USUAL)
    damaged = [whole[:end] for end in range(len(whole))] + [
        whole[:at] + bytes([byte]) + whole[at + 1 :]
        for at in range(len(FRAME), len(whole))
        for byte in range(256)
    ]

    for message in damaged:
        assert outcome(read_proposal, PROPOSALS, message) == outcome(read_whole_proposal, PROPOSALS, message)


@settings(max_examples=400)
@given(SOME_CHANGES)
def test_a_change_is_written_and_read_the_same_either_way(change):
    message, head = WRITER.message(change).value, ChangeHead(change.revision, change.aspect, False, False)

    assert message == WRITER.whole_value(change)
    assert read_change(CHANGES, message, head) == read_whole_change(CHANGES, message, head)


def test_the_usual_records_take_the_fast_paths():
    later = replace(
        USUAL, urn="urn:li:tag:b", payload=b"[]", system_metadata={"lastObserved": 1_760_000_000_001}
    )
    change = Change(USUAL.urn, "tag", "status", ChangeType.UPSERT, 1, "a", b"{}", USUAL.system_metadata)

    assert PROPOSALS.has_skeletons and CHANGES.has_skeletons
    assert cut(message_of(USUAL))[0] == cut(message_of(later))[0]
    assert compile_splicer(CHANGE_SCHEMA, FRAME)(change) == WRITER.whole_value(change)


@pytest.mark.parametrize("moved", ["entityUrn", "aspectName", "lastObserved", None])
def test_a_producers_own_schema_is_read_whatever_the_order_of_its_fields(moved):
    fields = expand_schema(PROPOSAL_SCHEMA)["fields"]
    metadata = fields[7]["type"][1]
    metadata["fields"] = [it for it in metadata["fields"] if not it["name"].startswith("aspect")]
    fields[3]["type"] = ["null", fields[3]["type"][1] | {"name": "Key"}]  # no record may be defined twice
    for each in (fields, metadata["fields"]):
        each.sort(key=lambda field: field["name"] == moved)
    codec = Codec({"type": "record", "name": "Reordered", "fields": fields})

    found = read_proposal(codec, message_of(USUAL, codec))

    assert codec.has_skeletons == (moved is None)
    assert (found.urn, found.aspect, found.payload) == (USUAL.urn, "status", b"{}")
    assert found.system_metadata["lastObserved"] == 1_760_000_000_000
