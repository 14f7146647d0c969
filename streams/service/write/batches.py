"""Edits of many entities, a bounded transaction at a time, and dry runs of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from streams.rules.entity_state import EntityState
from streams.service.backend import Backend
from streams.service.pipeline import relay
from streams.service.write.transaction import edit_in
from streams.storage.postgres.database import Tx

T = TypeVar("T")

# Other writers wait for a batch's locks.
BATCH_ENTITIES = 250


def batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + BATCH_ENTITIES] for start in range(0, len(items), BATCH_ENTITIES))


def edit_batch(
    backend: Backend, urns: Iterable[str], work: Callable[[Tx, EntityState], T], dry_run: bool = False
) -> T:
    """Like `write.edit`. A dry run does the same work and rolls it back, so it reports the same."""
    locked = list(urns)

    def attempt(tx: Tx) -> T:
        with tx.transaction(force_rollback=dry_run):
            return edit_in(backend, tx, locked, lambda state: work(tx, state))

    relay.prepare(backend)
    result = backend.db.run(attempt)
    relay.wake()
    return result
