"""Gives each proposal from a topic its one outcome, and stores the failures and receipts among them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from streams.errors import Refusal
from streams.model.pipeline.failure import Failure, failure_of
from streams.model.pipeline.fetch import Fetch, KafkaRecord
from streams.model.pipeline.receipt import Receipt
from streams.model.pipeline.records import Origin, Outcome, Proposal
from streams.rules.entity_state import EntityState
from streams.rules.proposals.checks import Request
from streams.service.backend import Backend
from streams.service.write.failures import keep_failures
from streams.service.write.outbox import Outgoing, consumed_by
from streams.service.write.proposals import apply_all
from streams.storage.ports.unit_of_work import UnitOfWork


class Entry(Struct, frozen=True, gc=False):
    """One proposal of a record, or the reason why the record gave none."""

    record: KafkaRecord
    origin: Origin
    proposal: Proposal | None
    checked: Request | Refusal


class Decisions:
    """Applies entries to the state, and holds what became of each."""

    def __init__(self, state: EntityState, entries: Sequence[Entry]) -> None:
        self.entries = entries
        # Each with its entity's revision then, by which a replay sees whether the aspect has changed since.
        self.failures: list[tuple[Failure, int]] = []
        self._state = state
        self.outcomes = apply_all(state, [(it.checked, it.origin) for it in entries], self._note_failure)

    def _note_failure(self, index: int, refusal: Refusal) -> None:
        entry = self.entries[index]
        revision = self._state.next_revision(entry.proposal.urn if entry.proposal else None) - 1
        self.failures.append((failure_of(entry.record, entry.proposal, entry.origin, refusal), revision))


def save_batch(
    backend: Backend,
    work: UnitOfWork,
    decided: Decisions,
    outgoing: Outgoing,
    fetch: Fetch,
    claimed: Sequence[KafkaRecord],
) -> None:
    """Stores the outcomes of a fetch's claimed records, and notes its offsets for the journal."""
    save_outcomes(backend, work, decided, outgoing, work.offsets.repeats_in(fetch, claimed))
    outgoing.redo.consumed = consumed_by(work, fetch)


def save_outcomes(
    backend: Backend,
    work: UnitOfWork,
    decided: Decisions,
    outgoing: Outgoing,
    repeats: Sequence[KafkaRecord] = (),
) -> None:
    """Stores failures and receipts. `repeats` had an outcome before a rewind, and are counted only once."""
    redo = outgoing.redo
    failures, redo.cured_failures = work.failures.settle(repeats, decided.failures)
    keep_failures(backend, work, failures, outgoing)
    repeated, results = set(map(id, repeats)), zip(decided.entries, decided.outcomes, strict=True)
    redo.receipts = _receipts(it for it in results if id(it[0].record) not in repeated)
    work.receipts.add(redo.receipts)


def _receipts(results: Iterable[tuple[Entry, Outcome]]) -> dict[str, Receipt]:
    receipts: dict[str, Receipt] = defaultdict(Receipt)
    for entry, outcome in results:
        if submission := entry.origin.submission:
            receipts[submission].count(outcome)
            if entry.origin.traced:
                receipts[submission].describe(entry.proposal, outcome)
    return receipts
