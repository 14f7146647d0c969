"""A producer whose calls return only once Kafka has acknowledged every message."""

import time
from collections.abc import Iterable
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from streams.config import Settings
from streams.kafka.connection import Connection
from streams.kafka.messages.message import Message

_STALL_SECONDS = 8.0  # below the ten seconds that Java clients wait for a reply


class Publisher:
    """A thread-safe pool of producers. Each call borrows one, and so waits only for its own messages."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._idle: list[_PooledProducer] = []

    def publish(self, messages: Iterable[Message]) -> None:
        """Sends the messages in order. After `Unavailable`, each partition has some prefix of its own."""
        try:
            producer = self._idle.pop()
        except IndexError:
            producer = _PooledProducer(self._settings)
        try:
            producer.send(messages)
        except BaseException:
            producer.abandon()
            raise
        self._idle.append(producer)

    def close(self) -> None:
        self._idle.clear()


class _PooledProducer:
    def __init__(self, settings: Settings) -> None:
        self._connection = Connection(settings)
        self._faults: list[str] = []
        faults = self._faults

        def note_fault(error: KafkaError | None, message: Any) -> None:
            if error is not None:
                faults.append(f"{message.topic()}: {error.str()}")

        self._producer = Producer(
            self._connection.config()
            | {
                "partitioner": "murmur2_random",
                "topic.metadata.refresh.interval.ms": 1000,  # or new partitions are unseen for five minutes
                "enable.idempotence": True,
                # No message may expire or fail while a later one gets through.
                "enable.gapless.guarantee": True,
                "message.timeout.ms": 0,
                "message.max.bytes": settings.max_message_bytes,
                "queue.buffering.max.kbytes": max(32 * 1024, settings.max_message_bytes // 512),
                "compression.type": "lz4",
                "linger.ms": 100,  # `flush` does not wait for it
                "delivery.report.only.error": True,
                "on_delivery": note_fault,
            }
        )

    def send(self, messages: Iterable[Message]) -> None:
        produce: Any = self._producer.produce
        try:
            for message in messages:
                try:
                    produce(message.topic, message.value, message.key, headers=message.headers)
                except BufferError:
                    self._flush()
                    produce(message.topic, message.value, message.key, headers=message.headers)
            self._flush()
        except KafkaException as error:
            raise self._connection.unavailable(error.args[0].str()) from None

    def abandon(self) -> None:
        self._producer.purge()
        self._producer.poll(0)

    def _flush(self) -> None:
        waiting, progressed_at = len(self._producer), time.monotonic()
        while (left := self._producer.flush(0.5)) and not self._faults:
            if left < waiting:
                waiting, progressed_at = left, time.monotonic()
            elif time.monotonic() - progressed_at > _STALL_SECONDS:
                raise self._connection.unavailable(f"it took no message for {_STALL_SECONDS:.0f} s")
        if self._faults:
            raise self._connection.unavailable(self._faults[0])
