"""What one step of a hook does to its entities."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from streams.errors import Refusal
from streams.model.metamodel.schema import Json
from streams.model.pipeline.hooks import DEFINITION, FILTER, Hook, HookKind
from streams.model.pipeline.records import ChangeType, Proposal, propose
from streams.model.privileges import Privilege
from streams.rules import decide
from streams.rules.curation.changes import refusal
from streams.rules.curation.forms import FORMS, INFO, with_form
from streams.rules.entity_state import EntityState
from streams.rules.lineage.claims import BY_HAND
from streams.rules.proposals.side_effects import note_refused

VALUES = "structuredProperties"


def take_step(state: EntityState, hook: Hook, urns: Sequence[str], fault: str | None = None) -> Hook:
    """Changes the hook's next entities, and returns the hook as it then stands. With none, it ends.

    They and the hook's own entity are locked. `fault` says why a form's filter cannot be searched for.
    """
    if hook.kind is HookKind.ASSIGN_FORM:
        goes_on = _assign_form(state, hook, urns, fault)
    else:
        goes_on = _remove_values(state, hook, urns)
    hook = replace(hook, after=urns[-1]) if goes_on and urns else replace(hook, is_done=True)
    state.writes.hooks.append(hook)
    return hook


def _assign_form(state: EntityState, hook: Hook, urns: Sequence[str], fault: str | None) -> bool:
    stored, info = state.aspect(hook.urn, FILTER), state.value(hook.urn, INFO)
    if stored is None or stored.revision != hook.filter_revision:
        return False
    if fault or not info:
        # A replay of this failure queues the hook again.
        again = propose(hook.urn, FILTER, None, ChangeType.RESTATE)
        _note(state, hook, again, refusal(f"the form cannot be assigned: {fault or f'it has no {INFO}'}"))
        return False
    stamp = {"time": state.now, "actor": hook.origin.actor}
    _change_each(state, hook, urns, FORMS, Privilege.WRITE, partial(with_form, hook.urn, info, stamp))
    return True


def _remove_values(state: EntityState, hook: Hook, urns: Sequence[str]) -> bool:
    # Once the property is defined again, a value may have been sent for the new definition.
    if state.aspect(hook.urn, DEFINITION):
        return False
    # An ingestion's write would have the values put back, if the property is also soft-deleted.
    by_hand = replace(hook, system_metadata=BY_HAND)
    _change_each(state, by_hand, urns, VALUES, Privilege.DELETE, partial(_without_values, hook.urn))
    return True


def _without_values(urn: str, old: Json) -> Json:
    return old and old | {"properties": [it for it in old["properties"] if it["propertyUrn"] != urn]}


def _change_each(
    state: EntityState,
    hook: Hook,
    urns: Sequence[str],
    aspect: str,
    privilege: Privilege,
    change: Callable[[Json], Json],
) -> None:
    for urn in urns:
        # The search index may still list an entity that is gone.
        if not (state.exists(urn) and hook.origin.may_change(urn, privilege)):
            continue
        old = state.value(urn, aspect)
        if (new := change(old)) != old:
            proposal = propose(urn, aspect, new, system_metadata=hook.system_metadata)
            if refused := decide.apply(state, proposal, hook.origin).refusal:
                _note(state, hook, proposal, refused)


def _note(state: EntityState, hook: Hook, proposal: Proposal, refused: Refusal) -> None:
    note_refused(state, proposal, hook.origin, refused, f"a change of {hook.urn}")
