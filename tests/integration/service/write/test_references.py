"""Proposals and changes that are too large for Kafka go by reference."""

import pytest

from streams.kafka.messages.references import REFERENCE_TYPE
from streams.model.pipeline.records import ChangeType, Origin, Proposal, propose
from streams.rules.aspects.rule_table import RULES
from streams.service.indexing.verify import verify
from streams.service.lifecycle.expiry.large_values import expire_large_values
from streams.service.pipeline.failures import Selection, list_failures
from streams.service.pipeline.replay import replay
from streams.service.write.proposals import write
from tests.support.aspects import column, schema
from tests.support.events import read_events
from tests.support.files import ingest, upsert, write_lines
from tests.support.kafka import read_changes, read_topic
from tests.support.lineage import UP, degrees, moment, tables
from tests.support.operations import ends_of, expire, named, names_of, publish, restarted
from tests.support.restores import back_up, restored
from tests.support.samples import upstreams
from tests.support.search import found
from tests.support.stack import drain, namespace, relay_all

MESSAGE = 64 * 1024
PADDING = "x" * MESSAGE


@pytest.fixture(scope="module")
def backend(services):
    with namespace(services, max_message_bytes=MESSAGE, retained_versions=0) as backend:
        yield backend


def wide(*names):
    return schema(*map(column, names), hash=PADDING)


def long_lineage(source):
    lineage = upstreams(source)
    entry = {"upstreamType": "NONE", "downstreamType": "FIELD", "transformOperation": PADDING}
    return lineage | {"fineGrainedLineages": [entry]}


def column_events(backend, urn):
    events = [it.payload for it in read_events(backend, urn)]
    return [
        (it["operation"], it["parameters"]["fieldPath"])
        for it in events
        if it.get("category") == "TECHNICAL_SCHEMA"
    ]


def failures_of(backend, urn):
    return list_failures(backend, Selection(urn=urn)).results


def test_the_followers_see_each_change_though_no_history_is_kept(backend):
    urn, first, second = tables("abc")
    write(backend, [propose(urn, "schemaMetadata", wide("zebra"))], Origin())
    write(backend, [propose(urn, "upstreamLineage", long_lineage(first))], Origin())
    then = moment(backend)
    for names in (("zebra", "okapi"), ("okapi",)):
        write(backend, [propose(urn, "schemaMetadata", wide(*names))], Origin())
    write(backend, [propose(urn, "upstreamLineage", long_lineage(second))], Origin())
    drain(backend)

    assert column_events(backend, urn) == [("ADD", "zebra"), ("ADD", "okapi"), ("REMOVE", "zebra")]
    assert (degrees(backend, urn, UP, as_of=then), degrees(backend, urn, UP)) == ({first: 1}, {second: 1})
    assert found(backend, "okapi") == [urn]
    assert list(verify(backend, urns=[urn])) == []
    records = [it for it in read_topic(backend, backend.topics.changes) if it.key == urn.encode()]
    assert sum("streams-value-omitted" in dict(it.headers) for it in records) == 5
    assert [it.json for it in read_changes(backend, urn) if it.aspect == "schemaMetadata"] == [None] * 3


def test_a_large_proposal_keeps_its_place_among_small_ones(backend, tmp_path):
    [urn] = tables("a")
    values = [schema(column("a")), wide("b"), wide("c"), schema(column("d"))]
    file = write_lines(tmp_path / "wide.jsonl", *(upsert(urn, "schemaMetadata", it) for it in values))
    assert ingest(backend, file).applied == 4
    assert [name for operation, name in column_events(backend, urn) if operation == "ADD"] == list("abcd")


def test_a_large_patch_that_fails_is_kept_whole_and_can_be_replayed(backend):
    [urn] = tables("a")
    patch = [{"op": "add", "path": "/name", "value": PADDING}]
    publish(backend, propose(urn, "datasetProperties", patch, ChangeType.PATCH))
    with restarted(backend, max_aspect_bytes=MESSAGE) as strict:
        drain(strict, "writer")
    [failure] = failures_of(backend, urn)
    assert f"the limit is {MESSAGE}" in failure.reason

    replay(backend, Selection([failure.id]))
    drain(backend, "writer")
    assert names_of(backend, [urn]) == {urn: PADDING}


@pytest.mark.parametrize(
    ("payload", "reason"), [(b"0" * 64, "does not have the value"), (b"\0", "not a SHA")]
)
def test_a_reference_to_nothing_fails_alone(backend, payload, reason):
    [urn] = tables("a")
    dangling = Proposal("dataset", urn, ChangeType.UPSERT, "status", payload, REFERENCE_TYPE)
    publish(backend, dangling, named(urn, "after"))
    drain(backend, "writer")
    assert [reason in it.reason for it in failures_of(backend, urn)] == [True]
    assert names_of(backend, [urn]) == {urn: "after"}


def test_references_resolve_after_a_restore(new_backend, tmp_path):
    backend, (stored, queued) = new_backend(max_message_bytes=MESSAGE, retained_versions=0), tables("ab")
    drain(backend)
    file = back_up(backend, tmp_path / "backup")
    for name in "ab":
        write(backend, [propose(stored, "schemaMetadata", wide(name))], Origin())
    relay_all(backend)
    publish(backend, named(queued, PADDING))  # no relay runs after it

    with restored(backend, file) as backend:
        drain(backend, "writer")
        assert names_of(backend, [queued]) == {queued: PADDING}
        assert sorted(column_events(backend, stored)) == [("ADD", "a"), ("ADD", "b"), ("REMOVE", "a")]


def test_a_value_expires_only_after_kafka_has_dropped_the_records_of_its_time(new_backend):
    backend, [urn] = new_backend(max_message_bytes=MESSAGE, bookkeeping_days=1e-8), tables("a")
    write(backend, [named(urn, PADDING)], Origin())
    assert sum(expire_large_values(backend)) == 0
    relay_all(backend)
    assert sum(expire_large_values(backend)) == 0

    expire(backend, ends_of(backend, backend.topics.changes))
    with restarted(backend, bookkeeping_days=1) as patient:
        assert sum(expire_large_values(patient)) == 0
    assert sum(expire_large_values(backend)) == 1


def test_a_large_proposal_that_met_a_bug_can_be_replayed_after_kafka_has_dropped_it(new_backend, monkeypatch):
    backend, [urn] = new_backend(max_message_bytes=MESSAGE, bookkeeping_days=1e-8), tables("a")
    drain(backend, "writer")
    publish(backend, named(urn, PADDING))
    with monkeypatch.context() as release:
        release.setitem(RULES, "datasetProperties", lambda draft: draft.value["no such field"])
        drain(backend, "writer")
    relay_all(backend)
    for topic in (backend.topics.proposals, backend.topics.changes):
        expire(backend, ends_of(backend, topic))
    assert sum(expire_large_values(backend)) == 0

    assert replay(backend, Selection()).replayed == 1
    drain(backend, "writer")
    assert names_of(backend, [urn]) == {urn: PADDING}
