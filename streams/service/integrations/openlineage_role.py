"""The OpenLineage role: queues events on their topic, and turns them into aspects."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import partial

from streams import metrics
from streams.errors import Cause, Fatal, Refusal
from streams.kafka.messages.message import Message
from streams.kafka.messages.proposals import origin_headers, origin_of
from streams.model.pipeline.fetch import Fetch, KafkaRecord
from streams.model.pipeline.records import Origin, Outcome, Proposal
from streams.model.urns.identity import identify
from streams.model.validation.counts import check_record_size
from streams.model.validation.validator import parse_payload
from streams.rules.entity_state import EntityState
from streams.rules.proposals.points import point_slot
from streams.service.backend import Backend
from streams.service.write import outbox
from streams.service.write.isolation import apply_isolating, dry_run
from streams.service.write.outcomes import Decisions, Entry, save_batch
from streams.service.write.proposals import check_proposal, urns_of
from streams.service.write.transaction import Write, commit
from streams.storage.ports.unit_of_work import UnitOfWork
from streams.translate.naming import dataset_urn
from streams.translate.openlineage.events import parse_event
from streams.translate.openlineage.names import Options
from streams.translate.openlineage.precedence import Precedence
from streams.translate.openlineage.reports import Report, report
from streams.translate.openlineage.state import StateCache
from streams.translate.openlineage.translator import prepare, translate

_MAX_KEY_LENGTH = 1000
_GOOD_EVENT = b'{"eventTime":"2020-01-01T00:00:00Z","job":{"namespace":"streams","name":"self-test"}}'

# One proposal of a record, or the reason why it gave none.
_Step = tuple[KafkaRecord, Proposal | Refusal]


class _Refused(Exception):
    """Rolls a batch back, because the merged state must hold nothing that the store would refuse."""

    def __init__(self, by_record: dict[int, Refusal]) -> None:
        self.by_record = by_record


def enqueue(backend: Backend, events: Sequence[bytes], origin: Origin) -> dict[int, Refusal]:
    """Publishes the well-formed events, and returns the others' refusals by their index."""
    messages, refusals = [], {}
    for position, data in enumerate(events):
        try:
            messages.append(_message(backend, data, origin))
        except Refusal as refusal:
            refusals[position] = refusal.detached()
    backend.publisher.publish(messages)
    return refusals


def handle(backend: Backend, fetch: Fetch) -> None:
    self_test = partial(dry_run, backend, backend.topics.openlineage, _GOOD_EVENT, partial(_Batch, backend))
    apply_isolating(backend, fetch, partial(_apply, backend), self_test)


def _apply(backend: Backend, fetch: Fetch) -> None:
    """Merges a fetch's events, and starts again without those whose proposals are refused."""
    batch = _Batch(backend, fetch)
    outbox.wait_for_room(backend)
    while True:
        try:
            return metrics.count_outcomes(commit(backend, batch).outcomes)
        except _Refused as refused:
            batch.reports |= refused.by_record


class _Batch(Write[Decisions]):
    def __init__(self, backend: Backend, fetch: Fetch) -> None:
        self._backend, self._fetch, self._options = backend, fetch, _options(backend)
        self.reports = {id(record): _read(backend, record, self._options) for record in fetch.records()}

    def claim(self, work: UnitOfWork) -> set[str]:
        """Locks states before entities, so that workers with events of one job take turns."""
        self._records = work.offsets.claim(self._fetch)
        received = [(record, self.reports[id(record)]) for record in self._records]
        self._states = StateCache(work.openlineage.lock)
        prepare([said for _, said in received if isinstance(said, Report)], self._states, self._options)
        self._steps, self._retracted = _translate(received, self._states, self._options)
        proposals = (*self._retracted, *(said for _, said in self._steps))
        return {it.urn or "" for it in proposals if isinstance(it, Proposal)}

    def decide(self, work: UnitOfWork, state: EntityState) -> Decisions:
        for point in self._retracted:
            _retract(state, point)
        entries = list(_entries(self._backend, self._steps, Precedence(state.aspect, self._states)))
        state.require_locks(urns_of(it.checked for it in entries))
        decided = Decisions(state, entries)
        if refused := _first_refusals(entries, decided.outcomes):
            raise _Refused(refused)
        return decided

    def save(self, work: UnitOfWork, decided: Decisions, outgoing: outbox.Outgoing) -> None:
        outgoing.redo.openlineage_states = dict(self._states.changed())
        work.openlineage.save(outgoing.redo.openlineage_states)
        save_batch(self._backend, work, decided, outgoing, self._fetch, self._records)
        work.openlineage.forget_runs(self._backend.settings.openlineage_run_days)


def _translate(
    batch: Sequence[tuple[KafkaRecord, Report | Refusal]], states: StateCache, options: Options
) -> tuple[list[_Step], list[Proposal]]:
    steps: list[_Step] = []
    retracted: list[Proposal] = []
    latest: dict[tuple[str | None, str | None], Proposal] = {}
    for record, said in batch:
        if isinstance(said, Refusal):
            steps.append((record, said))
            continue
        translation = translate(said, states, options)
        if translation.retracted:
            retracted += translation.retracted
            steps = [step for step in steps if step[1] not in translation.retracted]
            latest = {slot: it for slot, it in latest.items() if it not in translation.retracted}
        for proposal in translation.proposals:
            # Most of what an event proposes, the one before it has just proposed.
            if latest.get((proposal.urn, proposal.aspect)) != proposal:
                latest[proposal.urn, proposal.aspect] = proposal
                steps.append((record, proposal))
    return steps, retracted


def _entries(backend: Backend, steps: Sequence[_Step], precedence: Precedence) -> Iterator[Entry]:
    for record, said in steps:
        if isinstance(said, Refusal):
            yield Entry(record, origin_of(record), None, said)
        elif proposal := precedence.allowed(said):
            yield Entry(record, origin_of(record), proposal, check_proposal(backend.model, proposal))


def _retract(state: EntityState, point: Proposal) -> None:
    slot = point_slot(point.urn or "", point.aspect or "", parse_payload(point.payload or b""))
    if state.point(slot):
        state.remove_points(slot[0], slot[1], [slot], Origin())


def _first_refusals(entries: Sequence[Entry], outcomes: Sequence[Outcome]) -> dict[int, Refusal]:
    """Picks each entity's first refused event. Later ones may have failed only for what it merged in."""
    first: dict[str | None, tuple[int, Refusal]] = {}
    for entry, outcome in zip(entries, outcomes, strict=True):
        if entry.proposal and (refusal := outcome.refusal):
            reason = f"{refusal.reason} (in {entry.proposal.aspect} of {entry.proposal.urn})"
            first.setdefault(entry.proposal.urn, (id(entry.record), Refusal(refusal.cause, reason)))
    return dict(first.values())


def _read(backend: Backend, record: KafkaRecord, options: Options) -> Report | Refusal:
    try:
        check_record_size(record.value, backend.settings.max_record_bytes)
        return report(parse_event(record.value or b""), options)
    except Refusal as refusal:
        return refusal.detached()
    except RecursionError:
        return Refusal(Cause.OVER_LIMIT, "the fields of a schema facet are nested too deeply")


def _message(backend: Backend, data: bytes, origin: Origin) -> Message:
    key = parse_event(data).key[:_MAX_KEY_LENGTH].encode()
    message = Message(backend.topics.openlineage, key, data, origin_headers(origin))
    if message.size() > (limit := backend.settings.max_message_bytes):
        raise Refusal(
            Cause.OVER_LIMIT, f"the event's message has {message.size()} bytes; the limit is {limit}"
        )
    return message


def _options(backend: Backend) -> Options:
    options = Options(
        **{it.name: getattr(backend.settings, f"openlineage_{it.name}") for it in fields(Options)}
    )
    try:
        identify(backend.model, dataset_urn("file", "any", options.env))
    except Refusal as refusal:
        raise Fatal(f"STREAMS_OPENLINEAGE_ENV: {refusal.reason}") from None
    return options
