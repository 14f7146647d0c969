"""The outbox: messages are committed with their changes, and then sent to Kafka in order, at least once."""

import logging
import threading
import time
from collections.abc import Sequence

import cramjam
import msgspec

from streams import metrics
from streams.errors import Unavailable
from streams.kafka.messages.changes import ChangeWriter, change_writer
from streams.kafka.messages.message import Message
from streams.model.pipeline.records import Change
from streams.service.backend import Backend
from streams.storage.postgres.database import Tx
from streams.storage.postgres.pipeline import outbox

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_SEND_BYTES = 8 * 1024 * 1024

_unpack = msgspec.msgpack.Decoder(list[Message]).decode
_written = threading.Event()


def prepare(backend: Backend) -> None:
    """Learns the schema ids, so that no write waits for a registry while it holds locks."""
    _change_writers(backend)


def wait_for_room(backend: Backend) -> None:
    """Raises `Unavailable` while the outbox is over its limit, which slows the writer to Kafka's pace."""
    prepare(backend)
    backlog = backend.db.run(outbox.backlog)
    if backlog.size > backend.settings.outbox_max_bytes:
        raise Unavailable("the outbox", f"{backlog.messages} messages are waiting for Kafka")


def enqueue_changes(backend: Backend, tx: Tx, changes: Sequence[Change]) -> None:
    aspects, (versioned, timeseries) = backend.model.aspects, _change_writers(backend)
    writers = [timeseries if aspects[it.aspect].is_timeseries else versioned for it in changes]
    enqueue(tx, list(map(ChangeWriter.message, writers, changes)))


def enqueue(tx: Tx, messages: Sequence[Message]) -> None:
    if messages:
        packed = msgspec.msgpack.encode(messages)
        outbox.append(tx, bytes(cramjam.lz4.compress_block(packed)), len(messages), len(packed))


def wake() -> None:
    """Tells this process's relay, if it has one, that there is something to send."""
    _written.set()


def relay_once(backend: Backend) -> int | None:
    """Sends the oldest rows and returns how many there were, or None if another worker is doing so."""
    with backend.db.transaction() as tx:
        if not outbox.try_relay_lock(tx):
            return None
        rows = outbox.oldest(tx, _SEND_BYTES)
        if rows:
            backend.publisher.publish(
                it for _, row in rows for it in _unpack(cramjam.lz4.decompress_block(row))
            )
            outbox.remove(tx, [row_id for row_id, _ in rows])
        return len(rows)


def relay_until(backend: Backend, stopping: threading.Event) -> None:
    """Every writer runs this, so the rows of HTTP writes and of dead writers go out too."""
    checked_at = time.monotonic()
    while not stopping.is_set():
        _written.clear()
        try:
            sent = relay_once(backend)
            if sent is None and time.monotonic() - checked_at > backend.settings.group_timeout_seconds:
                _check_on_lock_holder(backend)
                checked_at = time.monotonic()
        except Unavailable as outage:
            log.warning("the outbox is waiting: %s", outage)
            metrics.OUTAGES.labels(outage.service).inc()
            stopping.wait(1)
        else:
            if not sent:
                _written.wait(_POLL_SECONDS)


def _check_on_lock_holder(backend: Backend) -> None:
    if backend.db.run(outbox.backlog).oldest_seconds > backend.settings.group_timeout_seconds:
        backend.db.end_frozen_sessions()


def _change_writers(backend: Backend) -> list[ChangeWriter]:
    topics, limit = backend.topics, backend.settings.max_message_bytes
    return [change_writer(backend.schemas, topic, limit) for topic in (topics.changes, topics.timeseries)]
