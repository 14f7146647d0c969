"""Removes what is left of erased entities, once nothing could bring one back without it.

A tombstone makes followers and rules pass over older records, and hides the edges that name its entity.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from streams.service.backend import Backend
from streams.service.lifecycle.expiry import steps
from streams.service.pipeline.roles import ROLES
from streams.service.write import bulk_edits
from streams.storage.ports.retention import Tombstone
from streams.storage.ports.unit_of_work import UnitOfWork


def expire_tombstones(backend: Backend) -> Iterator[int]:
    horizon, after = _horizon(backend), 0
    while True:
        with backend.storage.snapshot() as work:
            page = work.tombstones.before(horizon, after, bulk_edits.PAGE)
            unneeded = work.tombstones.unneeded(page)
        if not page:
            return
        yield 0
        for batch in bulk_edits.batches(unneeded):
            _remove_documents(backend, batch)  # first, since nothing names them afterwards
            yield backend.storage.run(partial(_remove, batch))
        after = page[-1].id


def _horizon(backend: Backend) -> int:
    """Gives a revision older than every record that a follower, a rewind or a restore could still read."""
    # The outbox is read before Kafka, so a change on its way from one to the other is seen.
    waiting = backend.storage.run(lambda work: work.outbox.backlog()).oldest_seconds / 86_400
    horizon = steps.days_ago(backend, backend.settings.bookkeeping_days + waiting)
    # That topic is kept far longer, and a point's change brings nothing back: its readers ask the store.
    names = {it for role in ROLES.values() for it in role.topics(backend)} - {backend.topics.timeseries}
    topics = backend.admin.describe(names).values()
    oldest = backend.admin.oldest_timestamp(it for topic in topics for it in topic.partitions())
    return horizon if oldest is None else min(horizon, oldest * 1000)


def _remove_documents(backend: Backend, tombstones: Sequence[Tombstone]) -> None:
    # The engine's client is slow to import, and writers never need it.
    from streams.search.index.bulk import delete_up_to
    from streams.service.indexing.search_index import live_indexes

    for index in live_indexes(backend):
        delete_up_to(backend.search, index.name, {it.urn: it.revision for it in tombstones})


def _remove(tombstones: Sequence[Tombstone], work: UnitOfWork) -> int:
    return work.tombstones.remove(tombstones)
