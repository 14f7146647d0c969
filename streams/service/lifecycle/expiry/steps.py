"""What the jobs of expiry share."""

from collections.abc import Callable, Iterator

from streams.service.backend import Backend
from streams.storage.ports.unit_of_work import UnitOfWork

ROWS_A_STEP = 1000


def until_done(backend: Backend, remove: Callable[[UnitOfWork, int], int]) -> Iterator[int]:
    """Calls `remove` with a limit, in one transaction after another, until it removes fewer rows."""
    removed = ROWS_A_STEP
    while removed == ROWS_A_STEP:
        yield (removed := backend.storage.run(lambda work: remove(work, ROWS_A_STEP)))


def days_ago(backend: Backend, days: float) -> int:
    """Gives the revision of that moment, by the database's clock."""
    return backend.storage.run(lambda work: work.clock()) - round(days * 86_400_000_000)
