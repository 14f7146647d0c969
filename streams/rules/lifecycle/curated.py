"""The delete of an entity that people curate, such as a tag, a domain or a group."""

from streams.errors import Cause, Refusal
from streams.model.ownership import SYSTEM_TYPE_PREFIX
from streams.model.pipeline.records import Origin
from streams.model.text import quoted
from streams.rules.entity_state import EntityState
from streams.rules.lifecycle import deletes


def delete_curated(state: EntityState, urn: str, origin: Origin) -> bool:
    """Erases the entity, and says whether it is gone. Refuses a parent, and a system user.

    A built-in type of ownership is only soft-deleted: the next start would create it again.
    """
    if children := sum(not state.is_removed(child) for child in state.children_of([urn]) if child != urn):
        reason = f"{quoted(urn)} has children ({children}); move or delete them first"
        raise Refusal(Cause.BROKEN_RULE, reason)
    stays = urn.startswith(SYSTEM_TYPE_PREFIX)
    outcome = (
        deletes.set_removed(state, urn, True, origin) if stays else deletes.erase_entity(state, urn, origin)
    )
    if outcome.refusal:
        raise outcome.refusal
    return not stays
