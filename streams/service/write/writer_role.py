"""The writer: a fetch becomes aspects, failures, receipts, outbox rows and offsets, in one transaction."""

import logging
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from streams import metrics
from streams.errors import Refusal
from streams.kafka.messages.failures import failure_message
from streams.kafka.messages.proposals import decode_proposal, origin_of
from streams.model.pipeline.failure import Failure, failure_of
from streams.model.pipeline.fetch import Fetch, KafkaRecord
from streams.model.pipeline.receipt import Receipt
from streams.model.pipeline.records import Origin, Outcome, Proposal
from streams.model.pipeline.write_set import OverBudget
from streams.rules.entity_state import EntityState
from streams.rules.proposals.checks import Request
from streams.service.backend import Backend
from streams.service.pipeline import relay
from streams.service.write.transaction import apply_all, check_proposal, edit_in, urns_of
from streams.storage.postgres.database import Tx
from streams.storage.postgres.pipeline.failures import add_failures
from streams.storage.postgres.pipeline.offsets import claim
from streams.storage.postgres.pipeline.receipts import add_receipts
from streams.storage.postgres.pipeline.rewinds import repeats_in, settle_failures
from streams.translate.datahub.snapshots import proposals_of_event

log = logging.getLogger(__name__)


class Entry(Struct, frozen=True, gc=False):
    """One proposal of a record, or the reason why the record gave none."""

    record: KafkaRecord
    origin: Origin
    proposal: Proposal | None
    checked: Request | Refusal


def read(backend: Backend, records: Iterable[KafkaRecord]) -> list[Entry]:
    """The part of the work that needs no transaction, and so can be done during the batch before."""
    model, entries = backend.model, []
    origin, headers = Origin(), None
    for record in records:
        if record.headers != headers:
            origin, headers = origin_of(record), record.headers
        try:
            for proposal in decode_record(backend, record.topic, record.value):
                entries.append(Entry(record, origin, proposal, check_proposal(model, proposal)))
        except Refusal as refusal:
            entries.append(Entry(record, origin, None, refusal.with_traceback(None)))
    return entries


def handle(backend: Backend, fetch: Fetch, read_ahead: Sequence[Entry] | None = None) -> None:
    """One transaction, unless the aspects that the fetch touches are too large to hold at once."""
    entries = read(backend, fetch.records()) if read_ahead is None else read_ahead
    count = len(fetch.records())
    while fetch.spans:
        part, rest = fetch.split(count)
        try:
            _commit(backend, part, entries)
        except OverBudget:
            count = len(part.records()) // 2
        else:
            fetch, count = rest, count + count // 4 + 1


def _commit(backend: Backend, fetch: Fetch, entries: Sequence[Entry]) -> None:
    """`entries` may hold those of other records too."""
    relay.wait_for_room(backend)
    # A new value, the old one as read, and the old one as announced. A single record is always taken.
    max_bytes = 3 * backend.settings.batch_bytes if len(fetch.records()) > 1 else sys.maxsize

    def commit(tx: Tx) -> list[Outcome]:
        unseen = set(map(id, claim(tx, fetch)))
        fresh = [it for it in entries if id(it.record) in unseen]
        return commit_entries(backend, tx, fetch, fresh, max_bytes)

    metrics.count_outcomes(backend.db.run(commit))
    relay.wake()


def decode_record(backend: Backend, topic: str, value: bytes | None) -> list[Proposal]:
    """The proposals in a record of the proposal or the snapshot topic. Raises `Refusal`."""
    if topic != backend.topics.snapshots:
        return [decode_proposal(backend.schemas, topic, value)]
    return proposals_of_event(
        backend.model, backend.schemas.codec_of(topic, value).decode_with_names(value or b"")
    )


def entry_of(backend: Backend, record: KafkaRecord, proposal: Proposal) -> Entry:
    return Entry(record, origin_of(record), proposal, check_proposal(backend.model, proposal))


def refused_entry(record: KafkaRecord, refusal: Refusal) -> Entry:
    return Entry(record, origin_of(record), None, refusal)


def commit_entries(
    backend: Backend, tx: Tx, fetch: Fetch, entries: Sequence[Entry], max_bytes: int = sys.maxsize
) -> list[Outcome]:
    """Gives each entry its one outcome. Call `relay.wait_for_room` before the transaction."""
    if not entries:
        return []
    failed_at: dict[int, int] = {}

    def work(state: EntityState) -> list[Outcome]:
        def note_revision(index: int) -> None:
            proposal = entries[index].proposal
            failed_at[index] = state.next_revision(proposal.urn if proposal else None) - 1

        failed_at.clear()
        state.writes.bytes_left = max_bytes
        return apply_all(state, [(entry.checked, entry.origin) for entry in entries], note_revision)

    outcomes = edit_in(backend, tx, urns_of(entry.checked for entry in entries), work)
    failures = [
        (failure_of(entries[index].record, entries[index].proposal, entries[index].origin, refusal), revision)
        for index, revision in failed_at.items()
        if (refusal := outcomes[index].refusal)
    ]
    repeats = repeats_in(tx, fetch, (entry.record for entry in entries))
    repeated = set(map(id, repeats))
    _keep_failures(backend, tx, settle_failures(tx, repeats, failures))
    results = zip(entries, outcomes, strict=True)
    add_receipts(tx, _receipts(it for it in results if id(it[0].record) not in repeated))
    return outcomes


def _keep_failures(backend: Backend, tx: Tx, failures: Sequence[tuple[Failure, int]]) -> None:
    messages = []
    for failure_id, (failure, _) in zip(add_failures(tx, failures), failures, strict=True):
        messages.append(
            failure_message(backend.schemas, failure_id, failure, backend.settings.max_message_bytes)
        )
        source = {"topic": failure.topic, "partition": failure.partition, "offset": failure.offset}
        log.warning("refused a record: %s", failure.reason, extra={**source, "urn": failure.urn})
    relay.enqueue(tx, messages)


def _receipts(results: Iterable[tuple[Entry, Outcome]]) -> dict[str, Receipt]:
    receipts: dict[str, Receipt] = defaultdict(Receipt)
    for entry, outcome in results:
        if submission := entry.origin.submission:
            receipts[submission].count(outcome)
            if entry.origin.traced:
                receipts[submission].describe(entry.proposal, outcome)
    return receipts
