"""OpenLineage events: onto their topic, and from it into the store with their state and offsets."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import partial
from typing import NamedTuple

from streams import metrics
from streams.errors import Cause, Fatal, Refusal
from streams.kafka.messages.message import Message
from streams.kafka.messages.proposals import origin_headers
from streams.model.pipeline.fetch import Fetch, KafkaRecord
from streams.model.pipeline.records import Origin, Outcome, Proposal
from streams.model.urns.identity import identify
from streams.model.validation.validator import parse_payload
from streams.rules.entity_state import EntityState
from streams.rules.proposals.points import point_slot
from streams.service.backend import Backend
from streams.service.pipeline import relay
from streams.service.write.transaction import edit_in
from streams.service.write.writer_role import Entry, commit_entries, entry_of, refused_entry
from streams.storage.postgres.database import Tx
from streams.storage.postgres.integrations.openlineage import forget_runs, lock_states, save_states
from streams.storage.postgres.pipeline.offsets import claim
from streams.translate.naming import dataset_urn
from streams.translate.openlineage.events import parse_event
from streams.translate.openlineage.names import Options
from streams.translate.openlineage.precedence import Precedence
from streams.translate.openlineage.reports import Report, report
from streams.translate.openlineage.state import Memory
from streams.translate.openlineage.translator import prepare, translate

_MAX_KEY_LENGTH = 1000

# One proposal of a record, or the reason why it gave none.
_Step = tuple[KafkaRecord, Proposal | Refusal]


class _Received(NamedTuple):
    record: KafkaRecord
    report: Report | Refusal


class _Refused(Exception):
    """Undoes a merge, because state must hold nothing that the store would not take."""

    def __init__(self, by_record: dict[int, Refusal]) -> None:
        self.by_record = by_record


def enqueue(backend: Backend, events: Sequence[bytes], origin: Origin) -> dict[int, Refusal]:
    """Returns once Kafka has the well-formed events. The others' refusals are given by position."""
    messages, refusals = [], {}
    for position, data in enumerate(events):
        try:
            messages.append(_message(backend, data, origin))
        except Refusal as refusal:
            refusals[position] = refusal
    backend.publisher.publish(messages)
    return refusals


def handle(backend: Backend, fetch: Fetch) -> None:
    options = _options(backend)
    reports = {id(record): _read(record, options) for record in fetch.records()}

    def commit(tx: Tx) -> list[Outcome]:
        fresh = claim(tx, fetch)
        while True:
            try:
                with tx.transaction():
                    outcomes = _merge(
                        backend, tx, fetch, [_Received(it, reports[id(it)]) for it in fresh], options
                    )
            except _Refused as refused:
                reports.update(refused.by_record)
            else:
                forget_runs(tx, backend.settings.openlineage_run_days)
                return outcomes

    relay.wait_for_room(backend)
    metrics.count_outcomes(backend.db.run(commit))
    relay.wake()


def _merge(
    backend: Backend, tx: Tx, fetch: Fetch, batch: Sequence[_Received], options: Options
) -> list[Outcome]:
    """States are locked before entities, so workers that hold events of one job take turns."""
    memory = Memory(partial(lock_states, tx))
    prepare([it.report for it in batch if isinstance(it.report, Report)], memory, options)
    steps, retracted = _translate(batch, memory, options)
    urns = {it.urn or "" for it in (*retracted, *(said for _, said in steps)) if isinstance(it, Proposal)}

    def clear_the_way(state: EntityState) -> list[Entry]:
        for point in retracted:
            _retract(state, point)
        return list(_entries(backend, steps, Precedence(state.aspect, memory)))

    entries = edit_in(backend, tx, urns, clear_the_way) if steps or retracted else []
    save_states(tx, memory.changed())
    outcomes = commit_entries(backend, tx, fetch, entries)
    if refused := _first_refusals(entries, outcomes):
        raise _Refused(refused)
    return outcomes


def _translate(
    batch: Sequence[_Received], memory: Memory, options: Options
) -> tuple[list[_Step], list[Proposal]]:
    steps: list[_Step] = []
    retracted: list[Proposal] = []
    latest: dict[tuple[str | None, str | None], Proposal] = {}
    for record, said in batch:
        if isinstance(said, Refusal):
            steps.append((record, said))
            continue
        translation = translate(said, memory, options)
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
            yield refused_entry(record, said)
        elif proposal := precedence.allowed(said):
            yield entry_of(backend, record, proposal)


def _retract(state: EntityState, point: Proposal) -> None:
    slot = point_slot(point.urn or "", point.aspect or "", parse_payload(point.payload or b""))
    if state.point(slot):
        state.remove_points(slot[0], slot[1], [slot], Origin())


def _first_refusals(entries: Sequence[Entry], outcomes: Sequence[Outcome]) -> dict[int, Refusal]:
    """One event for each entity: the later ones may have been refused only for what the first merged in."""
    first: dict[str | None, tuple[int, Refusal]] = {}
    for entry, outcome in zip(entries, outcomes, strict=True):
        if entry.proposal and (refusal := outcome.refusal):
            reason = f"{refusal.reason} (in {entry.proposal.aspect} of {entry.proposal.urn})"
            first.setdefault(entry.proposal.urn, (id(entry.record), Refusal(refusal.cause, reason)))
    return dict(first.values())


def _read(record: KafkaRecord, options: Options) -> Report | Refusal:
    try:
        return report(parse_event(record.value or b""), options)
    except Refusal as refusal:
        return refusal.with_traceback(None)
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
