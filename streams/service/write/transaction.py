"""The one write transaction: claim, lock, decide, save. Kafka, HTTP and the commands all come through it."""

import logging
import sys
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from streams.rules.derived.browse_paths import outdated_paths
from streams.rules.entity_state import EntityState, NeedsLocks, Policy
from streams.service.backend import Backend
from streams.service.write import outbox_relay
from streams.storage.ports.unit_of_work import Contended, UnitOfWork

T = TypeVar("T")
log = logging.getLogger(__name__)


class Write(Protocol[T]):
    """The steps in which kinds of write differ. When the transaction starts again, so do they."""

    # How many bytes of values it may read and write before `OverBudget` is raised.
    max_bytes: int = sys.maxsize

    def claim(self, work: UnitOfWork) -> Iterable[str]:
        """Takes what the write consumes, such as a fetch's offsets, and names the entities to lock."""

    def decide(self, work: UnitOfWork, state: EntityState) -> T:
        """Applies the rules to the state, in memory."""

    def save(self, work: UnitOfWork, decided: T) -> None:
        """Stores what commits with the changes, such as failures and receipts."""
        return


def commit(backend: Backend, write: Write[T], dry_run: bool = False) -> T:
    """Runs a write in one transaction. A dry run does the same work and rolls it back."""
    outbox_relay.prepare(backend)
    reached: set[str] = set()
    while True:
        try:
            with backend.storage.unit_of_work(discard=dry_run) as work:
                urns = write.claim(work)
                state = _lock(backend, work, reached.union(urns), write.max_bytes)
                decided = write.decide(work, state)
                _save(backend, work, state)
                write.save(work, decided)
        except NeedsLocks as more:  # locks are taken in one order, so more of them need a new transaction
            reached |= more.urns
        except Contended as contended:
            log.info("trying a transaction again: %s", contended)
        else:
            outbox_relay.wake()
            return decided


def _lock(backend: Backend, work: UnitOfWork, urns: set[str], max_bytes: int) -> EntityState:
    settings = backend.settings
    policy = Policy(
        settings.max_message_bytes, settings.manual_lineage == "keep", settings.pipeline_lineage == "merge"
    )
    writes, reader = work.entities.lock(urns)
    writes.bytes_left = max_bytes
    return EntityState(backend.model, policy, writes, reader, work.clock())


def _save(backend: Backend, work: UnitOfWork, state: EntityState) -> None:
    writes = state.writes
    work.entities.save(writes, backend.settings.retained_versions)
    work.browse_paths.enqueue([writes.entities[urn].id for urn in outdated_paths(writes)])
    outbox_relay.enqueue_changes(backend, work, writes.changes)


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
