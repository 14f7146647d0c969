"""Mutations that replace whole aspects, such as `updateDataset`, and those that patch any aspect."""

from collections.abc import Sequence
from functools import partial
from uuid import uuid4

import orjson

from streams.api.graphql.engine.fields import Table
from streams.api.graphql.engine.nodes import Request
from streams.api.graphql.resolvers.mutations.assets import deprecation
from streams.api.graphql.resolvers.mutations.shapes import named, owner_roles, picked, text_map, updating
from streams.errors import BadRequest, Refusal
from streams.model.curation import ChangeOwners, Edit, Now, Patch, SetFields, Step, Target
from streams.model.metamodel.schema import Json
from streams.model.privileges import Privilege
from streams.model.text import quoted
from streams.model.urns.urn import entity_type_of, make_urn

_UPDATED_TYPES = ("Dataset", "Chart", "Dashboard", "DataFlow", "DataJob", "Notebook")


def _replacements(editable: str, given: Json) -> list[Edit]:
    """Each part of the input replaces what its aspect holds. `editable` is the aspect for a description."""
    edits: list[Edit] = []
    if "ownership" in given:
        edits.append(ChangeOwners(add=owner_roles(given["ownership"]["owners"]), replace=True))
    if (tags := given.get("tags", given.get("globalTags"))) is not None:
        edits.append(SetFields("globalTags", _tags(tags)))
    if "editableProperties" in given:
        edits.append(SetFields(editable, given["editableProperties"]))
    if "deprecation" in given:
        edits += deprecation(given["deprecation"])
    if "institutionalMemory" in given:
        links = list(map(_link, given["institutionalMemory"]["elements"]))
        edits.append(SetFields("institutionalMemory", {"elements": links}))
    if "editableSchemaMetadata" in given:
        columns = list(map(_column, given["editableSchemaMetadata"]["editableSchemaFieldInfo"]))
        edits.append(SetFields("editableSchemaMetadata", {"editableSchemaFieldInfo": columns}))
    return edits


def _tags(given: Json) -> Json:
    return {"tags": [{"tag": urn} for urn in dict.fromkeys(it["tag"]["urn"] for it in given.get("tags", ()))]}


def _link(given: Json) -> Json:
    stamp = {"time": given.get("createdAt", Now.TIME), "actor": given["author"]}
    return {"url": given["url"], "description": given.get("description", ""), "createStamp": stamp}


def _column(given: Json) -> Json:
    tags = {"globalTags": _tags(given["globalTags"])} if "globalTags" in given else {}
    return picked(given, "fieldPath", "description") | tags


def _update_datasets(request: Request, given: Json) -> list[str]:
    steps = [
        Step([Target(it["urn"])], _replacements("editableDatasetProperties", it["update"]), ("dataset",))
        for it in given["input"]
    ]
    return request.services.curate_in_steps(steps)


def _update_tag(given: Json) -> list[Edit]:
    return [SetFields("tagProperties", named(given)), *_replacements("tagProperties", given)]


def _patch_entities(request: Request, inputs: Sequence[Json]) -> list[Json]:
    """As in DataHub, a refusal is a result and not an error. It applies to every patch."""
    request.services.authorizer.require(Privilege.WRITE)
    urns = list(map(_patched_urn, inputs))
    steps = [Step([Target(urn)], [_patch(it)], exists=None) for urn, it in zip(urns, inputs, strict=True)]
    outcome: Json = {"success": True}
    try:
        request.services.curate_in_steps(steps)
    except Refusal as refusal:
        outcome = {"success": False, "error": refusal.reason}
    return [outcome | {"urn": urn, "name": _new_name(it)} for urn, it in zip(urns, inputs, strict=True)]


def _patched_urn(given: Json) -> str:
    urn, entity_type = given.get("urn"), given.get("entityType")
    if not urn and entity_type not in ("glossaryTerm", "glossaryNode"):
        raise BadRequest("urn is needed, unless entityType is glossaryTerm or glossaryNode")
    if urn and entity_type and entity_type.lower() != entity_type_of(urn).lower():
        raise BadRequest(f"entityType: {quoted(entity_type)} is not the type of {quoted(urn)}")
    return urn or make_urn(given["entityType"], str(uuid4()))


def _patch(given: Json) -> Patch:
    operations = [
        each | {"op": each["op"].lower()} | ({"value": _json(each["value"])} if "value" in each else {})
        for each in given["patch"]
    ]
    keys = {each["arrayField"]: each["keys"] for each in given.get("arrayPrimaryKeys", ())}
    patch = {"patch": operations, "arrayPrimaryKeys": keys} | picked(given, "forceGenericPatch")
    metadata = given.get("systemMetadata", {})
    if "properties" in metadata:
        metadata = metadata | {"properties": text_map(metadata["properties"])}
    return Patch(given["aspectName"], patch, metadata, text_map(given.get("headers", ())))


def _json(text: str) -> object:
    """A value is JSON, or else stands for itself."""
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return text
    return orjson.Fragment(text)


def _new_name(given: Json) -> str | None:
    return next((each.get("value") for each in given["patch"] if each["path"] == "/name"), None)


FIELDS: Table = {
    "Mutation": {
        **{
            f"update{name}": updating(
                partial(_replacements, f"editable{name}Properties"), name[0].lower() + name[1:]
            )
            for name in _UPDATED_TYPES
        },
        "updateDatasets": _update_datasets,
        "updateTag": updating(_update_tag, "tag"),
        "patchEntity": lambda request, given: _patch_entities(request, [given])[0],
        "patchEntities": lambda request, given: _patch_entities(request, given["input"]),
    }
}
