"""The outbox relay: messages commit with their changes, and then go to Kafka in order, at least once."""

import threading
import time
from collections.abc import Callable, Iterable
from functools import partial

from streams.kafka.messages.journal import Entry, Item, Sent, journal_messages
from streams.retry import until_available
from streams.service.backend import Backend
from streams.service.write import outbox_holds
from streams.service.write.outbox import unpack_messages
from streams.storage.ports.journal import NotCurrent
from streams.storage.ports.pipeline import OutboxRow
from streams.storage.ports.unit_of_work import UnitOfWork

_POLL_SECONDS = 0.1
# A round costs three requests to Kafka however little it sends, so other processes' rows are left to gather.
_ROUND_SECONDS = 0.05
_RETRY_HELD_SECONDS = 2
_SEND_BYTES = 8 * 1024 * 1024

_written = threading.Event()


def wake() -> None:
    """Tells this process's relay, if it has one, that there is something to send."""
    _written.set()


def relay_once(backend: Backend, retry_held: bool = False) -> int | None:
    """Sends the oldest rows and returns how many there were, or None if another worker is doing so."""
    with backend.storage.unit_of_work() as work:
        if not work.outbox.try_relay_lock():
            return None
        if retry_held:
            outbox_holds.retry_held(backend, work)
        if rows := dict(work.outbox.oldest(_SEND_BYTES)):
            _send(backend, work, rows)
        return len(rows)


def relay_until(
    backend: Backend, stopping: threading.Event, stands_by: Callable[[], bool] = lambda: False
) -> None:
    """Relays what any process has written, until told to stop or to stand by."""
    retried = partial(until_available, waiting="the outbox is waiting", stopping=stopping)
    checked_at = retried_at = time.monotonic()
    while not stopping.is_set() and not stands_by():
        _written.clear()
        began = time.monotonic()
        is_due = began - retried_at > _RETRY_HELD_SECONDS
        sent = retried(partial(relay_once, backend, is_due))
        if is_due and sent is not None:
            retried_at = time.monotonic()
        if sent is None and time.monotonic() - checked_at > backend.settings.group_timeout_seconds:
            retried(lambda: _check_on_lock_holder(backend))
            checked_at = time.monotonic()
        if not sent:
            _written.wait(_POLL_SECONDS)
        else:
            _written.wait(began + _ROUND_SECONDS - time.monotonic())


def publish_entries(backend: Backend, work: UnitOfWork, rows: Iterable[OutboxRow]) -> int:
    """Publishes the rows' journal entries, and returns the database's clock after that, in ms."""
    entries = (
        Entry(it.entry_id, it.time, it.redo, it.messages, it.message_count, it.size)
        for it in rows
        if it.entry_id and it.redo
    )
    _publish_to_journal(backend, work, entries)
    # The database still answers, so no other has taken its place without these entries.
    return work.journal.current_clock() // 1000


def _send(backend: Backend, work: UnitOfWork, rows: dict[int, OutboxRow]) -> None:
    """Publishes the rows' entries, then their messages, and then a mark for the rows that went out whole."""
    now_ms = publish_entries(backend, work, rows.values())
    messages = {row_id: unpack_messages(row.messages) for row_id, row in rows.items()}
    whole = outbox_holds.publish_rows(backend, work, messages, now_ms)
    # A row that was held has no entry left to publish, and may have no message left either.
    sent = [
        it.entry_id
        for it in map(rows.__getitem__, whole)
        if it.entry_id and (it.message_count or not it.redo)
    ]
    if sent:
        _publish_to_journal(backend, work, [Sent(sent)])
    work.outbox.remove(whole)


def _publish_to_journal(backend: Backend, work: UnitOfWork, items: Iterable[Item]) -> None:
    if not (state := work.journal.state()).is_current:
        raise NotCurrent
    messages = journal_messages(backend.topics.journal, state.store_id, state.term, items)
    backend.publisher.publish(messages, work.clock() // 1000)


def _check_on_lock_holder(backend: Backend) -> None:
    if (
        backend.storage.run(lambda work: work.outbox.backlog()).oldest_seconds
        > backend.settings.group_timeout_seconds
    ):
        backend.storage.end_frozen_sessions()
