"""What an aspect's own rules are given."""

from msgspec import Struct

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Origin, Proposal, StoredAspect
from streams.model.text import quoted
from streams.rules.entity_state import EntityState


class Draft(Struct):
    """A valid value that is about to be stored. A rule returns a new value, and never changes this one."""

    urn: str
    aspect: str
    value: Json
    patched: bool  # the value is the result of a patch
    stored: StoredAspect | None  # what the value will replace
    proposal: Proposal
    origin: Origin
    state: EntityState
    # Entities that the value needs and that do not exist yet.
    unresolved: list[str] = []
    # Proposals for the same entity, applied right after this one, even if this one changes nothing.
    side_effects: list[Proposal] = []

    @property
    def metadata(self) -> Json:
        """The system metadata that was sent."""
        return self.proposal.system_metadata or {}

    def previous(self) -> Json | None:
        return self.stored.value() if self.stored else None

    def require(self, urn: str, field_name: str) -> None:
        """Refuses a synchronous write if the entity is missing. On a topic it may only be late."""
        if not self.state.exists(urn):
            if self.origin.synchronous:
                raise Refusal(Cause.BROKEN_RULE, f"{field_name}: {quoted(urn)} does not exist")
            self.unresolved.append(urn)
