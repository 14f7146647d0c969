"""Moves and soft-deletes entities that people arrange in trees: domains, the glossary and documents."""

from functools import partial

from streams.model.curation import MAX_TARGETS, PARENT_IN, SetFields, SetRemoved
from streams.model.metamodel.annotations import value_at
from streams.model.text import quoted
from streams.model.urns.identity import identify
from streams.model.urns.urn import entity_type_of
from streams.rules.curation.changes import Changes, refusal
from streams.rules.curation.values import with_fields
from streams.rules.entity_state import EntityState


def move(changes: Changes, urn: str, parent: str | None) -> None:
    """Gives the entity another parent. Refuses a cycle."""
    state, entity_type = changes.state, entity_type_of(urn)
    if (field := PARENT_IN.get(entity_type)) is None:
        raise refusal(f"a {entity_type} has no parent that can be changed")
    value: object = parent
    if parent is not None:
        changes.require_named(parent, field.parent_type)
        value = parent = identify(state.model, parent)[0]
        # With these locked, two moves at once cannot close a cycle, and a delete cannot miss a new child.
        state.require_locks(ancestors := _with_ancestors(state, parent))
        if urn in ancestors:
            raise refusal(f"{quoted(urn)} cannot be moved under itself or one of its descendants")
        if entity_type == "document" and changes.may_see(parent) and state.is_removed(parent):
            raise refusal(f"the parent {quoted(parent)} is deleted")
        for name in reversed(field.path[1:]):
            value = {name: value}
    edit = SetFields(field.aspect, {field.path[0]: value})
    changes.change(urn, field.aspect, partial(with_fields, edit, changes.stamp))


def set_removed(changes: Changes, urns: list[str], edit: SetRemoved) -> None:
    for urn in _with_descendants(changes.state, urns) if edit.with_descendants else urns:
        changes.change(
            urn,
            "status",
            lambda old: old if old.get("removed", False) == edit.removed else old | {"removed": edit.removed},
        )


def _with_ancestors(state: EntityState, urn: str) -> set[str]:
    """It stops at a cycle, which an ingestion can have made."""
    found: set[str] = set()
    above: str | None = urn
    while above and above not in found and (field := PARENT_IN.get(entity_type_of(above))):
        found.add(above)
        above = value_at(state.value(above, field.aspect), field.path)
    return found


def _with_descendants(state: EntityState, urns: list[str]) -> list[str]:
    found, level = dict.fromkeys(urns), urns
    while level := [urn for urn in state.children_of(level) if urn not in found]:
        found |= dict.fromkeys(level)
        if len(found) > MAX_TARGETS:
            raise refusal(f"this would delete over {MAX_TARGETS} entities; delete a part of the tree first")
    state.require_locks(found)
    return list(found)
