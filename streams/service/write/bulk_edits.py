"""Edits of many entities, a bounded transaction at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from streams.rules.entity_state import EntityState
from streams.service.write.transaction import Write
from streams.storage.ports.unit_of_work import UnitOfWork

T = TypeVar("T")

# Other writers wait for a batch's locks.
BATCH_ENTITIES = 250

BatchChange = Callable[[UnitOfWork, EntityState, Sequence[str]], None]


def batches(items: Sequence[T], size: int | None = None) -> Iterator[Sequence[T]]:
    size = size or BATCH_ENTITIES
    return (items[start : start + size] for start in range(0, len(items), size))


@dataclass
class NextBatch(Write[bool]):
    """A write that takes a batch of entities off a queue and changes them. It says if there were any."""

    take: Callable[[UnitOfWork], Sequence[str]]
    change: BatchChange

    def claim(self, work: UnitOfWork) -> Sequence[str]:
        self._urns = self.take(work)
        return self._urns

    def decide(self, work: UnitOfWork, state: EntityState) -> bool:
        if self._urns:
            self.change(work, state, self._urns)
        return bool(self._urns)
