"""Rebuilds both indexes from the store, while they serve."""

from contextlib import suppress
from typing import NamedTuple

from streams.errors import StreamsError
from streams.service.backend import Backend
from streams.service.indexing.search_index import drop_abandoned, rebuild_index
from streams.service.indexing.verify_edges import verify_edges


class Reindexed(NamedTuple):
    documents: int
    edges_repaired: int


def reindex(backend: Backend) -> Reindexed:
    """Builds a new search index beside the old, and repairs the edges. Stopping at any point is safe."""
    try:
        documents = rebuild_index(backend)
    except BaseException:
        with suppress(StreamsError):  # the next build or start does it otherwise
            drop_abandoned(backend)
        raise
    return Reindexed(documents, sum(it.repaired for it in verify_edges(backend, repair=True)))
