"""Every record has one outcome, and a bad one harms no neighbour."""

import json
from dataclasses import replace

import pytest

from streams.errors import PositionLost, Refusal, Unavailable
from streams.kafka.messages.failures import BY_REFERENCE_HEADER, ID_HEADER
from streams.kafka.messages.message import Message
from streams.model.limits import MAX_COLUMN_URN_BYTES, MAX_NESTING_DEPTH
from streams.model.pipeline.records import ChangeType, Origin, Proposal, propose
from streams.model.urns.urn import column_urn
from streams.service.backend import Backend
from streams.service.read.entities import existing_urns, get_entities, get_versions
from streams.service.write import writer_role
from streams.service.write.outbox import unpack_messages
from streams.service.write.proposals import write
from streams.service.write.submit import proposal_message, receipt_of
from tests.support.kafka import read_changes, read_topic, submit
from tests.support.samples import dataset, schema, unique
from tests.support.stack import drain, next_fetch, relay_all


def status(urn):
    return propose(urn, "status", {"removed": False})


def raw(urn, aspect, payload):
    return Proposal("dataset", urn, ChangeType.UPSERT, aspect, payload)


def run(backend, proposals):
    """The receipt, and the failures in the order sent."""
    submission = unique()
    submit(backend, proposals, Origin(submission=submission))
    drain(backend, "writer")
    return receipt_of(backend, submission), failures(backend, "submission = %s", submission)


def failures(backend, condition, value):
    with backend.storage.database.transaction() as tx:
        query = f"select id, cause, reason, source_offset, value from failure where {condition} order by id"
        return tx.execute(query, [value]).fetchall()


def test_an_illegal_urn_between_two_good_proposals_is_failed_with_a_reason(backend):
    good = [dataset(unique()), dataset(unique())]

    receipt, failed = run(backend, [status(good[0]), status("urn:li:dataset:(hive,a)"), status(good[1])])

    assert (receipt.applied, receipt.failed) == (2, 1)
    assert existing_urns(backend, good) == set(good)
    assert "its key has 2 parts" in failed[0][2]


def test_each_failure_of_a_batch_has_its_own_cause_offset_and_bytes(backend):
    urn = dataset(unique())
    bad = [propose(urn, "nonesuch", {}), propose(urn, "status", {"removed": "no"})]
    good = [status(dataset(unique())) for _ in range(98)]

    receipt, (first, second) = run(backend, [*good[:50], *bad, *good[50:]])

    assert (receipt.applied, receipt.failed) == (98, 2)
    assert (first[1], second[1]) == ("unknown-aspect", "invalid-aspect")
    assert second[3] == first[3] + 1
    assert [first[4], second[4]] == [proposal_message(backend, it, []).value for it in bad]


def test_undecodable_records_are_set_aside_with_their_bytes(backend):
    key, before, after = b"\xff\x00" + unique().encode(), dataset(unique()), dataset(unique())
    first, last = (proposal_message(backend, status(urn), []).value for urn in (before, after))
    poison = [
        b'{"entityType": "dataset"}',
        None,
        first[:-20],
        b"\0\0\0\0\x07abc",
        b"",
        first[:5] + b"\xff" * 40,
    ]
    backend.publisher.publish(
        Message(backend.topics.proposals, key, value) for value in [first, *poison, last]
    )

    drain(backend, "writer")

    failed = failures(backend, '"key" = %s', key)
    assert existing_urns(backend, [before, after]) == {before, after}
    assert [(cause, value) for _, cause, _, _, value in failed] == [
        ("undecodable", value) for value in poison
    ]
    published = {
        int(dict(it.headers)[ID_HEADER]) for it in read_topic(backend, backend.topics.failed_proposals)
    }
    assert {row[0] for row in failed} <= published


def test_a_registry_outage_fails_no_record(backend, dead_port):
    urn = dataset(unique())
    submit(backend, [status(urn)], Origin())
    cut_off = Backend(backend.settings.model_copy(update={"registry_url": f"http://127.0.0.1:{dead_port}"}))

    with pytest.raises(Unavailable, match="schema registry"):
        writer_role.handle(cut_off, next_fetch(backend, "writer"))
    drain(backend, "writer")

    assert existing_urns(backend, [urn]) == {urn}


def test_awkward_text_round_trips_or_fails_alone(backend):
    parent = dataset(unique())
    long_column, too_long = (
        column_urn(parent, "é" * 1000),
        column_urn(parent, unique() * MAX_COLUMN_URN_BYTES),
    )
    deep = b'{"extra":' + b"[" * 200 + b"]" * 200 + b"}"
    proposals = [
        status(long_column),
        status(too_long),
        status(dataset("nul\0")),
        raw(parent, "datasetProperties", rb'{"description": "\ud800"}'),
        raw(parent, "datasetProperties", deep),
        raw(parent, "datasetProperties", b"[" * 100_000),
        propose(parent, "status", {}, system_metadata={"runId": "\0"}),
        propose(parent, "sta\0tus", {}),
        status(parent),
    ]

    receipt, failed = run(backend, proposals)

    assert (receipt.applied, receipt.failed) == (2, 7)
    assert existing_urns(backend, [long_column, parent]) == {long_column, parent}
    reasons = "\n".join(row[2] for row in failed)
    assert f"the limit is {MAX_COLUMN_URN_BYTES}" in reasons
    assert reasons.count(f"the limit is {MAX_NESTING_DEPTH} levels") == 2


def test_a_change_too_large_for_both_values_is_sent_without_the_old_one_and_growth_past_the_cap_fails(
    backend,
):
    urn, big = dataset(unique()), 3_000_000
    values = [schema("id") | {"hash": letter * big} for letter in "ab"]
    grow = [{"op": "add", "path": "/cluster", "value": "c" * (backend.settings.max_aspect_bytes - big)}]

    receipt, failed = run(
        backend,
        [
            *(propose(urn, "schemaMetadata", it) for it in values),
            propose(urn, "schemaMetadata", grow, ChangeType.PATCH),
        ],
    )

    assert (receipt.applied, receipt.failed) == (2, 1)
    assert failed[0][1] == "over-limit"
    assert f"the limit is {backend.settings.max_aspect_bytes}" in failed[0][2]
    second = [it for it in read_changes(backend, urn) if it.aspect == "schemaMetadata"][1]
    assert (json.loads(second.json), second.previous_json, second.previous_omitted) == (values[1], None, True)


def test_a_failure_too_large_for_a_message_is_published_by_reference(backend):
    key, value = unique().encode(), b"x" * (backend.settings.max_message_bytes - 200)
    backend.publisher.publish([Message(backend.topics.proposals, key, value)])

    drain(backend, "writer")

    ((failure_id, *_, kept),) = failures(backend, '"key" = %s', key)
    published = [dict(it.headers) for it in read_topic(backend, backend.topics.failed_proposals)]
    assert kept == value
    assert [int(it[ID_HEADER]) for it in published if BY_REFERENCE_HEADER in it] == [failure_id]


def test_a_fetch_that_is_handled_twice_takes_effect_once(backend):
    urn = dataset(unique())
    submit(backend, [propose(urn, "datasetProperties", {"name": name}) for name in "ab"], Origin())
    fetch = next_fetch(backend, "writer")

    writer_role.handle(backend, fetch)
    writer_role.handle(backend, fetch)

    assert len(get_versions(backend, urn)["datasetProperties"]) == 2


def test_a_fetch_that_begins_past_the_stored_offset_is_not_applied(backend):
    urn = dataset(unique())
    submit(backend, [propose(urn, "datasetProperties", {"name": name}) for name in "ab"], Origin())
    fetch = next_fetch(backend, "writer")
    (span,) = fetch.spans

    with pytest.raises(PositionLost):
        writer_role.handle(
            backend, replace(fetch, spans=[replace(span, start=span.start + 1, records=span.records[1:])])
        )

    assert get_entities(backend, [urn]) == {}
    drain(backend, "writer")


def test_a_writer_pauses_while_the_outbox_is_over_its_limit(new_backend):
    backend = new_backend(outbox_max_bytes=100)  # the built-in entities are waiting in it
    submit(backend, [status(dataset("a"))], Origin())

    with pytest.raises(Unavailable, match="waiting for Kafka"):
        writer_role.handle(backend, next_fetch(backend, "writer"))
    drain(backend, "writer")

    assert existing_urns(backend, [dataset("a")])


def test_small_proposals_for_large_aspects_are_committed_in_parts(new_backend):
    backend = new_backend(batch_bytes=100_000, max_aspect_bytes=100_000, partitions=1)
    urns = [dataset(f"t{number}") for number in range(12)]
    write(
        backend, [propose(urn, "datasetProperties", {"description": "x" * 40_000}) for urn in urns], Origin()
    )
    patches = [
        propose(urn, "datasetProperties", [{"op": "add", "path": "/name", "value": name}], ChangeType.PATCH)
        for name in "abc"
        for urn in urns
    ]
    with pytest.raises(Refusal, match="send fewer at once"):
        write(backend, patches, Origin())
    relay_all(backend)
    submit(backend, patches, Origin(submission="patches"))

    writer_role.handle(backend, next_fetch(backend, "writer"))

    rows = backend.storage.run(lambda work: work.outbox.oldest(10**9))
    assert max(sum(len(it.value) for it in unpack_messages(row.messages)) for _, row in rows) < 3 * 100_000
    assert receipt_of(backend, "patches").applied == len(patches)
    assert next_fetch(backend, "writer").spans == []
    versions = get_versions(backend, urns[-1])["datasetProperties"]
    assert [it.value().get("name") for it in versions] == [None, "a", "b", "c"]
