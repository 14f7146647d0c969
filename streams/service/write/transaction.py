"""The one write function: lock, read, decide, save. Kafka, HTTP and the commands all come through here."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from streams import metrics
from streams.config import Settings
from streams.errors import Cause, Refusal
from streams.model.metamodel.registry import Model
from streams.model.pipeline.records import Origin, Outcome, Proposal, Status
from streams.model.pipeline.write_set import OverBudget
from streams.rules import decide
from streams.rules.derived.browse_paths import outdated_paths
from streams.rules.entity_state import EntityState, NeedsLocks, Policy
from streams.rules.proposals.checks import Request, check
from streams.service.backend import Backend
from streams.service.pipeline import relay
from streams.storage.postgres.database import Tx
from streams.storage.postgres.entities import browse_paths
from streams.storage.postgres.entities.locking import StoreReader, lock_entities
from streams.storage.postgres.entities.saving import save_writes

T = TypeVar("T")

# One request is one transaction, and may hold as many bytes of values as this many batches.
_REQUEST_BATCHES = 12


def write(
    backend: Backend, proposals: Sequence[Proposal], origin: Origin, atomic: bool = True
) -> list[Outcome]:
    """Applies the proposals in order, in one transaction, and returns once they can be read.

    If `atomic`, the first refusal is raised and nothing is stored.
    """
    checked = [check_proposal(backend.model, proposal) for proposal in proposals]
    max_bytes = _REQUEST_BATCHES * max(backend.settings.batch_bytes, backend.settings.max_message_bytes)

    def work(state: EntityState) -> list[Outcome]:
        state.writes.bytes_left = max_bytes
        outcomes = apply_all(state, [(request, origin) for request in checked])
        for proposal, outcome in zip(proposals, outcomes, strict=True):
            if atomic and outcome.refusal:
                raise _located(outcome.refusal, proposal) if len(proposals) > 1 else outcome.refusal
        return outcomes

    try:
        outcomes = edit(backend, urns_of(checked), work)
    except OverBudget:
        reason = f"these proposals read and write over {max_bytes} bytes of values; send fewer at once"
        raise Refusal(Cause.OVER_LIMIT, reason) from None
    metrics.count_outcomes(outcomes)
    return outcomes


def edit(backend: Backend, urns: Iterable[str], work: Callable[[EntityState], T]) -> T:
    """Runs `work` with these entities locked, and commits what it did. It may be run more than once."""
    locked = set(urns)
    relay.prepare(backend)
    result = backend.db.run(lambda tx: edit_in(backend, tx, locked, work))
    relay.wake()
    return result


def edit_in(backend: Backend, tx: Tx, urns: Iterable[str], work: Callable[[EntityState], T]) -> T:
    """The same inside the caller's transaction."""
    locked = set(urns)
    while True:
        try:
            with tx.transaction():  # a savepoint, so that starting again lets go of the locks
                writes = lock_entities(tx, locked)
                reader = StoreReader(tx, writes)
                result = work(
                    EntityState(backend.model, _policy(backend.settings), writes, reader, backend.clock(tx))
                )
                save_writes(tx, writes, backend.settings.retained_versions)
                browse_paths.enqueue(tx, [writes.entities[urn].id for urn in outdated_paths(writes)])
                relay.enqueue_changes(backend, tx, writes.changes)
                return result
        except NeedsLocks as more:
            locked |= more.urns


def check_proposal(model: Model, proposal: Proposal) -> Request | Refusal:
    try:
        request = check(model, proposal)
    except Refusal as refusal:
        return refusal.with_traceback(None)
    if request.unknown_fields:
        metrics.UNKNOWN_FIELDS.labels(request.aspect.name).inc(request.unknown_fields)
    return request


def urns_of(checked: Iterable[Request | Refusal]) -> set[str]:
    return {request.urn for request in checked if isinstance(request, Request)}


def apply_all(
    state: EntityState,
    requests: Sequence[tuple[Request | Refusal, Origin]],
    on_failure: Callable[[int], None] = lambda index: None,
) -> list[Outcome]:
    """One by one. It goes on past a missing lock only to learn of them all before starting again."""
    decide.prefetch(state, [request for request, _ in requests if isinstance(request, Request)])
    outcomes = []
    unlocked: set[str] = set()
    for index, (request, origin) in enumerate(requests):
        try:
            if isinstance(request, Request):
                outcome = decide.apply_request(state, request, origin)
            else:
                outcome = Outcome(Status.FAILED, request)
        except NeedsLocks as more:
            unlocked |= more.urns
            continue
        if outcome.refusal:
            on_failure(index)
        outcomes.append(outcome)
    if unlocked:
        raise NeedsLocks(unlocked)
    return outcomes


def _policy(settings: Settings) -> Policy:
    return Policy(
        settings.max_message_bytes, settings.manual_lineage == "keep", settings.pipeline_lineage == "merge"
    )


def _located(refusal: Refusal, proposal: Proposal) -> Refusal:
    return Refusal(refusal.cause, f"{refusal.reason} (in {proposal.aspect} of {(proposal.urn or '')[:600]})")
