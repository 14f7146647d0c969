"""Mutations of forms, and whether a form is the caller's to fill in."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from uuid import uuid4

from streams.api.graphql.engine.fields import InEntity, Table
from streams.api.graphql.engine.nodes import Node, Request
from streams.api.graphql.resolvers.mutations.properties import assignments
from streams.api.graphql.resolvers.mutations.shapes import (
    creating,
    deleting,
    editing,
    named,
    picked,
    updating,
)
from streams.errors import BadRequest
from streams.model.curation import (
    MEMBERSHIPS,
    AnswerPrompt,
    AssignForm,
    ChangeItems,
    Edit,
    Replace,
    Require,
    SetFields,
    Step,
    Target,
    VerifyForm,
)
from streams.model.metamodel.schema import Json
from streams.model.queries.filters import parse_filter
from streams.model.text import quoted

_INFO = "formInfo"


def _info(given: Json) -> Json:
    return named(given) | picked(given, "type")


def _prompt(given: Json) -> Json:
    if "structuredPropertyParams" not in given:
        raise BadRequest(f"the prompt {quoted(given['title'])} needs structuredPropertyParams")
    return {"description": None, "required": False} | given | {"id": given.get("id") or str(uuid4())}


def _change_prompts(add: Sequence[Json], remove: Sequence[str] = ()) -> list[Edit]:
    prompts = list(map(_prompt, add))
    if twice := [name for name, count in Counter(it["id"] for it in prompts).items() if count > 1]:
        raise BadRequest(f"two prompts have the id {quoted(twice[0])}")
    return [
        Require([it["structuredPropertyParams"]["urn"] for it in prompts], ("structuredProperty",)),
        ChangeItems(_INFO, ("prompts",), prompts, [{"id": name} for name in remove], key=("id",)),
    ]


def _change_actors(given: Json, adding: str) -> list[Edit]:
    """`adding` ends the names of the input's lists of actors to add."""
    edits: list[Edit] = [SetFields(_INFO, picked(given, "owners"), ("actors",))]
    for array, entity_type in (("users", "corpuser"), ("groups", "corpGroup")):
        add, remove = given.get(array + adding, ()), given.get(f"{array}ToRemove", ())
        edits += Require(add, (entity_type,)), ChangeItems(_INFO, ("actors", array), add, remove)
    return edits


def _first_parts(given: Json) -> list[Edit]:
    return _change_prompts(given.get("prompts", ())) + _change_actors(given.get("actors", {}), "")


def _update(given: Json) -> list[Edit]:
    return [
        SetFields(_INFO, _info(given)),
        *_change_prompts(given.get("promptsToAdd", ()), given.get("promptsToRemove", ())),
        *_change_actors(given.get("actors", {}), "ToAdd"),
    ]


def _remove(given: Json) -> list[Edit]:
    keys = {"incompleteForms": "urn", "completedForms": "urn", "verifications": "form"}
    return [
        ChangeItems("forms", (array,), remove=[{key: given["formUrn"]}], key=(key,))
        for array, key in keys.items()
    ]


def _assign_by_filter(request: Request, given: Json) -> bool:
    branches = [{"and": list(map(asdict, branch))} for branch in parse_filter(given["orFilters"])]
    edit = Replace("dynamicFormAssignment", {"filter": {"or": branches}})
    request.services.curate([Target(given["formUrn"])], edit, types=("form",))
    return True


def _submit(request: Request, given: Json) -> bool:
    urn, column, params = given["urn"], given.get("fieldPath"), given.get("structuredPropertyParams", {})
    answered = params["structuredPropertyUrn"] if params.get("values") else None
    answer = AnswerPrompt(given["formUrn"], given["promptId"], given["type"], answered, column)
    values = Step([Target(urn, column)], assignments([params] if params else []))
    request.services.curate_in_steps([Step([Target(urn)], [answer]), values])
    return True


def _is_assigned_to_me(node: Node, actors: Json) -> bool | None:
    """Owners do not count, as a form has many entities. None if the token may not read its own groups."""
    authorizer = node.services.authorizer
    if authorizer.actor in actors.get("users", ()):
        return True
    if not (groups := set(actors.get("groups", ()))):
        return False
    if not authorizer.can_read(authorizer.actor):
        return None
    (me,) = node.request.nodes([authorizer.actor])
    return any(groups.intersection(me.field(*each) or ()) for each in MEMBERSHIPS.items())


FIELDS: Table = {
    "FormActorAssignment": {"isAssignedToMe: Boolean": InEntity(_is_assigned_to_me)},
    "Mutation": {
        "createForm": creating("form", _INFO, _info, _first_parts),
        "updateForm": updating(_update, "form"),
        "deleteForm": deleting("form"),
        "batchAssignForm": editing(lambda it: [AssignForm(it["formUrn"])]),
        "batchRemoveForm": editing(_remove),
        "createDynamicFormAssignment": _assign_by_filter,
        "submitFormPrompt": _submit,
        "verifyForm": editing(lambda it: [VerifyForm(it["formUrn"])]),
    },
}
