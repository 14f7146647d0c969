"""Assigns a form to an entity, and keeps in its `forms` aspect what is answered and verified."""

from collections.abc import Sequence

from streams.errors import Forbidden
from streams.model.curation import MEMBERSHIPS, AnswerPrompt
from streams.model.metamodel.schema import Json
from streams.model.ownership import ownership_type_urn
from streams.model.text import quoted
from streams.model.urns.columns import column_id_in
from streams.model.urns.urn import SYSTEM_ACTOR
from streams.rules.curation.changes import Changes, refusal
from streams.rules.curation.columns import columns_in_schema, field_path

FORMS, INFO = "forms", "formInfo"
_FORM_LISTS = ("incompleteForms", "completedForms")
_PROMPT_LISTS = ("incompletePrompts", "completedPrompts")
_FIELD_LISTS = ("incompleteFieldPrompts", "completedFieldPrompts")
_FOR_COLUMNS = "FIELDS_STRUCTURED_PROPERTY"


def assign(changes: Changes, urns: Sequence[str], form: str) -> None:
    info = _info(changes, form)
    for urn in urns:
        changes.change(urn, FORMS, lambda old: with_form(form, info, changes.stamp, old))


def with_form(form: str, info: Json, stamp: Json, old: Json) -> Json:
    """Adds the form with every prompt open. One that is there keeps its answers."""
    if _find(old, _FORM_LISTS, "urn", form):
        return old
    prompts = [{"id": it["id"], "lastModified": stamp} for it in info.get("prompts", ())]
    return _placed(old, _FORM_LISTS, "urn", {"urn": form, "incompletePrompts": prompts}, False)


def answer(changes: Changes, urn: str, edit: AnswerPrompt) -> None:
    """Notes the answer. The form is complete once all of its required prompts are."""
    info, forms = _info(changes, edit.form), changes.value(urn, FORMS)
    _check_answer(info, edit)
    assigned = _assigned(forms, urn, edit.form)
    now: Json = {"id": edit.prompt, "lastModified": changes.stamp}
    prompt, is_answered = _find(assigned, _PROMPT_LISTS, "id", edit.prompt) | now, True
    if edit.column is not None:
        before = prompt.get("fieldAssociations", {})
        prompt["fieldAssociations"], is_answered = _with_column(changes, urn, edit.column, before)
    assigned = _placed(assigned, _PROMPT_LISTS, "id", prompt, is_answered)
    answered = {it["id"] for it in assigned["completedPrompts"]}
    is_complete = all(it["id"] in answered for it in info["prompts"] if it.get("required"))
    forms = _placed(forms, _FORM_LISTS, "urn", assigned, is_complete)
    changes.change(urn, FORMS, lambda _: forms if is_complete else _unverified(forms, edit.form))


def verify(changes: Changes, urn: str, form: str) -> None:
    info, forms, actor = _info(changes, form), changes.value(urn, FORMS), changes.origin.actor
    if info.get("type") != "VERIFICATION":
        raise refusal(f"{quoted(form)} is not of the type VERIFICATION")
    _assigned(forms, urn, form)
    # While tokens are off, the caller is not known.
    if actor != SYSTEM_ACTOR and not _is_assignee(changes, urn, info.get("actors", {})):
        raise Forbidden(f"{quoted(form)} is not assigned to {actor} for {quoted(urn)}")
    if not _find(forms, ["completedForms"], "urn", form):
        raise refusal(f"{quoted(form)} is not complete for {quoted(urn)}; answer its required prompts first")
    forms = _unverified(forms, form)
    forms["verifications"].append({"form": form, "lastModified": changes.stamp})
    changes.change(urn, FORMS, lambda _: forms)


def _info(changes: Changes, form: str) -> Json:
    changes.require_named(form, "form")
    if not changes.may_see(form):
        raise Forbidden(f"this token's read privilege does not cover {quoted(form)}")
    if not (info := changes.value(form, INFO)):
        raise refusal(f"{quoted(form)} has no {INFO}")
    return info


def _assigned(forms: Json, urn: str, form: str) -> Json:
    if not (assigned := _find(forms, _FORM_LISTS, "urn", form)):
        raise refusal(f"{quoted(form)} is not assigned to {quoted(urn)}")
    return assigned


def _check_answer(info: Json, edit: AnswerPrompt) -> None:
    if not (prompt := _find(info, ["prompts"], "id", edit.prompt)):
        raise refusal(f"{quoted(edit.form)} has no prompt {quoted(edit.prompt)}")
    name = f"the prompt {quoted(edit.prompt)}"
    if prompt["type"] != edit.type:
        raise refusal(f"{name} is of the type {prompt['type']}, not {edit.type}")
    if (edit.column is not None) != (edit.type == _FOR_COLUMNS):
        raise refusal(f"{name} {'needs a' if edit.column is None else 'takes no'} fieldPath")
    if edit.property is None:
        raise refusal(f"{name} needs structuredPropertyParams, with at least one value")
    if (asked := prompt.get("structuredPropertyParams", {}).get("urn", edit.property)) != edit.property:
        raise refusal(f"{name} asks for {quoted(asked)}, not {quoted(edit.property)}")


def _with_column(changes: Changes, urn: str, name: str, old: Json) -> tuple[Json, bool]:
    """Notes one column's answer, in place of any under another spelling. Says whether all have one."""
    schema, path = columns_in_schema(changes.state, urn), field_path(changes.state, urn, name)
    column = column_id_in(path, schema)
    new = {
        array: [it for it in old.get(array, ()) if column_id_in(it["fieldPath"], schema) != column]
        for array in _FIELD_LISTS
    }
    answered = new["completedFieldPrompts"]
    answered.append({"fieldPath": path, "lastModified": changes.stamp})
    return new, schema.keys() <= {column_id_in(it["fieldPath"], schema) for it in answered}


def _is_assignee(changes: Changes, urn: str, actors: Json) -> bool:
    actor, types = changes.origin.actor, actors.get("ownershipTypes")
    assignees = {*actors.get("users", ()), *actors.get("groups", ())}
    if actors.get("owners", True):
        owners = changes.value(urn, "ownership").get("owners", ())
        assignees.update(it["owner"] for it in owners if not types or ownership_type_urn(it) in types)
    groups = [it for name, array in MEMBERSHIPS.items() for it in changes.value(actor, name).get(array, ())]
    return not assignees.isdisjoint([actor, *groups])


def _unverified(forms: Json, form: str) -> Json:
    return forms | {"verifications": [it for it in forms.get("verifications", ()) if it["form"] != form]}


def _find(record: Json, arrays: Sequence[str], key: str, wanted: str) -> Json:
    return next((it for array in arrays for it in record.get(array, ()) if it[key] == wanted), {})


def _placed(record: Json, arrays: tuple[str, str], key: str, item: Json, is_complete: bool) -> Json:
    """Puts the item in the array of the incomplete or of the complete ones, and takes it out of the other."""
    lists = {array: [it for it in record.get(array, ()) if it[key] != item[key]] for array in arrays}
    lists[arrays[is_complete]].append(item)
    return record | lists
