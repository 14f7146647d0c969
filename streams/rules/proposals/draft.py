"""What an aspect's own rules are given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Origin, Proposal
from streams.model.text import quoted
from streams.rules.entity_state import EntityState


@dataclass(slots=True)
class Draft:
    """A valid value on its way to the store. A rule returns a new value, and never changes this one."""

    urn: str
    aspect: str
    value: Json
    patched: bool
    proposal: Proposal
    origin: Origin
    state: EntityState
    unresolved: list[str] = field(default_factory=list)
    side_effects: list[Proposal] = field(default_factory=list)

    def previous(self) -> Json | None:
        stored = self.state.aspect(self.urn, self.aspect)
        return stored.value() if stored else None

    def require(self, urn: str, field_name: str = "aspect") -> bool:
        """Whether the entity exists. On a topic its definition may only be late, so that is no refusal."""
        if self.state.exists(urn):
            return True
        if self.origin.synchronous:
            raise Refusal(Cause.BROKEN_RULE, f"{field_name}: {quoted(urn)} does not exist")
        self.unresolved.append(urn)
        return False

    def follow_with(self, proposal: Proposal) -> None:
        """Applies a proposal for the same entity right after this one, even if this one changes nothing."""
        self.side_effects.append(proposal)


Rule: TypeAlias = Callable[[Draft], Json | None]
