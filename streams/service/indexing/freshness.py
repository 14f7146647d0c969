"""Brings the indexes up to date for a few entities, without waiting for the rest of a backlog in search."""

import time
from collections.abc import Sequence

from streams.errors import Unavailable
from streams.service.backend import Backend
from streams.service.indexing.search_index import refresh
from streams.service.indexing.search_role import index_entities
from streams.service.indexing.verify_edges import is_current

_POLL_SECONDS = 0.05


def make_searchable(backend: Backend, urns: Sequence[str]) -> None:
    """Indexes the entities now. That is safe beside the search role: no older document wins."""
    index_entities(backend, urns)
    refresh(backend)


def wait_for_indexes(backend: Backend, urns: Sequence[str]) -> None:
    """Indexes the documents, and waits for the graph role, whose history needs changes in order."""
    timeout = backend.settings.api_index_wait_seconds
    deadline = time.monotonic() + timeout
    make_searchable(backend, urns)
    while not is_current(backend, urns):
        if time.monotonic() > deadline:
            raise Unavailable("the graph role", f"the change is stored, but was not indexed in {timeout:g} s")
        time.sleep(_POLL_SECONDS)
