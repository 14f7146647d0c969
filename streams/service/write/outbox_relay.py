"""The outbox relay: messages commit with their changes, and then go to Kafka in order, at least once."""

import threading
import time
from collections.abc import Sequence
from functools import partial

from streams.kafka.messages.journal import Entry, Sent, journal_messages
from streams.retry import until_available
from streams.service.backend import Backend
from streams.service.write.outbox import unpack_messages
from streams.storage.ports.journal import NotCurrent
from streams.storage.ports.pipeline import OutboxRow
from streams.storage.ports.unit_of_work import UnitOfWork

_POLL_SECONDS = 0.1
_SEND_BYTES = 8 * 1024 * 1024

_written = threading.Event()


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
            _send(backend, work, [row for _, row in rows])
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


def _send(backend: Backend, work: UnitOfWork, rows: Sequence[OutboxRow]) -> None:
    """Publishes the rows' entries, then their messages, and then a mark that those need not be sent again."""
    if not (state := work.journal.state()).is_current:
        raise NotCurrent
    in_journal = partial(journal_messages, backend.topics.journal, state.store_id, state.term)
    backend.publisher.publish(
        in_journal(
            Entry(it.entry_id, it.time, it.redo, it.messages, it.message_count, it.size)
            for it in rows
            if it.entry_id and it.redo
        )
    )
    # The database still answers, so no other has taken its place without these entries.
    work.journal.current_clock()
    backend.publisher.publish(it for row in rows for it in unpack_messages(row.messages))
    if sent := [it.entry_id for it in rows if it.entry_id and it.message_count]:
        backend.publisher.publish(in_journal([Sent(sent)]))


def _check_on_lock_holder(backend: Backend) -> None:
    if (
        backend.storage.run(lambda work: work.outbox.backlog()).oldest_seconds
        > backend.settings.group_timeout_seconds
    ):
        backend.storage.end_frozen_sessions()
