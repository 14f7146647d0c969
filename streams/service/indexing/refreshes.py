"""Makes what a search worker has written searchable: promptly, but seldom while there is a backlog.

Each refresh makes a segment that the engine must merge, and that every later write must look into.
"""

import threading
import time
from collections import Counter

from streams.retry import until_available
from streams.search.index import indexes
from streams.service.backend import Backend
from streams.service.pipeline.progress import partition_lags
from streams.service.pipeline.roles import ROLES

_BACKLOG_PAUSE_SECONDS = 5
# More than the batches that a writer and a search worker hold while they keep up.
_BACKLOG_BATCHES = 8
# So few documents are cheaper to refresh than to ask Kafka about.
_FEW_DOCUMENTS = 100

# How many documents this process has ever written, by alias. Only the search role's thread adds to it.
_written: Counter[str] = Counter()


def note_written(backend: Backend, documents: int) -> None:
    _written[backend.search.alias] += documents


def refresh_until(backend: Backend, stopping: threading.Event) -> None:
    """Refreshes the index after each write, until told to stop."""
    interval, alias = backend.settings.search_refresh_ms / 1000, backend.search.alias
    refreshed, refreshed_at = -1, time.monotonic()  # the worker before this one may have left some

    def refresh_if_due() -> None:
        nonlocal refreshed, refreshed_at
        written, is_late = _written[alias], time.monotonic() - refreshed_at > _BACKLOG_PAUSE_SECONDS
        if written - refreshed <= _FEW_DOCUMENTS or is_late or not has_backlog(backend):
            indexes.refresh(backend.search, alias)
            refreshed, refreshed_at = written, time.monotonic()

    # All workers keep to the wall clock, so that the engine makes one segment of all their writes.
    while not stopping.wait(interval - time.time() % interval):
        if _written[alias] != refreshed:
            until_available(refresh_if_due, "a refresh of the search index is waiting", stopping)


def has_backlog(backend: Backend) -> bool:
    """Says whether more than a few batches have yet to reach the index."""
    lag = sum(it.lag for role in ("writer", "search") for it in partition_lags(backend, ROLES[role]))
    return lag > _BACKLOG_BATCHES * backend.settings.batch_records
