"""Records that pass a topic's limit only because they are compressed."""

from base64 import b64decode
from contextlib import closing

from confluent_kafka import Producer

from streams.kafka.messages.failures import BY_REFERENCE_HEADER
from streams.kafka.messages.proposals import origin_headers, proposal_record
from streams.kafka.reader import Reader
from streams.model.pipeline.records import Origin, propose
from streams.service.pipeline.failures import Selection, find_failure, list_failures
from streams.service.pipeline.replay import replay
from streams.service.write.submit import receipt_of
from tests.support.kafka import read_topic
from tests.support.memory import growing_at_most
from tests.support.stack import drain

URN = "urn:li:tag:giant"
KEPT = 64 * 1024


def produce(backend, topic, values, key=None):
    """Sends the values in one zstd batch."""
    room = {"message.max.bytes": 10**9, "batch.size": 10**9, "linger.ms": 60_000}
    producer = Producer(
        {"bootstrap.servers": backend.settings.kafka_bootstrap, "compression.type": "zstd"} | room
    )
    faults, headers = [], origin_headers(Origin(submission="giant"))
    for value in values:
        producer.produce(topic, value, key, 0, headers=headers, on_delivery=lambda it, _: faults.append(it))
    producer.flush()
    assert not any(faults)


def tag(backend, name):
    proposal = propose(URN, "tagProperties", {"name": name})
    return backend.schemas.encoder(backend.topics.proposals)(proposal_record(proposal))


def test_a_giant_record_fails_alone_unread_and_its_first_bytes_are_kept(new_stack):
    stack = new_stack(["writer"], partitions=1, max_aspect_bytes=2**20, max_message_bytes=2**20)
    backend, giant = stack.backend, tag(stack.backend, "x" * 120_000_000)

    with growing_at_most(stack.running("writer")[0], 80):
        produce(backend, backend.topics.proposals, [tag(backend, "before"), giant, tag(backend, "after")])
        stack.wait()

    receipt, (row,) = receipt_of(backend, "giant"), list_failures(backend, Selection()).results
    assert (receipt.applied, receipt.failed) == (2, 1)
    assert (row.cause, row.offset) == ("over-limit", 1)
    assert "the limit is 2,097,152" in row.reason
    shown = find_failure(backend, row.id)
    assert (b64decode(shown["bytes"]), shown["is_cut"]) == (giant[:KEPT], True)
    (message,) = read_topic(backend, backend.topics.failed_proposals)
    assert BY_REFERENCE_HEADER in dict(message.headers)
    (skipped,) = replay(backend, Selection(), force=True).skipped
    assert "only its first" in skipped.reason
    # A rewind reads with another client.
    with closing(Reader(backend.settings)) as reader:
        assert [it.offset for it in reader.records((backend.topics.proposals, 0), 0, 3, 10**9)] == [0, 1, 2]


def test_an_openlineage_event_that_is_too_long_or_has_too_many_values_fails(new_backend):
    backend = new_backend(partitions=1, max_aspect_bytes=2**21, max_message_bytes=2**21)
    produce(backend, backend.topics.openlineage, [b" " * 5_000_000, b"[" + b"{}," * 1_100_000 + b"{}]"])

    drain(backend, "openlineage")

    long, dense = list_failures(backend, Selection(), newest_first=False).results
    assert "too many bytes" in long.reason
    assert "too many values" in dense.reason


def test_a_large_snapshot_is_kept_whole_with_only_the_first_of_its_failures(new_backend):
    backend = new_backend(partitions=1)
    aspect = ("com.linkedin.pegasus2avro.tag.TagProperties", {"name": "x" * KEPT})
    snapshot = (
        "com.linkedin.pegasus2avro.metadata.snapshot.TagSnapshot",
        {"urn": "no", "aspects": [aspect] * 3},
    )
    value = backend.schemas.encoder(backend.topics.snapshots)({"proposedSnapshot": snapshot})
    produce(backend, backend.topics.snapshots, [value])

    drain(backend, "writer")

    rows = list_failures(backend, Selection(), newest_first=False).results
    assert [b64decode(find_failure(backend, it.id)["bytes"]) for it in rows] == [value, *[value[:KEPT]] * 2]
    assert replay(backend, Selection()).replayed == 3
