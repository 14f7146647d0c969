"""The outbox relay: messages commit with their changes, and then go to Kafka in order, at least once."""

import threading
import time
from collections.abc import Sequence
from functools import partial

import cramjam
import msgspec

from streams.errors import Unavailable
from streams.kafka.messages.changes import ChangeWriter, change_writer
from streams.kafka.messages.message import Message
from streams.model.pipeline.records import Change
from streams.retry import until_available
from streams.service.backend import Backend
from streams.storage.ports.unit_of_work import UnitOfWork

_POLL_SECONDS = 0.1
_SEND_BYTES = 8 * 1024 * 1024

_unpack = msgspec.msgpack.Decoder(list[Message]).decode
_written = threading.Event()


def prepare(backend: Backend) -> None:
    """Learns the schema ids, so that no write waits for a registry while it holds locks."""
    _change_writers(backend)


def wait_for_room(backend: Backend) -> None:
    """Raises `Unavailable` while the outbox is over its limit, which slows the writer to Kafka's rate."""
    prepare(backend)
    backlog = backend.storage.run(lambda work: work.outbox.backlog())
    if backlog.size > backend.settings.outbox_max_bytes:
        raise Unavailable("the outbox", f"{backlog.messages} messages are waiting for Kafka")


def enqueue_changes(backend: Backend, work: UnitOfWork, changes: Sequence[Change]) -> None:
    aspects, (versioned, timeseries) = backend.model.aspects, _change_writers(backend)
    writers = [timeseries if aspects[it.aspect].is_timeseries else versioned for it in changes]
    enqueue(work, list(map(ChangeWriter.message, writers, changes)))


def enqueue(work: UnitOfWork, messages: Sequence[Message]) -> None:
    if messages:
        packed = msgspec.msgpack.encode(messages)
        work.outbox.append(bytes(cramjam.lz4.compress_block(packed)), len(messages), len(packed))


def wake() -> None:
    """Tells this process's relay, if it has one, that there is something to send."""
    _written.set()


def relay_once(backend: Backend) -> int | None:
    """Sends the oldest rows and returns how many there were, or None if another worker is doing so."""
    with backend.storage.unit_of_work() as work:
        if not work.outbox.try_relay_lock():
            return None
        rows = work.outbox.oldest(_SEND_BYTES)
        if rows:
            backend.publisher.publish(
                it for _, row in rows for it in _unpack(cramjam.lz4.decompress_block(row))
            )
            work.outbox.remove([row_id for row_id, _ in rows])
        return len(rows)


def relay_until(backend: Backend, stopping: threading.Event) -> None:
    """Relays until told to stop. Every writer does, so what HTTP and dead writers left goes out too."""
    retried = partial(until_available, waiting="the outbox is waiting", stopping=stopping)
    checked_at = time.monotonic()
    while not stopping.is_set():
        _written.clear()
        sent = retried(lambda: relay_once(backend))
        if sent is None and time.monotonic() - checked_at > backend.settings.group_timeout_seconds:
            retried(lambda: _check_on_lock_holder(backend))
            checked_at = time.monotonic()
        if not sent:
            _written.wait(_POLL_SECONDS)


def _check_on_lock_holder(backend: Backend) -> None:
    if (
        backend.storage.run(lambda work: work.outbox.backlog()).oldest_seconds
        > backend.settings.group_timeout_seconds
    ):
        backend.storage.end_frozen_sessions()


def _change_writers(backend: Backend) -> list[ChangeWriter]:
    topics, limit = backend.topics, backend.settings.max_message_bytes
    return [change_writer(backend.schemas, topic, limit) for topic in (topics.changes, topics.timeseries)]
