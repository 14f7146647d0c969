"""Keeps one complete index serving: builds a new one beside it, switches, and clears up after a crash."""

import logging

from streams.search import indexes, ledger
from streams.search.engine import IndexMissing
from streams.search.ledger import LiveIndex
from streams.service.backend import Backend
from streams.service.documents import fill

log = logging.getLogger(__name__)


def serving_index(backend: Backend) -> str | None:
    """None unless searches read an index that is complete and that writes reach."""
    held = indexes.existing(backend.search)
    serving = (it for it in _usable(live_indexes(backend), held) if backend.search.alias in held[it])
    return next(serving, None)


def ensure_index(backend: Backend, wait: bool = True) -> str | None:
    """The serving index, built first if there is none. None if another process is at that, without `wait`."""
    if serving := serving_index(backend):
        return serving
    with ledger.build_lock(backend.settings, wait) as held:
        if not held:
            return None
        if _tidy(backend) is None:
            log.info("there is no search index: building one from the store")
            _build(backend)
        return serving_index(backend)


def rebuild_index(backend: Backend) -> int:
    """Returns the number of documents. A build that is under way is waited for first."""
    with ledger.build_lock(backend.settings, wait=True):
        _tidy(backend)
        return _build(backend)


def drop_abandoned(backend: Backend) -> None:
    """Stops writes to an index whose build was killed."""
    if len(live_indexes(backend)) > 1:
        with ledger.build_lock(backend.settings, wait=False) as held:
            if held:
                _tidy(backend)


def live_indexes(backend: Backend) -> list[LiveIndex]:
    return backend.db.run(lambda tx: ledger.live_indexes(tx, backend.search.alias))


def _build(backend: Backend) -> int:
    index = indexes.create(backend.search, backend.model)
    # Listed before the scan begins: whatever changes behind the scan, the search role writes here too.
    backend.db.run(lambda tx: ledger.add_index(tx, backend.search.alias, index))
    count = fill(backend, index)
    indexes.finish(backend.search, index)
    if not backend.db.run(lambda tx: ledger.mark_complete(tx, index)):
        raise IndexMissing
    _tidy(backend)
    return count


def _tidy(backend: Backend) -> str | None:
    """Under the lock: serves the newest complete index and drops the rest. Safe to stop at any step."""
    live, held = live_indexes(backend), indexes.existing(backend.search)
    newest = max(_usable(live, held), default=None)
    if newest:
        indexes.serve(backend.search, newest)
    backend.db.run(lambda tx: ledger.remove_indexes(tx, [it.name for it in live if it.name != newest]))
    # With nothing to replace it yet, as after a restore of the database, an old index goes on answering.
    spared = [newest] if newest else [name for name in held if backend.search.alias in held[name]]
    indexes.drop(backend.search, held.keys() - spared)
    return newest


def _usable(live: list[LiveIndex], held: dict[str, set[str]]) -> list[str]:
    return [it.name for it in live if it.complete and indexes.write_alias(it.name) in held.get(it.name, ())]
