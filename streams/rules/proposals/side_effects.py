"""Notes the side effects that are refused, so that each is kept as a failure and can be replayed."""

from streams.errors import Refusal
from streams.model.pipeline.records import Origin, Proposal
from streams.model.pipeline.write_set import RefusedSideEffect
from streams.rules.entity_state import EntityState


def note_refused(state: EntityState, proposal: Proposal, origin: Origin, refusal: Refusal, of: str) -> None:
    """`of` names what caused the side effect."""
    explained = Refusal(refusal.cause, f"{refusal.reason} (in a side effect of {of})")
    revision = state.next_revision(proposal.urn) - 1
    state.writes.refused.append(RefusedSideEffect(proposal, origin, explained, revision))
