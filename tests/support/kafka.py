"""Reading topics as any other consumer would."""

import time
from types import SimpleNamespace

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition

from streams.kafka.connection import Connection
from streams.kafka.messages.changes import decode_change
from streams.kafka.messages.proposals import origin_headers
from streams.service.write.submit import proposal_message


def read_topic(backend, topic, starts=None):
    """Every committed record, in each partition's order. `starts` maps (topic, partition) to an offset."""
    ends = backend.admin.end_offsets(backend.admin.describe([topic])[topic].partitions())
    starts = {partition: (starts or {}).get(partition, 0) for partition in ends}
    return read_ranges(backend, {it: (starts[it], end) for it, end in ends.items() if end > starts[it]})


def read_ranges(backend, ranges):
    """The records from each (topic, partition)'s start up to its end."""
    if not ranges:
        return []
    options = {"group.id": "tests", "enable.auto.commit": False, "enable.partition.eof": True}
    options |= {"auto.offset.reset": "earliest", "fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10}
    consumer = Consumer(Connection(backend.settings).config() | options)
    consumer.assign([TopicPartition(*partition, start) for partition, (start, _) in ranges.items()])
    records, unfinished, deadline = [], set(ranges), time.monotonic() + 120
    while unfinished:
        assert time.monotonic() < deadline, f"did not reach the end of {unfinished}"
        for message in consumer.consume(5000, 0.01):
            partition = message.topic(), message.partition()
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
                unfinished.discard(partition)
            elif message.offset() < ranges[partition][1]:
                records.append(_record(message))
    consumer.close()
    return records


def read_changes(backend, urn=None, topic=None):
    """The change log, of one entity or of all, in the order of revisions."""
    records = read_topic(backend, topic or backend.topics.changes)
    changes = [decode_change(backend.schemas, it) for it in records if urn is None or it.key == urn.encode()]
    return sorted(changes, key=lambda change: change.revision)


def _record(message):
    return SimpleNamespace(
        topic=message.topic(),
        partition=message.partition(),
        offset=message.offset(),
        timestamp=message.timestamp()[1],
        key=message.key(),
        value=message.value(),
        headers=message.headers() or (),
        leader_epoch=message.leader_epoch(),
    )


def submit(backend, proposals, origin):
    """Publishes the proposals. If one cannot be sent, raises `Refusal` and sends none."""
    headers = origin_headers(origin)
    backend.publisher.publish([proposal_message(backend, proposal, headers) for proposal in proposals])


def transactional_producer(backend):
    producer = Producer(Connection(backend.settings).config() | {"transactional.id": backend.group("load")})
    producer.init_transactions(60)
    return producer
