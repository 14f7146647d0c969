"""Notes the hook that a write causes, to be queued in the write's own transaction."""

from streams.model.pipeline.hooks import DEFINITION, FILTER, Hook, HookKind
from streams.model.pipeline.records import ChangeType, Origin, Outcome, Status
from streams.rules.entity_state import EntityState
from streams.rules.proposals.checks import Request
from streams.rules.proposals.system_metadata import run_of

# No hook writes one of these, so none causes another.
CAUSING_ASPECTS = frozenset({FILTER, DEFINITION, "structuredPropertyKey"})


def note_hook(state: EntityState, request: Request, origin: Origin, outcome: Outcome) -> None:
    """A filter counts even if it is the stored one: sending it again reaches what has come to match."""
    urn, hooks = request.urn, state.writes.hooks
    cause = (state.clock, len(hooks))
    if request.aspect.name != FILTER:
        if request.proposal.change_type is ChangeType.DELETE and outcome.status is Status.APPLIED:
            hooks.append(Hook(cause, urn, HookKind.REMOVE_VALUES, Origin(origin.actor, grants=origin.grants)))
    elif not outcome.refusal and (stored := state.aspect(urn, FILTER)):
        sender = Origin(origin.actor, origin.submission, grants=origin.grants)
        run = run_of(request.system_metadata)
        hooks.append(Hook(cause, urn, HookKind.ASSIGN_FORM, sender, run, stored.revision))
