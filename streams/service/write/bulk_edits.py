"""Edits of many entities, a bounded transaction at a time."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import orjson

from streams.model.pipeline.write_set import OverBudget
from streams.rules.entity_state import EntityState
from streams.service.backend import Backend
from streams.service.write.transaction import Write, commit
from streams.storage.ports.unit_of_work import UnitOfWork

T = TypeVar("T")
R = TypeVar("R")

# Other writers wait for a batch's locks.
BATCH_ENTITIES = 250
# How many things to change are listed at once. Finding a page can cost as much as finding them all.
PAGE = 10_000
_BYTES_A_COLUMN = 1000

BatchChange = Callable[[UnitOfWork, EntityState, Sequence[str]], None]


def batches(items: Sequence[T], size: int | None = None) -> Iterator[Sequence[T]]:
    size = size or BATCH_ENTITIES
    return (items[start : start + size] for start in range(0, len(items), size))


def commit_in_batches(
    backend: Backend, items: Sequence[T], edit_of: Callable[[Sequence[T]], Write[R]], dry_run: bool
) -> Iterator[R]:
    """Commits the edit of each batch of items. A batch that holds too many bytes is made smaller."""
    start, size = 0, BATCH_ENTITIES
    while batch := items[start : start + size]:
        edit = edit_of(batch)
        edit.max_bytes = backend.settings.batch_bytes if len(batch) > 1 else sys.maxsize
        try:
            result = commit(backend, edit, dry_run)
        except OverBudget:
            size = len(batch) // 2
        else:
            start, size = start + len(batch), min(size + size // 4 + 1, BATCH_ENTITIES)
            yield result


def pages_mentioning(backend: Backend, aspect: str, urn: str, after: str = "") -> Iterator[list[str]]:
    """Lists, in the order of their URNs, the entities whose aspect has this URN anywhere."""
    while True:
        with backend.storage.unit_of_work() as work:
            page = work.aspects.mentioning(aspect, orjson.dumps(urn), after, PAGE)
        yield page
        if len(page) < PAGE:
            return
        after = page[-1]


def reserve_columns(work: UnitOfWork, state: EntityState, urns: Sequence[str]) -> None:
    """Counts these entities' columns against the write's bytes, before a rule lists and locks them all."""
    if urns:
        state.writes.spend(work.entities.count_columns(urns) * _BYTES_A_COLUMN)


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
