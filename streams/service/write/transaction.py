"""The one write transaction: claim, lock, decide, save. Kafka, HTTP and the commands all come through it."""

import sys
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from streams.cancellation import shield
from streams.rules.entity_state import EntityState, NeedsLocks
from streams.service.backend import Backend
from streams.service.journal.roll_forward import when_current
from streams.service.write import outbox, outbox_relay
from streams.service.write.outbox import Outgoing
from streams.service.write.saving import lock_state, save_state
from streams.storage.ports.unit_of_work import UnitOfWork

T = TypeVar("T")


class Write(Protocol[T]):
    """The steps in which kinds of write differ. When the transaction starts again, so do they."""

    # How many bytes of values it may read and write before `OverBudget` is raised.
    max_bytes: int = sys.maxsize

    def claim(self, work: UnitOfWork) -> Iterable[str]:
        """Takes what the write consumes, such as a fetch's offsets, and names the entities to lock."""

    def decide(self, work: UnitOfWork, state: EntityState) -> T:
        """Applies the rules to the state, in memory."""

    def save(self, work: UnitOfWork, decided: T, outgoing: Outgoing) -> None:
        """Stores what commits with the changes, such as failures and receipts, and adds it to `outgoing`."""
        return


def commit(backend: Backend, write: Write[T], dry_run: bool = False) -> T:
    """Runs a write in one transaction. A dry run does the same work and rolls it back."""
    outbox.prepare(backend)
    reached: set[str] = set()

    def attempt(work: UnitOfWork) -> T:
        urns = reached.union(write.claim(work))
        state = lock_state(backend, work, urns, work.journal.current_clock, write.max_bytes)
        decided = write.decide(work, state)
        outgoing = save_state(backend, work, state)
        write.save(work, decided, outgoing)
        outbox.enqueue(work, outgoing)
        if not dry_run:
            shield()
        return decided

    while True:
        try:
            decided = when_current(backend, lambda: backend.storage.run(attempt, discard=dry_run))
        except NeedsLocks as more:  # locks are taken in one order, so more of them need a new transaction
            reached |= more.urns
        else:
            outbox_relay.wake()
            return decided


@dataclass
class Edit(Write[T]):
    """A write that consumes nothing: a function of entities that are known beforehand."""

    urns: Collection[str]
    change: Callable[[UnitOfWork, EntityState], T]
    max_bytes: int = sys.maxsize

    def claim(self, work: UnitOfWork) -> Iterable[str]:
        return self.urns

    def decide(self, work: UnitOfWork, state: EntityState) -> T:
        return self.change(work, state)


def edit(backend: Backend, urns: Collection[str], change: Callable[[EntityState], T]) -> T:
    """Commits what `change` does with these entities locked. It may be called more than once."""
    return commit(backend, Edit(urns, lambda _, state: change(state)))
