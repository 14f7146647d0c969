"""Rolls the database forward from the journal, after any restart, failover or restore.

Writes and token checks wait for it. Any process may do it, in steps that each commit with their position, so
another can go on where one has died.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from typing import TypeVar

from streams.kafka.messages.journal import Entry, Item, JournalDecoder, Sent, TermStart, journal_messages
from streams.kafka.reader import Reader
from streams.model.pipeline.fetch import PartitionId
from streams.model.pipeline.journal import Undo, standing
from streams.service.backend import Backend
from streams.service.journal import gaps, redo, state_topic
from streams.service.journal.topics import adopt_state_topic, journal_topics
from streams.service.write import outbox
from streams.storage.ports.journal import JournalState, NotCurrent
from streams.storage.ports.unit_of_work import UnitOfWork

T = TypeVar("T")
log = logging.getLogger(__name__)

# After a plain restart there is nothing to redo, and waiting beats an error.
_PATIENCE_SECONDS = 5
_PAUSE_SECONDS = 0.2
_STEP_BYTES = 8 * 1024 * 1024
_STEP_ITEMS = 400

_one_thread = threading.Lock()


def when_current(backend: Backend, work: Callable[[], T]) -> T:
    """Does the work, and again after a roll-forward if it raises `NotCurrent`."""
    try:
        return work()
    except NotCurrent:
        ensure_current(backend)
        return work()


def ensure_current(backend: Backend, patience: float = _PATIENCE_SECONDS) -> None:
    """Rolls forward if need be. Raises `NotCurrent` after some seconds, and keeps what was done by then."""
    deadline = time.monotonic() + patience
    while not (state := backend.storage.run(lambda work: work.journal.state())).is_current:
        if _one_thread.acquire(blocking=False):
            try:
                with suppress(NotCurrent):  # another process is ahead, or the time is up
                    _RollForward(backend, state).run(deadline)
                    return
            finally:
                _one_thread.release()
        if time.monotonic() > deadline:
            raise NotCurrent
        time.sleep(_PAUSE_SECONDS)


def roll_forward(backend: Backend) -> None:
    """Rolls forward if need be, however long that takes."""
    ensure_current(backend, math.inf)


class _RollForward:
    def __init__(self, backend: Backend, state: JournalState) -> None:
        self._backend, self._state = backend, state
        self._journal, self._state_topic = journal_topics(backend)
        self._partition = (self._journal.name, 0)
        self._kept = state_topic.read_state(backend, state.store_id)
        self._earliest: dict[PartitionId, int] = {}

    def run(self, deadline: float) -> None:
        with closing(Reader(self._backend.settings)) as reader:
            self._find_start(reader)
            self._read_to_end(reader, deadline)
            # A relay of the lost database may still be sending. Starting a term voids what it sends later.
            while self._state.term != self._state.next_term:
                self._start_term()
                self._read_to_end(reader, deadline)
        self._finish()

    def _step(self, change: Callable[[UnitOfWork, JournalState], None]) -> None:
        """Commits a change with the state that it leaves, unless another process has taken a step."""

        def take(work: UnitOfWork) -> JournalState:
            if (state := work.journal.state(lock=True)) != self._state:
                raise NotCurrent
            change(work, state)
            work.journal.save(state)
            return state

        self._state = self._backend.storage.run(take)

    def _find_start(self, reader: Reader) -> None:
        position, gap = gaps.find_start(self._backend, reader, self._state, self._journal)

        def start(_: UnitOfWork, state: JournalState) -> None:
            state.topic_id, state.position = self._journal.id, position
            if gap:
                _note_gap(state, gap)

        self._step(start)

    def _start_term(self) -> None:
        def choose(work: UnitOfWork, state: JournalState) -> None:
            # It is stored first, so that every process starts the same one.
            if state.next_term is None or state.next_term < state.term:
                state.next_term = max(work.clock(), state.term + 1)

        self._step(choose)
        topic, store_id, term = self._journal.name, self._state.store_id, self._state.next_term or 0
        state_topic.publish_term(self._backend, store_id, term)
        self._backend.publisher.publish(journal_messages(topic, store_id, term, [TermStart()]))

    def _read_to_end(self, reader: Reader, deadline: float) -> None:
        start, end = self._state.position, self._backend.admin.end_offsets([self._partition])[self._partition]
        decoder = JournalDecoder(self._state.store_id, start, self._state.term)
        for items in _steps(decoder, reader, self._partition, start, end):
            if decoder.has_void_commits and self._state.gap != gaps.TWO_DATABASES:
                self._step(lambda _, state: _note_gap(state, gaps.TWO_DATABASES))
            self._store(items, decoder)
            if start < decoder.position < end and time.monotonic() > deadline:
                raise NotCurrent

    def _store(self, items: Sequence[tuple[int, Item]], decoder: JournalDecoder) -> None:
        sent = {each for _, it in items if isinstance(it, Sent) for each in it.ids}
        entries = {it.id: (term, it) for term, it in reversed(items) if isinstance(it, Entry)}

        def store(work: UnitOfWork, state: JournalState) -> None:
            missing = work.journal.unknown([(it.id, it.time) for _, it in entries.values()])
            for term, it in items:
                if isinstance(it, Entry) and it.id in missing:
                    missing.remove(it.id)
                    self._store_entry(work, state, it, term, it.id in sent)
            work.outbox.remove_entries(sent)
            state.position, state.term = decoder.position, decoder.term

        outbox.prepare(self._backend)
        self._step(store)

    def _store_entry(
        self, work: UnitOfWork, state: JournalState, entry: Entry, term: int, is_sent: bool
    ) -> None:
        state.is_restored = True
        work.journal.note_entry(entry.id, entry.time)
        logged = outbox.unpack_redo(entry.redo)
        work.large_values.put(logged.large_values)  # Kafka refers to them even if the entry is undone
        own = [] if state.until is None else [Undo(state.until, 2**63, state.skips_proposals)]
        undos = [] if logged.is_final else standing([*own, *self._kept.undos])
        undo = next((it for it in undos if it.covers(entry.time, term)), None)
        if undo is None or undo.skips_proposals:
            redo.redo_offsets(work, logged.consumed, self._is_readable)
        if undo is None:
            redo.redo_entry(self._backend, work, entry.time, logged)
            if entry.message_count and not is_sent:
                redo.send_again(work, entry)
        elif undo in own and logged.writes:  # an earlier undo has entries of its own for this
            redo.undo_writes(self._backend, work, logged.writes)

    def _is_readable(self, partition: PartitionId, start: int, end: int) -> bool:
        if start >= end or not self._state.is_incomplete:
            return False  # the group started at `end`
        if partition not in self._earliest:
            topic = self._backend.admin.find([partition.topic]).get(partition.topic)
            exists = topic and topic.id == partition.topic_id
            found = self._backend.admin.earliest_offsets([partition.in_kafka] if exists else [])
            self._earliest[partition] = found.get(partition.in_kafka, 2**63)
        return self._earliest[partition] < end

    def _finish(self) -> None:
        backend, before = self._backend, self._state
        if before.until is not None:
            undo = Undo(before.until, before.term, before.skips_proposals)
            state_topic.publish_undo(backend, before.store_id, undo)
        inputs = backend.topics.proposals, backend.topics.snapshots
        ends = backend.admin.ends_by_id(backend.admin.find(inputs).values()) if before.is_restored else None

        def finish(work: UnitOfWork, state: JournalState) -> None:
            is_from_before_the_topic = state.is_incomplete and state.state_topic_id is None
            state_topic.restore_state(work, self._kept, trusts_unpublished=not is_from_before_the_topic)
            adopt_state_topic(work, state, self._state_topic.id)
            if ends:
                work.offsets.begin_merge(backend.group("writer"), ends)
            state.is_current, state.next_term, state.until = True, None, None
            state.is_restored = state.is_incomplete = state.skips_proposals = False

        self._step(finish)
        if before.is_restored:
            log.warning("the database lacked commits, and has been rolled forward from the journal")


def _note_gap(state: JournalState, gap: str) -> None:
    log.error("%s", gap)
    state.gap, state.is_restored, state.is_incomplete = gap, True, True


def _steps(
    decoder: JournalDecoder, reader: Reader, partition: tuple[str, int], start: int, end: int
) -> Iterator[list[tuple[int, Item]]]:
    """Yields the items with their terms, a transaction's worth at a time."""
    items, size = [], 0
    for record in reader.records(partition, start, end, _STEP_BYTES):
        if record.offset != start:  # retention has overtaken us, and the next try says so
            raise NotCurrent
        start, size = start + 1, size + len(record.value or b"")
        if item := decoder.add(record):
            items.append((decoder.term, item))
        if size > _STEP_BYTES or len(items) >= _STEP_ITEMS or start == end:
            yield items
            items, size = [], 0
