"""The two ends of a write's transaction: locking its entities, and saving what the rules made of them."""

import sys
from collections.abc import Callable, Iterable

from streams.config import Settings
from streams.model.pipeline.journal import entity_writes
from streams.rules.derived.browse_paths import outdated_paths
from streams.rules.entity_state import EntityState, Policy
from streams.service.backend import Backend
from streams.service.write.failures import keep_side_effects
from streams.service.write.outbox import Outgoing, change_messages
from streams.storage.ports.unit_of_work import UnitOfWork


def policy_of(settings: Settings) -> Policy:
    return Policy(
        settings.max_message_bytes,
        settings.manual_lineage == "keep",
        settings.pipeline_lineage == "merge",
        settings.max_aspect_bytes,
        settings.manual_edits == "keep",
    )


def lock_state(
    backend: Backend,
    work: UnitOfWork,
    urns: Iterable[str],
    clock: Callable[[], int],
    max_bytes: int = sys.maxsize,
) -> EntityState:
    """Locks entities, and only then reads the clock, so that the times of their changes are in order."""
    writes, reader = work.entities.lock(urns)
    writes.bytes_left = max_bytes
    return EntityState(backend.model, policy_of(backend.settings), writes, reader, clock())


def save_state(backend: Backend, work: UnitOfWork, state: EntityState) -> Outgoing:
    """Saves the entities, and gives what is to go into the outbox for them."""
    writes, outdated = state.writes, outdated_paths(state.writes)
    work.entities.save(writes, backend.settings.retained_versions)
    work.browse_paths.enqueue([writes.entities[urn].id for urn in outdated])
    outgoing = Outgoing(state.clock)
    outgoing.messages = change_messages(backend, writes.changes, outgoing.redo.large_values)
    outgoing.redo.writes = entity_writes(writes, outdated)
    work.hooks.save(writes.hooks)
    outgoing.redo.hooks = writes.hooks
    if writes.refused:
        keep_side_effects(backend, work, writes.refused, outgoing)
    return outgoing
