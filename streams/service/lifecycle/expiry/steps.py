"""What the jobs of expiry share."""

from collections.abc import Callable, Iterator

from streams.service.backend import Backend
from streams.service.pipeline.roles import ROLES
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


def oldest_readable(backend: Backend, days: float = 0) -> int:
    """Gives a revision at least `days` old, and older than all that a role, rewind or restore could read."""
    # The outbox is read before Kafka, so a change on its way from one to the other is seen.
    waiting = backend.storage.run(lambda work: work.outbox.backlog()).oldest_seconds / 86_400
    horizon = days_ago(backend, days + waiting)
    # That topic is kept far longer, and a point's change brings nothing back: its readers ask the store.
    names = {it for role in ROLES.values() for it in role.topics(backend)} - {backend.topics.timeseries}
    topics = backend.admin.describe(names).values()
    oldest = backend.admin.oldest_timestamp(it for topic in topics for it in topic.partitions())
    return horizon if oldest is None else min(horizon, oldest * 1000)
