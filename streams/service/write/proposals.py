"""Checks proposals and applies them in order. `write` does both at once, for a caller who waits."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from streams import metrics
from streams.errors import Cause, Refusal
from streams.model.metamodel.registry import Model
from streams.model.pipeline.records import Origin, Outcome, Proposal, Status
from streams.model.pipeline.write_set import OverBudget
from streams.rules import decide
from streams.rules.entity_state import EntityState, NeedsLocks
from streams.rules.proposals.checks import Request, check
from streams.service.backend import Backend
from streams.service.write.transaction import Edit, commit
from streams.storage.ports.unit_of_work import UnitOfWork

# One request is one transaction, and may hold as many bytes of values as this many batches.
_REQUEST_BATCHES = 12

Requests = Sequence[tuple[Request | Refusal, Origin]]


def write(backend: Backend, proposals: Sequence[Proposal], origin: Origin) -> list[Outcome]:
    """Applies the proposals in order, in one transaction. If one is refused, raises that and stores none."""
    return write_from(backend, proposals, [origin] * len(proposals))


def write_from(backend: Backend, proposals: Sequence[Proposal], origins: Sequence[Origin]) -> list[Outcome]:
    """Does what `write` does, for proposals that each have their own origin."""
    checked = [check_proposal(backend.model, proposal) for proposal in proposals]
    max_bytes = _REQUEST_BATCHES * max(backend.settings.batch_bytes, backend.settings.max_aspect_bytes // 2)
    change = partial(_decide, proposals, list(zip(checked, origins, strict=True)))
    try:
        outcomes = commit(backend, Edit(urns_of(checked), change, max_bytes))
    except OverBudget:
        reason = f"these proposals read and write over {max_bytes} bytes of values; send fewer at once"
        raise Refusal(Cause.OVER_LIMIT, reason) from None
    metrics.count_outcomes(outcomes)
    return outcomes


def check_proposal(model: Model, proposal: Proposal) -> Request | Refusal:
    try:
        request = check(model, proposal)
    except Refusal as refusal:
        return refusal.detached()
    if request.unknown_fields:
        metrics.UNKNOWN_FIELDS.labels(request.aspect.name).inc(request.unknown_fields)
    return request


def urns_of(checked: Iterable[Request | Refusal]) -> set[str]:
    return {request.urn for request in checked if isinstance(request, Request)}


def apply_all(
    state: EntityState,
    requests: Requests,
    on_failure: Callable[[int, Refusal], None] = lambda index, refusal: None,
) -> list[Outcome]:
    """Applies the requests in order. It goes on past a missing lock, to learn of them all in one try."""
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
            on_failure(index, outcome.refusal)
        outcomes.append(outcome)
    if unlocked:
        raise NeedsLocks(unlocked)
    return outcomes


def _decide(
    proposals: Sequence[Proposal], requests: Requests, _: UnitOfWork, state: EntityState
) -> list[Outcome]:
    outcomes = apply_all(state, requests)
    for proposal, outcome in zip(proposals, outcomes, strict=True):
        if refusal := outcome.refusal:
            where = f" (in {proposal.aspect} of {(proposal.urn or '')[:600]})"
            raise Refusal(refusal.cause, refusal.reason + where) if len(proposals) > 1 else refusal
    return outcomes
