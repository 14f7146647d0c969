"""Keeps the database's position in the journal recent, so that a backup's roll-forward starts near it."""

import logging
import threading
from collections.abc import Iterator
from functools import partial
from weakref import WeakKeyDictionary

from streams.retry import until_available
from streams.service.backend import Backend
from streams.service.journal import gaps, state_topic
from streams.service.journal.roll_forward import ensure_current
from streams.service.journal.topics import adopt_state_topic, journal_topics
from streams.storage.ports.unit_of_work import UnitOfWork

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1
# The relay repeats an entry only until its row is removed, or if it was frozen while it sent it.
_KNOWN_MICROS = 7 * 24 * 3600 * 10**6
_IDS_A_STEP = 1000

_terms: WeakKeyDictionary[Backend, tuple[tuple[str, int], int]] = WeakKeyDictionary()


def keep_until(backend: Backend, stopping: threading.Event) -> None:
    """Notes the position, and publishes what the state topic lacks, until told to stop."""
    while not stopping.wait(_PAUSE_SECONDS):
        until_available(partial(keep_once, backend), "the journal is waiting", stopping)


def keep_once(backend: Backend) -> None:
    ensure_current(backend)
    before = backend.storage.run(lambda work: work.journal.state())
    journal, kept = journal_topics(backend)
    ends = backend.admin.end_offsets([*journal.partitions(), *kept.partitions()])
    end, term = ends[journal.name, 0], _latest_term(backend, before.store_id, (kept.id, ends[kept.name, 0]))

    def note(work: UnitOfWork) -> None:
        # Within one term, an entry is in the database before it is in the journal.
        if (state := work.journal.state(lock=True)).is_current and state == before:
            state.topic_id, state.position = journal.id, end
            if term > state.term:  # or all that this database writes from now on would be void
                log.error("%s", gaps.COPY_ROLLED_FORWARD)
                state.term, state.gap = term, gaps.COPY_ROLLED_FORWARD
            adopt_state_topic(work, state, kept.id)
            work.journal.save(state)

    if term > before.term or (before.topic_id, before.position, before.state_topic_id) != (
        journal.id,
        end,
        kept.id,
    ):
        backend.storage.run(note)
    state_topic.publish_changes(backend)


def _latest_term(backend: Backend, store_id: int, end: tuple[str, int]) -> int:
    """Reads the state topic for it, unless that still has the same id and end."""
    if (known := _terms.get(backend)) is None or known[0] != end:
        known = _terms[backend] = end, state_topic.read_state(backend, store_id).term
    return known[1]


def expire_entry_ids(backend: Backend) -> Iterator[int]:
    """Forgets the ids of old entries, a transaction at a time."""
    before = backend.storage.run(lambda work: work.clock()) - _KNOWN_MICROS
    while removed := backend.storage.run(lambda work: work.journal.expire(before, _IDS_A_STEP)):
        yield removed
