"""What Kafka refuses waits in the outbox, holds nothing else up, and goes out once the cause is mended."""

import random
import threading
import time
from unittest import mock

import cramjam
import httpx
import msgspec
import pytest

from streams.errors import Unavailable
from streams.kafka.messages.changes import decode_change, peek
from streams.kafka.messages.journal import JournalDecoder, Sent
from streams.model.pipeline.records import Origin, propose
from streams.service.admin.setup import set_up
from streams.service.pipeline.status import pipeline_status
from streams.service.write import outbox, outbox_relay
from streams.service.write.proposals import write
from streams.storage.ports.pipeline import OutboxRow
from tests.support.kafka import read_topic
from tests.support.operations import named, publish, restarted
from tests.support.samples import dataset, unique
from tests.support.stack import Stack, drain, eventually, relay_all
from tests.support.topics import set_message_limit

LIMIT, WEEK_MS = 50_000, 7 * 86_400_000
LONG = random.Random(1).randbytes(LIMIT).hex()


def logged_names(backend, urn):
    """In the order of the log, with any repeats."""
    records = [it for it in read_topic(backend, backend.topics.changes) if it.key == urn.encode()]
    changes = [decode_change(backend.schemas, it) for it in records]
    return [msgspec.json.decode(it.json)["name"] for it in changes if it.aspect == "datasetProperties"]


def held_problems(backend):
    return [it for it in pipeline_status(backend).problems if "outbox" in it.cause]


def marked_as_sent(backend):
    state = backend.storage.run(lambda work: work.journal.state())
    items = map(JournalDecoder(state.store_id, 0, 0).add, read_topic(backend, backend.topics.journal))
    return {each for it in items if isinstance(it, Sent) for each in it.ids}


def test_a_refused_change_holds_only_its_entity_until_the_limit_is_raised(new_backend):
    backend, wide, other = new_backend(partitions=1), dataset("wide"), dataset("other")
    relay_all(backend)
    set_message_limit(backend, backend.topics.changes, LIMIT)
    write(backend, [named(wide, "1"), named(wide, LONG), named(other, "a"), named(wide, "2")], Origin())
    [(_, row)] = backend.storage.run(lambda work: work.outbox.oldest(1))
    relay_all(backend)
    # A writer pauses for an outbox over its limit, but not for held messages of that size.
    with restarted(backend, outbox_max_bytes=LIMIT) as writer:
        publish(writer, named(wide, "3"), named(other, "b"))
        drain(writer, "writer")
    outbox_relay.relay_once(backend, retry_held=True)

    assert (logged_names(backend, wide), logged_names(backend, other)) == (["1"], ["a", "b"])
    assert row.entry_id not in marked_as_sent(backend)
    [problem] = held_problems(backend)
    assert all(it in problem.cause for it in (wide, f"{backend.topics.changes} refuses", "too large"))
    assert "max.message.bytes to 5259264" in problem.cure
    with restarted(backend, outbox_max_bytes=100) as writer, pytest.raises(Unavailable, match="outbox"):
        outbox.wait_for_room(writer)

    stopping = threading.Event()
    relay = threading.Thread(target=outbox_relay.relay_until, args=(backend, stopping))
    relay.start()
    try:
        set_message_limit(backend, backend.topics.changes, 5259264)
        write(backend, [named(wide, "4")], Origin())
        eventually(lambda: backend.storage.run(lambda work: work.outbox.backlog()).first_id is None)
    finally:
        stopping.set()
        relay.join()
    assert logged_names(backend, wide) == ["1", LONG, "2", "3", "4"]
    assert row.entry_id in marked_as_sent(backend)
    assert held_problems(backend) == []


def test_a_topic_that_takes_nothing_holds_no_other(new_backend):
    backend, urn = new_backend(partitions=1), dataset("profiled")
    topic = backend.topics.timeseries
    backend.admin.result(backend.admin.client.delete_topics([topic])[topic])
    eventually(lambda: not backend.admin.find([topic]))
    for number in (1, 2):
        write(backend, [propose(urn, "datasetProfile", {"timestampMillis": number})], Origin())
        write(backend, [named(urn, str(number))], Origin())
        relay_all(backend)
    assert logged_names(backend, urn) == ["1", "2"]
    assert f"{topic} does not exist" in held_problems(backend)[0].cause

    set_up(backend, search=False)
    outbox_relay.relay_once(backend, retry_held=True)
    points = [decode_change(backend.schemas, it).json for it in read_topic(backend, topic)]
    assert [msgspec.json.decode(it)["timestampMillis"] for it in points] == [1, 2]
    assert held_problems(backend) == []


def test_an_asynchronous_write_that_kafka_refuses_is_told_why(new_backend, tmp_path):
    backend = new_backend()
    set_message_limit(backend, backend.topics.proposals, LIMIT)
    with Stack(backend, tmp_path) as stack:
        stack.start("api")

        def post(name):
            body = [{"urn": dataset("wide"), "datasetProperties": {"value": {"name": name}}}]
            return httpx.post(f"{stack.url}/openapi/v3/entity/dataset?async=true", json=body, timeout=120)

        refused = post(LONG)
        assert refused.status_code == 503
        assert refused.json()["message"].startswith("Kafka refuses a write")
        assert "as too large; raise the topic's max.message.bytes" in refused.json()["message"]
        assert post("short").is_success


def test_messages_are_stamped_by_the_databases_clock(backend):
    """The local clock cannot be set here, so the database's is."""
    urn = dataset(unique())
    publish(backend, propose(urn, "globalTags", {"tags": [{"tag": "urn:li:tag:a"}]}), named(urn, 7))
    relay_all(backend)
    shift_ms = 30 * 60_000
    shifted = mock.Mock(side_effect=lambda: time.time_ns() // 1000 + shift_ms * 1000)
    work = backend.storage.run(lambda work: work)
    with (
        mock.patch.object(type(work), "clock", shifted),
        mock.patch.object(type(work.journal), "current_clock", shifted),
    ):
        before = shifted() // 1000
        drain(backend, "writer", "events")

    topics = backend.topics
    for topic in (topics.changes, topics.events):
        records = [it for it in read_topic(backend, topic) if urn.encode() in it.key]
        revisions = [int(dict(it.headers)["streams-revision"]) for it in records]
        assert records
        assert [it.timestamp for it in records] == [it // 1000 for it in revisions]
    [failure] = [it for it in read_topic(backend, topics.failed_proposals) if it.key == urn.encode()]
    assert failure.timestamp >= before


def test_a_row_that_waited_past_retention_or_is_of_the_first_release_is_stamped_as_recent(backend):
    key, now = unique().encode(), time.time_ns() // 1_000_000
    headers = [("streams-revision", b"1"), ("streams-aspect", b"unknown")]
    first_release = [backend.topics.timeseries, key, b"value", headers]
    packed = msgspec.msgpack.encode([first_release, [*first_release, now - 100 * WEEK_MS]])
    row = OutboxRow(bytes(cramjam.lz4.compress_block(packed)), 2, len(packed))
    backend.storage.run(lambda work: work.outbox.append(row))
    relay_all(backend)
    records = [it for it in read_topic(backend, backend.topics.timeseries) if it.key == key]
    assert [(peek(it).revision, it.timestamp > now - 3_600_000) for it in records] == [(1, True)] * 2
