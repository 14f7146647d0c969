"""Takes a caller's proposals: has them authorized, then stores them at once or hands them to Kafka."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from streams.errors import Forbidden, Refusal
from streams.kafka.messages.proposals import origin_headers
from streams.model.metamodel.registry import Model
from streams.model.pipeline.fetch import KeptRecord
from streams.model.pipeline.records import Origin, Proposal
from streams.model.text import quoted
from streams.rules.entity_state import EntityState
from streams.rules.proposals.checks import check
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.write import outbox
from streams.service.write.outcomes import Decisions, Entry, save_outcomes
from streams.service.write.proposals import write, write_from
from streams.service.write.submit import proposal_message
from streams.service.write.transaction import Write, commit
from streams.storage.ports.unit_of_work import UnitOfWork

_SHOWN_FAULTS = 20


def store_now(
    backend: Backend, authorizer: Authorizer, proposals: Sequence[Proposal], submission: str
) -> None:
    """Stores all of them or none, whatever is queued in Kafka."""
    origin = authorizer.proposals_origin(proposals, submission, queued=False)
    try:
        write(backend, proposals, origin)
    except Refusal:
        # One fault must not hide the others.
        if len(faults := _faults(backend.model, proposals)) > 1:
            raise _summary(faults, len(proposals)) from None
        raise


def store_together(backend: Backend, writes: Sequence[tuple[Authorizer, Sequence[Proposal], str]]) -> bool:
    """Does `store_now` for each caller, in one transaction. If any is refused, stores none and says so."""
    proposals: list[Proposal] = []
    origins: list[Origin] = []
    try:
        for authorizer, its_proposals, submission in writes:
            origin = authorizer.proposals_origin(its_proposals, submission, queued=False)
            proposals += its_proposals
            origins += [origin] * len(its_proposals)
        write_from(backend, proposals, origins)
    except (Forbidden, Refusal):
        return False
    return True


def enqueue(backend: Backend, authorizer: Authorizer, proposals: Sequence[Proposal], submission: str) -> None:
    """Queues the proposals, and returns once Kafka has them. An invalid one is kept as a failure.

    If none is valid, raises `Refusal` and keeps nothing.
    """
    origin = authorizer.proposals_origin(proposals, submission, queued=True)
    headers = origin_headers(origin)
    messages, unsent = [], []
    faults: list[tuple[Proposal, Refusal]] = []
    for index, proposal in enumerate(proposals):
        try:
            messages.append(proposal_message(backend, proposal, headers))
        except Refusal as refusal:
            unsent.append(Entry(KeptRecord(backend.topics.proposals), origin, proposal, refusal.detached()))
            faults.append((proposal, refusal))
        else:
            if len(faults) == index:  # after the first valid one, checking is left to the writer
                faults += _faults(backend.model, [proposal])
    if faults and len(faults) == len(proposals):
        raise _summary(faults, len(proposals))
    backend.publisher.publish(messages)
    if unsent:
        _keep_as_failures(backend, unsent)


def _keep_as_failures(backend: Backend, entries: Sequence[Entry]) -> None:
    """Does for proposals that Kafka cannot carry what the writer does for those that it refuses."""
    outbox.wait_for_room(backend)
    commit(backend, _Refused(backend, entries))


@dataclass
class _Refused(Write[Decisions]):
    backend: Backend
    entries: Sequence[Entry]

    def claim(self, work: UnitOfWork) -> Iterable[str]:
        return ()

    def decide(self, work: UnitOfWork, state: EntityState) -> Decisions:
        return Decisions(state, self.entries)

    def save(self, work: UnitOfWork, decided: Decisions, outgoing: outbox.Outgoing) -> None:
        save_outcomes(self.backend, work, decided, outgoing)


def _faults(model: Model, proposals: Sequence[Proposal]) -> list[tuple[Proposal, Refusal]]:
    faults = []
    for proposal in proposals:
        try:
            check(model, proposal)
        except Refusal as refusal:
            faults.append((proposal, refusal.detached()))
    return faults


def _summary(faults: Sequence[tuple[Proposal, Refusal]], total: int) -> Refusal:
    first = faults[0][1]
    if total == 1:
        return first
    shown = "; ".join(
        f"{quoted(proposal.aspect)} of {quoted(proposal.urn)}: {refusal.reason}"
        for proposal, refusal in faults[:_SHOWN_FAULTS]
    )
    more = f"; and {len(faults) - _SHOWN_FAULTS} more" if len(faults) > _SHOWN_FAULTS else ""
    return Refusal(
        first.cause, f"{len(faults)} of {total} proposals are invalid (nothing was stored): {shown}{more}"
    )
