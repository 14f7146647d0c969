"""Removes what is left of erased entities, once nothing could bring one back without it.

A tombstone makes followers and rules pass over older records, and hides the edges that name its entity.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from streams.service.backend import Backend
from streams.service.lifecycle.expiry import steps
from streams.service.write import bulk_edits
from streams.storage.ports.retention import Tombstone
from streams.storage.ports.unit_of_work import UnitOfWork


def expire_tombstones(backend: Backend) -> Iterator[int]:
    horizon, after = steps.oldest_readable(backend, backend.settings.bookkeeping_days), 0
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


def _remove_documents(backend: Backend, tombstones: Sequence[Tombstone]) -> None:
    # The engine's client is slow to import, and writers never need it.
    from streams.search.index.bulk import delete_up_to
    from streams.service.indexing.search_index import live_indexes

    for index in live_indexes(backend):
        delete_up_to(backend.search, index.name, {it.urn: it.revision for it in tombstones})


def _remove(tombstones: Sequence[Tombstone], work: UnitOfWork) -> int:
    return work.tombstones.remove(tombstones)
