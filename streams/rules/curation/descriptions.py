"""Finds where to write the description that a page shows, and refuses to replace one that was not seen."""

from collections.abc import Sequence

from streams.errors import Cause, Refusal
from streams.model.curation import Redescribe, Target
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Entity
from streams.model.privileges import Privilege
from streams.model.urns.identity import identify
from streams.model.urns.urn import entity_type_of
from streams.projections.views.columns import columns_of
from streams.projections.views.curated_items import COLUMN_EDITS
from streams.projections.views.descriptions import description_of
from streams.projections.views.siblings import Group, merged_aspect
from streams.rules.curation.changes import Changes, refusal
from streams.rules.entity_state import EntityState

_EDITED = "editableDatasetProperties"


def targets_of(changes: Changes, target: Target, edit: Redescribe) -> list[Target]:
    """The siblings that hold an edit, whose older text would else show again later; or the target itself."""
    changes.require(target.urn)
    # With the group locked, the second of two edits sees the first, whichever sibling each one names.
    changes.state.require_locks(edit.group)
    if target.column is None:
        shown, holders = _of_entity(changes.state, target.urn, edit.group)
    else:
        shown, holders, target = _of_column(changes.state, target.urn, target.column, edit)
    if shown not in (edit.seen, edit.text):
        raise Refusal(Cause.CONDITION_FAILED, "the description has been changed since it was read")
    return [it for it in holders if changes.origin.may_change(it.urn, Privilege.WRITE)] or [target]


def _of_entity(state: EntityState, urn: str, members: Sequence[str]) -> tuple[str, list[Target]]:
    def value(aspect: str) -> Json | None:
        return merged_aspect(urn, _group(state, members, aspect), aspect)

    holders = [Target(it) for it in members if state.value(it, _EDITED).get("description")]
    return description_of(identify(state.model, urn)[1], value) or "", holders


def _of_column(state: EntityState, urn: str, name: str, edit: Redescribe) -> tuple[str, list[Target], Target]:
    group = _group(state, edit.group, "schemaMetadata", COLUMN_EDITS)
    column = next((it for it in columns_of(urn, group, {}, lambda _: False) if it.name == name), None)
    if column is None:
        raise refusal("the column is no longer in the table")
    names = column.stored_on or {urn: name}
    own = urn if urn in names else next(iter(names))
    holders = [Target(it, names.get(it, name)) for it in (column.edited_on,) if it]
    # With neither an edit nor a connector's text, the page shows that of the column's own entity.
    return column.description or edit.seen, holders, Target(own, names[own])


def _group(state: EntityState, members: Sequence[str], *aspects: str) -> Group:
    def entity(urn: str) -> Entity:
        stored = {name: it for name in aspects if (it := state.aspect(urn, name))}
        return Entity(urn, entity_type_of(urn), 0, stored)

    return {urn: entity(urn) for urn in members}
