"""Sends entities' documents to the search engine, for the search role, `reindex` and `verify` alike."""

import logging
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count

from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.text import printable
from streams.projections.search.documents import Refused, Source, build_document
from streams.retry import Stopping
from streams.search.engine import IndexMissing
from streams.search.index import bulk
from streams.search.index.bulk import Write
from streams.search.index.indexes import refresh
from streams.service.backend import Backend

log = logging.getLogger(__name__)

PAGE = 1_000
_SCANNED_AT_ONCE = 3_000
_SCANS_PER_CHECKPOINT = 10
_REQUESTS_IN_FLIGHT = 2


@dataclass
class Sent:
    # The indexes that the documents were meant for, and that no longer exist.
    missing: set[str] = field(default_factory=set)
    refused: list[Refused] = field(default_factory=list)


def document_or_refusal(model: Model, source: Source) -> Json | Refused:
    try:
        return build_document(model, source)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        # A custom schema has changed under a stored value. That must not stop every other entity.
        return Refused(source.urn, source.revision, f"a stored aspect does not fit its schema: {error!r}")


class Sender:
    """Sends bulk requests, building the next while the engine works. Leaving the block waits for all."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._threads = ThreadPoolExecutor(_REQUESTS_IN_FLIGHT)
        self._pending: deque[tuple[str, Future[bulk.Written]]] = deque()
        self.sent = Sent()

    def __enter__(self) -> "Sender":
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        with self._threads:
            if error_type is None:
                self.flush()

    def flush(self) -> None:
        """Waits for every answer, and records the refusals."""
        while self._pending:
            self._collect()
        record_refusals(self._backend, self.sent.refused)
        self.sent.refused = []

    def send(self, sources: Iterable[Source], indexes: Sequence[str]) -> dict[str, int]:
        """Builds and sends the documents, and returns the revision at which each entity was read."""
        revisions: dict[str, int] = {}
        writes = self._writes(sources, revisions)
        max_bytes = self._backend.settings.search_bulk_bytes
        for request in bulk.in_groups(writes, lambda write: len(write.lines), max_bytes, PAGE):
            for index in indexes:
                if len(self._pending) >= _REQUESTS_IN_FLIGHT:
                    self._collect()
                self._pending.append(
                    (index, self._threads.submit(bulk.send, self._backend.search, index, request))
                )
        return revisions

    def _writes(self, sources: Iterable[Source], revisions: dict[str, int]) -> Iterator[Write]:
        for source in sources:
            revisions[source.urn] = source.revision
            document = document_or_refusal(self._backend.model, source)
            if isinstance(document, Refused):
                self.sent.refused.append(document)
            else:
                yield bulk.encode(source.urn, source.revision, document)

    def _collect(self) -> None:
        index, answer = self._pending.popleft()
        try:
            self.sent.refused += answer.result().refused
        except IndexMissing:
            self.sent.missing.add(index)


def fill(backend: Backend, index: str, stopping: threading.Event | None = None) -> int:
    """Writes every entity's document from the index's checkpoint on, and returns how many.

    Tombstones are written too, to bar a late write.
    """
    written, ids = 0, range(backend.storage.run(lambda work: work.search_indexes.read_checkpoint(index)))
    near_the_end: int | None = backend.storage.run(
        lambda work: work.documents.id_from_the_end(_SCANNED_AT_ONCE)
    )
    with Sender(backend) as sender, ThreadPoolExecutor(1) as aside:
        for scans in count(1):
            if stopping and stopping.is_set():
                raise Stopping  # the build resumes at its checkpoint
            with backend.storage.snapshot() as work:
                if sender.sent.missing or not (ids := work.documents.next_ids(ids.stop, _SCANNED_AT_ONCE)):
                    break
                if written and near_the_end is not None and ids.stop > near_the_end:
                    # The engine writes out what it holds while we build the rest, and not while we wait.
                    # The refresh that counts comes later, so an error of this one is dropped.
                    aside.submit(refresh, backend.search, index)
                    near_the_end = None
                with closing(work.documents.of_ids(backend.model, ids)) as sources:
                    written += len(sender.send(sources, [index]))
            if scans % _SCANS_PER_CHECKPOINT == 0:
                sender.flush()
                with backend.storage.unit_of_work() as work:
                    work.search_indexes.save_checkpoint(index, ids.stop)
    if sender.sent.missing:
        raise IndexMissing
    return written


def written_pages(backend: Backend, like: str | None = None) -> Iterator[list[str]]:
    """Yields, in pages, the URN of every entity that exists or once did."""
    page = [""]
    while True:
        with backend.storage.snapshot() as work:
            page = list(work.entities.scan(page[-1], PAGE, like))
        if not page:
            return
        yield page


def record_refusals(backend: Backend, refusals: Sequence[Refused]) -> None:
    storable = [refusal._replace(reason=printable(refusal.reason)) for refusal in refusals]
    for refusal in storable:
        log.error("%s cannot be indexed: %s", refusal.urn, refusal.reason)
    if storable:
        backend.storage.run(lambda work: work.search_indexes.record_refusals(storable))
