"""What the writing roles do when a batch meets a bug: they find the record, keep it as a failure and go on.

Counting failures would let a producer stop them. So they stop only if a record that is known to be good
fails too.
"""

import logging
from collections.abc import Callable, Iterable

from streams import metrics
from streams.errors import Fatal, Refusal
from streams.kafka.messages.proposals import origin_of
from streams.model.pipeline.fetch import Fetch, KafkaRecord, KeptRecord, Span
from streams.model.validation.misfits import VALUE_ERRORS, explain
from streams.rules.entity_state import EntityState
from streams.service.backend import Backend
from streams.service.write.outbox import Outgoing
from streams.service.write.outcomes import Decisions, Entry, save_batch
from streams.service.write.transaction import Write, commit
from streams.storage.ports.unit_of_work import UnitOfWork

log = logging.getLogger(__name__)


def apply_isolating(
    backend: Backend, fetch: Fetch, apply: Callable[[Fetch], None], self_test: Callable[[], None]
) -> None:
    """Applies the fetch, and after an unexpected error each half of it, down to single records."""
    try:
        apply(fetch)
        return
    except VALUE_ERRORS as error:
        if not (records := fetch.records()):
            raise
        if len(records) == 1:
            _set_aside(backend, fetch, error, self_test)
            return
    for half in fetch.split(len(records) // 2):
        apply_isolating(backend, half, apply, self_test)


def dry_run(
    backend: Backend, topic: str, value: bytes, batch_of: Callable[[Fetch], Write[Decisions]]
) -> None:
    """Takes a record through a role's write and rolls that back. Raises `Refusal` if it is refused."""
    record = KeptRecord(topic, partition=0, value=value)
    fetch = Fetch(backend.group("self-test"), [Span(topic, "", 0, 0, 1, [record])])
    for outcome in commit(backend, _FromTheStart(fetch, batch_of(fetch)), dry_run=True).outcomes:
        if outcome.refusal:
            raise outcome.refusal


def _set_aside(backend: Backend, fetch: Fetch, error: Exception, self_test: Callable[[], None]) -> None:
    [record] = fetch.records()
    source = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
    log.error("an unexpected error", exc_info=error, extra=source)
    try:
        self_test()
    except (Refusal, *VALUE_ERRORS) as again:
        raise Fatal(
            f"even a record that is known to be good fails, so this role goes no further: {again!r}"
        ) from again
    fault = explain(backend.model, error)
    entry = Entry(record, origin_of(record), None, Refusal(fault.cause, fault.reason))
    metrics.count_outcomes(commit(backend, _Refused(backend, fetch, entry)).outcomes)


class _Refused(Write[Decisions]):
    """The write of a fetch whose one record has failed."""

    def __init__(self, backend: Backend, fetch: Fetch, entry: Entry) -> None:
        self._backend, self._fetch, self._entry = backend, fetch, entry

    def claim(self, work: UnitOfWork) -> Iterable[str]:
        self._claimed: list[KafkaRecord] = work.offsets.claim(self._fetch)
        return ()

    def decide(self, work: UnitOfWork, state: EntityState) -> Decisions:
        return Decisions(state, [self._entry] if self._claimed else [])

    def save(self, work: UnitOfWork, decided: Decisions, outgoing: Outgoing) -> None:
        save_batch(self._backend, work, decided, outgoing, self._fetch, self._claimed)


class _FromTheStart(Write[Decisions]):
    """A role's write of a fetch whose partition has no stored offset."""

    def __init__(self, fetch: Fetch, batch: Write[Decisions]) -> None:
        self._fetch, self._batch = fetch, batch

    def claim(self, work: UnitOfWork) -> Iterable[str]:
        work.offsets.start(self._fetch.group, {span.partition_id: 0 for span in self._fetch.spans})
        return self._batch.claim(work)

    def decide(self, work: UnitOfWork, state: EntityState) -> Decisions:
        return self._batch.decide(work, state)

    def save(self, work: UnitOfWork, decided: Decisions, outgoing: Outgoing) -> None:
        self._batch.save(work, decided, outgoing)
