"""Sends entities' documents to the search engine, for the search role, `reindex` and `verify` alike."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count

from streams.kafka.messages.changes import ASPECT_HEADER, REVISION_HEADER
from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.pipeline.fetch import KeptRecord
from streams.model.pipeline.grouping import in_groups
from streams.model.text import printable
from streams.model.validation.misfits import VALUE_ERRORS, Fault, explain
from streams.projections.search.documents import Refused, Source, build_document
from streams.retry import Stopping
from streams.search.engine import IndexMissing
from streams.search.index import bulk
from streams.search.index.bulk import Write
from streams.search.index.indexes import refresh
from streams.service.backend import Backend
from streams.service.pipeline.failure_policy import Attempts, Batch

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
    except VALUE_ERRORS as error:
        fault = explain(model, error, (aspect[:2] for aspect in source.aspects))
        return Refused(source.urn, source.revision, fault.reason, fault.cause, fault.misfit)


class Sender:
    """Sends bulk requests, building the next while the engine works. Leaving the block waits for all."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._threads = ThreadPoolExecutor(_REQUESTS_IN_FLIGHT)
        self._pending: deque[tuple[str, Future[bulk.Written]]] = deque()
        self.sent = Sent()
        self._unrecorded: list[Refused] = []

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
        record_refusals(self._backend, self._unrecorded)
        self.sent.refused += self._unrecorded
        self._unrecorded = []

    def send(self, sources: Iterable[Source], indexes: Sequence[str], at_once: int = PAGE) -> dict[str, int]:
        """Builds and sends the documents, and returns the revision at which each entity was read."""
        revisions: dict[str, int] = {}
        writes = self._writes(sources, revisions)
        max_bytes = self._backend.settings.search_bulk_bytes
        for request in in_groups(writes, lambda write: len(write.lines), max_bytes, at_once):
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
                self._unrecorded.append(document)
            else:
                yield bulk.encode(source.urn, source.revision, document)

    def _collect(self) -> None:
        index, answer = self._pending.popleft()
        try:
            self._unrecorded += answer.result().refused
        except IndexMissing:
            self.sent.missing.add(index)


def fill(backend: Backend, index: str, stopping: threading.Event | None = None) -> int:
    """Writes every entity's document from the index's checkpoint on, and returns how many.

    Tombstones are written too, to bar a late write.
    """
    written = judged = 0
    ids = range(backend.storage.run(lambda work: work.search_indexes.read_checkpoint(index)))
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
                _set_aside(backend, sender, written - judged)
                judged = written
                with backend.storage.unit_of_work() as work:
                    work.search_indexes.save_checkpoint(index, ids.stop)
        _set_aside(backend, sender, written - judged)
    if sender.sent.missing:
        raise IndexMissing
    return written


def _set_aside(backend: Backend, sender: Sender, tried: int) -> None:
    """Keeps a build's refused documents as failures of the search role, which can be replayed."""
    sender.flush()
    refused, sender.sent.refused = sender.sent.refused, []
    records = [_as_change(backend.topics.changes, it) for it in refused]
    attempts = Attempts(backend, Batch("search", records, lambda _: records), by_entity=True)
    attempts.tried = tried
    for record, it in zip(records, refused, strict=True):
        attempts.note_fault(record, Fault(it.cause, it.reason, it.misfit))
    attempts.commit()


def _as_change(topic: str, refused: Refused) -> KeptRecord:
    headers = [(REVISION_HEADER, b"%d" % refused.revision), (ASPECT_HEADER, b"")]
    return KeptRecord(topic, key=refused.urn.encode(), headers=headers)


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
    if storable:
        backend.storage.run(lambda work: work.search_indexes.record_refusals(storable))
