"""Soft and hard deletes, as proposals applied to the catalogue."""

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import ChangeType, Origin, Outcome, propose
from streams.model.urns.identity import identify
from streams.rules import decide
from streams.rules.entity_state import Catalogue


def set_removed(
    catalogue: Catalogue, urn: str, removed: bool, origin: Origin, system_metadata: Json | None = None
) -> Outcome:
    """Keeps the rest of `status`, and creates no entity."""
    if not catalogue.exists(urn) or catalogue.is_removed(urn) == removed:
        return decide.UNCHANGED
    stored = catalogue.aspect(urn, "status")
    value = (stored.value() if stored else {}) | {"removed": removed}
    return decide.apply(catalogue, propose(urn, "status", value, system_metadata=system_metadata), origin)


def remove_aspect(catalogue: Catalogue, urn: str, aspect: str, origin: Origin) -> Outcome:
    return decide.apply(catalogue, propose(urn, aspect, None, ChangeType.DELETE), origin)


def erase_entity(catalogue: Catalogue, urn: str, origin: Origin) -> Outcome:
    """Refused for a system user."""
    return remove_aspect(catalogue, urn, identify(catalogue.model, urn)[1].key.name, origin)
