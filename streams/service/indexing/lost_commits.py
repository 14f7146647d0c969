"""Repairs the search documents of commits that the database lost before they reached the journal.

A document is read from the store, so it can be ahead of Kafka, and no later change need replace it.
"""

import logging
import threading
from contextlib import suppress
from functools import partial

from streams.retry import until_available
from streams.search.engine import IndexMissing
from streams.search.index import contents, indexes
from streams.search.query.clauses import EVERYTHING
from streams.service.backend import Backend
from streams.service.indexing.search_index import is_outdated, serving_index
from streams.service.indexing.verify_documents import verify_documents
from streams.service.pipeline.progress import WaitTimedOut
from streams.storage.ports.unit_of_work import UnitOfWork

log = logging.getLogger(__name__)

_POLL_SECONDS = 1


def repair_until(backend: Backend, stopping: threading.Event) -> None:
    """Checks the index once after each roll-forward, until told to stop."""
    while not stopping.wait(_POLL_SECONDS):
        with suppress(IndexMissing, WaitTimedOut):  # the next round tries again
            until_available(partial(repair_once, backend), "the search index's check is waiting", stopping)


def repair_once(backend: Backend) -> None:
    before = backend.storage.run(lambda work: work.journal.state())
    if not before.is_current or before.search_term == before.term:
        return
    if is_outdated(backend):  # a repair would start its rebuild, which then waits for our own listing
        return
    if index := serving_index(backend):
        indexes.refresh(backend.search, index)
        for page in contents.pages(backend.search, index, EVERYTHING):
            _repair(backend, {it.urn: it.version for it in page if it.urn and it.version < before.term})

    def note(work: UnitOfWork) -> None:
        state = work.journal.state(lock=True)
        state.search_term = before.term
        work.journal.save(state)

    backend.storage.run(note)


def _repair(backend: Backend, versions: dict[str, int]) -> None:
    """Compares those documents with the store that were not written at their entity's revision."""
    stored = backend.storage.run(lambda work: work.entities.read(versions, aspects=()))
    if urns := [
        urn for urn, version in versions.items() if urn not in stored or stored[urn].revision != version
    ]:
        for drift in verify_documents(backend, repair=True, urns=urns):
            log.warning("the document of %s differed from the store: %s", drift.urn, drift.detail)
