"""The checks that changes of assertions, incidents and contracts share."""

from streams.errors import Forbidden, NotFound
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Origin
from streams.model.privileges import Privilege
from streams.model.text import quoted
from streams.projections.health.subjects import subjects_in
from streams.rules.entity_state import EntityState


def covered_value(
    state: EntityState, urn: str, aspect: str, origin: Origin, privilege: Privilege = Privilege.WRITE
) -> Json:
    """The stored value, or an empty one. Raises `Forbidden` unless the sender may change all its subjects."""
    value = state.value(urn, aspect)
    if not all(origin.may_change(it, privilege) for it in subjects_in(aspect, value)):
        raise Forbidden(
            f"{quoted(urn)} is about an entity that this token's {privilege} privilege does not cover"
        )
    return value


def existing_value(state: EntityState, urn: str, aspect: str, origin: Origin) -> Json:
    if not (value := covered_value(state, urn, aspect, origin)):
        raise NotFound(f"{quoted(urn)} does not exist, or has no {aspect}")
    return value


def stamp_of(state: EntityState, origin: Origin) -> Json:
    return {"time": state.now, "actor": origin.actor}
