"""Stores a journal entry in a database that lacks it, or takes back one that a restore has undone."""

import sys
from collections.abc import Callable, Iterable

from streams.kafka.messages.journal import Entry
from streams.model.pipeline.fetch import PartitionId
from streams.model.pipeline.journal import Consumed, EntityWrites, Redo, redo_writes
from streams.model.pipeline.records import Origin
from streams.model.pipeline.write_set import OverBudget
from streams.rules.lifecycle.undo import take_back
from streams.service.backend import Backend
from streams.service.write import outbox
from streams.service.write.saving import lock_state, save_state
from streams.storage.ports.pipeline import OutboxRow
from streams.storage.ports.unit_of_work import UnitOfWork

# Says whether a partition has records, from one offset up to another, that the lost entries consumed.
IsReadable = Callable[[PartitionId, int, int], bool]


def redo_entry(backend: Backend, work: UnitOfWork, time: int, redo: Redo) -> None:
    """Stores all but the offsets. No rule runs, so the result is the same under any release or model."""
    work.journal.backdate(time)
    if redo.dataflows:
        work.alation.redo(redo.dataflows)
    if redo.openlineage_states:
        work.openlineage.lock(redo.openlineage_states)
        work.openlineage.save(redo.openlineage_states)
    if redo.writes:
        _redo_writes(backend, work, redo.writes)
    work.hooks.save(redo.hooks)
    work.failures.remove(redo.cured_failures)
    work.failures.put(redo.failures)
    if redo.replayed_failures:
        work.failures.mark_replayed(redo.replayed_failures)
    work.receipts.add(redo.receipts)


def redo_offsets(work: UnitOfWork, consumed: Iterable[Consumed], is_readable: IsReadable) -> None:
    """Moves offsets as an entry did, unless that would pass over records which Kafka still has."""
    consumed = list(consumed)
    for group in {it.group for it in consumed}:
        stored = work.offsets.read(group)
        own = [it for it in consumed if it.group == group]
        behind = [it for it in own if is_readable(it.partition, stored.get(it.partition, 0), it.start)]
        moved = [it for it in own if it not in behind]
        work.offsets.start(group, {it.partition: 0 for it in behind})
        work.offsets.move(
            group, {it.partition: it.end for it in moved}, {it.partition: it.leader_epoch for it in moved}
        )
        # These records have had their outcomes, and will be read again.
        repeats = {it.partition: it.end for it in behind}
        repeats |= {it.partition: stored.get(it.partition, 0) for it in moved if it.is_rewind}
        if repeats:
            work.offsets.mark_repeats(repeats)


def send_again(work: UnitOfWork, entry: Entry) -> None:
    """Puts an entry's messages back in the outbox."""
    work.outbox.append(OutboxRow(entry.messages, entry.message_count, entry.size, entry.id, entry.time, None))


def undo_writes(backend: Backend, work: UnitOfWork, undone: EntityWrites) -> None:
    """Logs the stored state of all that an undone entry changed, so that the change log ends with it."""
    # A hard delete's entry is small, however large the values that come back.
    batches = [[urn for urn, it in undone.entities.items() if it.changed]]
    while batches and (urns := batches.pop()):
        max_bytes = backend.settings.batch_bytes if len(urns) > 1 else sys.maxsize
        state = lock_state(backend, work, urns, work.clock, max_bytes)
        try:
            take_back(state, undone, Origin())
        except OverBudget:
            batches += urns[len(urns) // 2 :], urns[: len(urns) // 2]
        else:
            outbox.enqueue(work, save_state(backend, work, state))


def _redo_writes(backend: Backend, work: UnitOfWork, logged: EntityWrites) -> None:
    writes, reader = work.entities.lock(logged.entities)
    if logged.seen_again:
        writes.aspects |= reader.locked_aspects(logged.seen_again)
    redo_writes(logged, writes)
    work.entities.save(writes, backend.settings.retained_versions)
    work.browse_paths.enqueue([writes.entities[urn].id for urn in writes.outdated_paths])
