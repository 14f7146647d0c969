"""Takes a caller's proposals: checks its privileges, then stores them at once or hands them to Kafka."""

from collections.abc import Sequence
from dataclasses import dataclass

from streams.errors import Forbidden, Refusal
from streams.kafka.messages.proposals import origin_headers
from streams.model.metamodel.registry import Model
from streams.model.pipeline.fetch import Fetch, Span
from streams.model.pipeline.records import ChangeType, Origin, Proposal
from streams.model.privileges import Caller, Privilege
from streams.model.text import quoted
from streams.model.urns.identity import identify
from streams.rules.proposals.checks import check, identify_proposal
from streams.service.backend import Backend
from streams.service.pipeline import relay
from streams.service.write.submit import new_submission_id, proposal_message
from streams.service.write.transaction import write
from streams.service.write.writer_role import Entry, commit_entries

_SHOWN_FAULTS = 20
# Besides `write`, these privileges allow writing these aspects: to edit lineage, and to soft-delete.
_ALSO_ALLOWED_BY = {
    "upstreamLineage": Privilege.EDIT_LINEAGE,
    "dataJobInputOutput": Privilege.EDIT_LINEAGE,
    "status": Privilege.DELETE,
}


@dataclass
class _Unsent:
    """Stands for the Kafka record of a proposal that never became one."""

    topic: str
    partition: int = -1
    offset: int = 0
    timestamp: int = 0
    key: bytes | None = None
    value: bytes | None = None
    headers: Sequence[tuple[str, bytes]] = ()


def origin_of(caller: Caller) -> Origin:
    """For a change that the caller waits for."""
    return Origin(caller.actor, new_submission_id(), synchronous=True, grants=caller.grants)


def store_now(backend: Backend, caller: Caller, proposals: Sequence[Proposal], submission: str) -> None:
    """All of them or none, whatever is queued in Kafka."""
    authorize(backend.model, caller, proposals)
    try:
        write(backend, proposals, Origin(caller.actor, submission, synchronous=True, grants=caller.grants))
    except Refusal:
        # One fault must not hide the others.
        if len(faults := _faults(backend.model, proposals)) > 1:
            raise _summary(faults, len(proposals)) from None
        raise


def enqueue(backend: Backend, caller: Caller, proposals: Sequence[Proposal], submission: str) -> None:
    """Queues the proposals, and returns once Kafka has them. An invalid one is kept as a failure.

    If none is valid, raises `Refusal` and keeps nothing.
    """
    authorize(backend.model, caller, proposals)
    origin = Origin(caller.actor, submission, traced=True, grants=caller.grants)
    headers = origin_headers(origin)
    messages, unsent = [], []
    faults: list[tuple[Proposal, Refusal]] = []
    for index, proposal in enumerate(proposals):
        try:
            messages.append(proposal_message(backend, proposal, headers))
        except Refusal as refusal:
            unsent.append(Entry(_Unsent(backend.topics.proposals), origin, proposal, refusal))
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
    record = entries[0].record
    fetch = Fetch(backend.group("writer"), [Span(record.topic, "", record.partition, 0, 0, ())])
    relay.wait_for_room(backend)
    backend.db.run(lambda tx: commit_entries(backend, tx, fetch, entries))
    relay.wake()


def authorize(model: Model, caller: Caller, proposals: Sequence[Proposal]) -> None:
    """Raises `Forbidden` unless the caller may make every one of the changes."""
    for proposal in proposals:
        privileges = _privileges_for(proposal)
        if any(caller.patterns(privilege) is None for privilege in privileges):
            continue
        urn = _stored_urn(model, proposal)
        if not any(caller.may(privilege, urn) for privilege in privileges):
            raise Forbidden(
                f"changing {quoted(proposal.aspect)} of {quoted(urn)} needs the {' or '.join(privileges)} "
                "privilege over that URN, which this token lacks"
            )


def _privileges_for(proposal: Proposal) -> tuple[Privilege, ...]:
    if proposal.change_type is ChangeType.DELETE:
        return (Privilege.DELETE,)
    other = _ALSO_ALLOWED_BY.get(proposal.aspect or "")
    return (Privilege.WRITE, other) if other else (Privilege.WRITE,)


def _stored_urn(model: Model, proposal: Proposal) -> str:
    if proposal.urn is None:
        return identify_proposal(model, proposal)[0]
    try:
        return identify(model, proposal.urn)[0]
    except Refusal:
        return proposal.urn  # the writer refuses it


def _faults(model: Model, proposals: Sequence[Proposal]) -> list[tuple[Proposal, Refusal]]:
    faults = []
    for proposal in proposals:
        try:
            check(model, proposal)
        except Refusal as refusal:
            faults.append((proposal, refusal))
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
