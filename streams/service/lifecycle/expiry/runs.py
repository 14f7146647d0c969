"""Keeps the list of each run's entities as short as a whole rollback allows."""

from collections.abc import Iterator
from functools import partial

from streams.service.backend import Backend
from streams.service.lifecycle.expiry import steps
from streams.storage.ports.unit_of_work import UnitOfWork


def compact_runs(backend: Backend) -> Iterator[int]:
    before = steps.days_ago(backend, backend.settings.bookkeeping_days)
    while (removed := backend.storage.run(partial(_compact, before))) is not None:
        yield removed


def _compact(before: int, work: UnitOfWork) -> int | None:
    return work.runs.compact(before, steps.ROWS_A_STEP)
