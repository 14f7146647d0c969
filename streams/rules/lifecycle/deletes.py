"""Soft and hard deletes, as proposals applied to the entity state."""

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import ChangeType, Origin, Outcome, propose
from streams.model.urns.identity import identify
from streams.rules import decide
from streams.rules.entity_state import EntityState


def set_removed(
    state: EntityState, urn: str, removed: bool, origin: Origin, system_metadata: Json | None = None
) -> Outcome:
    """Soft-deletes an entity or brings it back. It keeps the rest of `status`, and creates no entity."""
    if not state.exists(urn) or state.is_removed(urn) == removed:
        return decide.UNCHANGED
    value = state.value(urn, "status") | {"removed": removed}
    return decide.apply(state, propose(urn, "status", value, system_metadata=system_metadata), origin)


def remove_aspect(state: EntityState, urn: str, aspect: str, origin: Origin) -> Outcome:
    return decide.apply(state, propose(urn, aspect, None, ChangeType.DELETE), origin)


def erase_entity(state: EntityState, urn: str, origin: Origin) -> Outcome:
    """Hard-deletes an entity. That is refused for a system user."""
    return remove_aspect(state, urn, identify(state.model, urn)[1].key.name, origin)
