"""What the followers of the change log do with a record that they cannot handle.

The record goes into the failure table with the role's name, in the transaction that moves the offsets, and
the role goes on. If nearly all fail, the fault is not in the records, and the role stops instead.
"""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from streams import metrics
from streams.errors import Cause, Fatal, Refusal
from streams.kafka.messages.changes import peek
from streams.model.pipeline.failure import Failure, change_failure_of
from streams.model.pipeline.fetch import Fetch, KafkaRecord
from streams.model.pipeline.journal import Redo
from streams.model.pipeline.receipt import Receipt
from streams.model.pipeline.records import Change, Origin
from streams.model.validation.misfits import VALUE_ERRORS, Fault, explain
from streams.service.backend import Backend
from streams.service.journal.roll_forward import when_current
from streams.service.pipeline.change_decoder import ChangeDecoder
from streams.service.write import outbox
from streams.storage.ports.unit_of_work import UnitOfWork

log = logging.getLogger(__name__)

# What is caught around the work on one record. Anything else is an outage, or stops the worker.
BAD_RECORD = (Refusal, *VALUE_ERRORS)

# Fewer records than this say nothing of a role's health, so earlier batches make up the number.
_JUDGED_RECORDS = 100

# For each role of this process, its latest batches: how many records succeeded, and what the others blame.
_recent: WeakKeyDictionary[Backend, dict[str, deque[tuple[int, set[object]]]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Batch:
    """Records of the change log for one role: a fetch, or failures that are tried again."""

    role: str
    records: Sequence[KafkaRecord]
    # Marks the records as done, and returns those that no other process had done.
    claim: Callable[[UnitOfWork], Sequence[KafkaRecord]]
    # The id of the replay, if this is one.
    submission: str | None = None
    # Gives what the claim stored, for a role that is not to do its records again after a restore.
    journalled: Callable[[UnitOfWork], Redo] | None = None
    decoder: ChangeDecoder = field(default_factory=ChangeDecoder)

    @classmethod
    def of_fetch(
        cls, role: str, fetch: Fetch, decoder: ChangeDecoder | None, is_journalled: bool = False
    ) -> "Batch":
        return cls(
            role,
            fetch.records(),
            lambda work: work.offsets.claim(fetch),
            None,
            (lambda work: Redo(consumed=outbox.consumed_by(work, fetch))) if is_journalled else None,
            decoder or ChangeDecoder(),
        )


class Attempts:
    """Collects what became of the records that a role worked on. Those that it passes over do not count."""

    def __init__(self, backend: Backend, batch: Batch, by_entity: bool = False) -> None:
        """With `by_entity`, a failure takes the place of the role's earlier ones of its entity."""
        self.tried = 0
        self._backend, self._batch, self._by_entity = backend, batch, by_entity
        self._faults: dict[int, tuple[KafkaRecord, Fault]] = {}

    def note_error(self, record: KafkaRecord, error: Exception, change: Change | None = None) -> None:
        values = [(change.aspect, it) for it in (change.json, change.previous_json)] if change else []
        fault = explain(self._backend.model, error, values)
        if fault.cause is Cause.INTERNAL_ERROR:
            log.error("an unexpected error", exc_info=error, extra=_source(record))
        self.note_fault(record, fault)

    def note_fault(self, record: KafkaRecord, fault: Fault) -> None:
        self._faults.setdefault(id(record), (record, fault))

    def commit(self) -> None:
        """Claims the batch and saves, in a transaction of their own."""
        backend = self._backend
        when_current(
            backend, lambda: backend.storage.run(lambda work: self.save(work, self._batch.claim(work)))
        )

    def save(self, work: UnitOfWork, claimed: Sequence[KafkaRecord]) -> None:
        """Sets aside the failures among the claimed records. Raises `Fatal` if nearly all have failed."""
        batch = self._batch
        if batch.submission is None:
            self._stop_if_nearly_all_fail()
        faults = [self._faults[id(it)] for it in claimed if id(it) in self._faults] if self._faults else []
        failures = [self._failure(record, fault) for record, fault in faults]
        if failures:
            # A roll-forward brings failures back under their ids, so it must come first.
            work.journal.current_clock()
        if failures and self._by_entity:
            work.failures.remove_of_entities(batch.role, [it.urn or "" for it, _ in failures])
        ids = work.failures.add(failures)
        if batch.journalled:
            kept = [(each, *it) for each, it in zip(ids, failures, strict=True)]
            redo = replace(batch.journalled(work), failures=kept, is_final=True)
            outbox.enqueue(work, outbox.Outgoing(work.journal.current_clock(), redo=redo))
        for (record, _), (failure, _) in zip(faults, failures, strict=True):
            log.warning(
                "set a record aside: %s", failure.reason, extra={**_source(record), "urn": failure.urn}
            )
        metrics.SET_ASIDE.labels(batch.role).inc(len(failures))
        if batch.submission:
            receipt = Receipt(applied=len(claimed) - len(failures), failed=len(failures))
            work.receipts.add({batch.submission: receipt})

    def _failure(self, record: KafkaRecord, fault: Fault) -> tuple[Failure, int]:
        aspect, revision = (head.aspect, head.revision) if (head := peek(record)) else (None, 0)
        origin, refusal = Origin(submission=self._batch.submission), Refusal(fault.cause, fault.reason)
        failure = change_failure_of(self._batch.role, record, fault.misfit or aspect, origin, refusal)
        return failure, revision

    def _stop_if_nearly_all_fail(self) -> None:
        """One entity's failures count once, and so do those of one changed schema: neither stops the rest."""
        if not self.tried:
            return
        backend, role = self._backend, self._batch.role
        recent = _recent.setdefault(backend, {}).setdefault(role, deque(maxlen=_JUDGED_RECORDS))
        blamed: set[object] = {fault.misfit or record.key for record, fault in self._faults.values()}
        recent.append((self.tried - len(self._faults), blamed))
        if not blamed:
            return
        good, bad = 0, set[object]()
        for succeeded, failed in reversed(recent):
            good, bad = good + succeeded, bad | failed
            if (judged := good + len(bad)) >= _JUDGED_RECORDS:
                if len(bad) > backend.settings.max_failed_share * judged:
                    raise Fatal(self._why_stopped(len(bad), judged))
                return

    def _why_stopped(self, failed: int, judged: int) -> str:
        record, fault = next(reversed(self._faults.values()))
        return (
            f"{failed} of the {self._batch.role} role's last {judged} records failed, so it goes no further."
            " Mend the cause, or set STREAMS_MAX_FAILED_SHARE=1 to set them all aside."
            f" The last, about {(record.key or b'').decode(errors='replace')[:600]}: {fault.reason[:1000]}"
        )


def _source(record: KafkaRecord) -> dict[str, object]:
    return {"topic": record.topic, "partition": record.partition, "offset": record.offset}
