"""What one step of a hook does to its entities."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from streams.errors import Refusal
from streams.model.metamodel.schema import Json
from streams.model.pipeline.hooks import DEFINITION, FILTER, Hook, HookKind
from streams.model.pipeline.records import ChangeType, Proposal, propose
from streams.model.privileges import Privilege
from streams.model.text import quoted
from streams.model.validation.misfits import VALUE_ERRORS, explain
from streams.rules import decide
from streams.rules.aspects.property_values import VALUES, removal_of_values
from streams.rules.curation.changes import refusal
from streams.rules.curation.forms import FORMS, INFO, with_form
from streams.rules.entity_state import EntityState
from streams.rules.proposals.side_effects import note_refused


def take_step(state: EntityState, hook: Hook, urns: Sequence[str], fault: Refusal | None = None) -> Hook:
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


def _assign_form(state: EntityState, hook: Hook, urns: Sequence[str], fault: Refusal | None) -> bool:
    stored, info = state.aspect(hook.urn, FILTER), state.value(hook.urn, INFO)
    if stored is None or stored.revision != hook.filter_revision:
        return False
    # A replay of this queues the hook again.
    again = propose(hook.urn, FILTER, None, ChangeType.RESTATE, hook.system_metadata)
    if fault := fault or (None if info else refusal(f"it has no {INFO}")):
        _note(state, hook, again, Refusal(fault.cause, f"the form cannot be assigned: {fault.reason}"))
        return False

    def assignment(urn: str, old: Json) -> Proposal | None:
        new = with_form(hook.urn, info, {"time": state.now, "actor": hook.origin.actor}, old)
        return None if new == old else propose(urn, FORMS, new, system_metadata=hook.system_metadata)

    _change_each(state, hook, urns, FORMS, Privilege.WRITE, assignment, lambda _: again)
    return True


def _remove_values(state: EntityState, hook: Hook, urns: Sequence[str]) -> bool:
    # Once the property is defined again, a value may have been sent for the new definition.
    if state.aspect(hook.urn, DEFINITION):
        return False

    def removal(urn: str) -> Proposal:
        return removal_of_values(urn, hook.urn)

    def if_held(urn: str, old: Json) -> Proposal | None:
        is_held = any(it["propertyUrn"] == hook.urn for it in old.get("properties", ()))
        return removal(urn) if is_held else None

    _change_each(state, hook, urns, VALUES, Privilege.DELETE, if_held, removal)
    return True


def _change_each(
    state: EntityState,
    hook: Hook,
    urns: Sequence[str],
    aspect: str,
    privilege: Privilege,
    change: Callable[[str, Json], Proposal | None],
    retry: Callable[[str], Proposal],
) -> None:
    """Applies each entity's `change`. After an error, its `retry` is kept as a failure."""
    for urn in urns:
        # The search index may still list an entity that is gone.
        if not (state.exists(urn) and hook.origin.may_change(urn, privilege)):
            continue
        stored = state.aspect(urn, aspect)
        try:
            proposal = change(urn, stored.value() if stored else {})
            if proposal and (refused := decide.apply(state, proposal, hook.origin).refusal):
                _note(state, hook, proposal, refused)
        except VALUE_ERRORS as error:
            fault = explain(state.model, error, [(aspect, stored.json if stored else None)])
            _note(state, hook, retry(urn), Refusal(fault.cause, f"{quoted(urn)}: {fault.reason}"))


def _note(state: EntityState, hook: Hook, proposal: Proposal, refused: Refusal) -> None:
    note_refused(state, proposal, hook.origin, refused, f"a change of {hook.urn}")
