"""Mutations of structured properties: their definitions, and their values on assets."""

from collections.abc import Sequence
from uuid import uuid4

from streams.api.graphql.engine.fields import Table
from streams.api.graphql.engine.nodes import Request
from streams.api.graphql.resolvers.mutations.shapes import creating, deleting, picked, updating
from streams.model.curation import ChangeItems, Edit, Now, Require, SetFields, Target
from streams.model.metamodel.schema import Json

_DEFINITION, _VALUES = "propertyDefinition", "structuredProperties"
_DESCRIBED = ("displayName", "description", "immutable")


def _value(given: Json) -> Json:
    """With both members or neither, the aspect's validator refuses it."""
    return picked(given, string="stringValue", double="numberValue")


def _allowed(values: Sequence[Json]) -> list[Json]:
    return [picked(each, "description") | {"value": _value(each)} for each in values]


def _definition(given: Json) -> Json:
    own = ("qualifiedName", "valueType", "cardinality", "entityTypes", "allowedPlatforms", "typeQualifier")
    allowed = {"allowedValues": _allowed(given["allowedValues"])} if "allowedValues" in given else {}
    return picked(given, *_DESCRIBED, *own) | allowed


def _settings(given: Json) -> list[Edit]:
    settings = given.get("settings", {})
    if settings.get("showInAssetSummary") is False:
        settings = settings | {"hideInAssetSummaryWhenEmpty": False}
    return [SetFields("structuredPropertySettings", settings)]


def _create(request: Request, given: Json) -> str:
    """The id and the qualified name each stand in for the other."""
    name = given.get("qualifiedName") or given.get("id") or str(uuid4())
    given = given | {"id": given.get("id") or name, "qualifiedName": name}
    return str(creating("structuredProperty", _DEFINITION, _definition, _settings)(request, given))


def _update(given: Json) -> list[Edit]:
    cardinality = {"cardinality": "MULTIPLE"} if given.get("setCardinalityAsMultiple") else {}
    types = given.get("typeQualifier", {}).get("newAllowedTypes", ())
    return [
        SetFields(_DEFINITION, picked(given, *_DESCRIBED) | cardinality),
        ChangeItems(_DEFINITION, ("entityTypes",), given.get("newEntityTypes", ())),
        ChangeItems(_DEFINITION, ("allowedPlatforms",), given.get("newAllowedPlatforms", ())),
        ChangeItems(_DEFINITION, ("typeQualifier", "allowedTypes"), types),
        ChangeItems(
            _DEFINITION, ("allowedValues",), _allowed(given.get("newAllowedValues", ())), key=("value",)
        ),
        *_settings(given),
    ]


def assignments(params: Sequence[Json]) -> list[Edit]:
    """Sets the values in a list of `StructuredPropertyInputParams`. They lose any attribution."""
    entries = [
        {
            "propertyUrn": it["structuredPropertyUrn"],
            "values": list(map(_value, it["values"])),
            "attribution": None,
        }
        for it in params
    ]
    changed = {"lastModified": Now.STAMP}
    new = changed | {"created": Now.STAMP}
    return [
        Require([it["structuredPropertyUrn"] for it in params], ("structuredProperty",)),
        ChangeItems(_VALUES, ("properties",), entries, (), ("propertyUrn",), new, changed),
    ]


def _upsert(request: Request, given: Json) -> Json | None:
    return _assign(request, given["assetUrn"], assignments(given["structuredPropertyInputParams"]))


def _remove(request: Request, given: Json) -> Json | None:
    gone = [{"propertyUrn": urn} for urn in given["structuredPropertyUrns"]]
    edit = ChangeItems(_VALUES, ("properties",), remove=gone, key=("propertyUrn",))
    return _assign(request, given["assetUrn"], [edit])


def _assign(request: Request, asset: str, edits: Sequence[Edit]) -> Json | None:
    """Answers with all of the asset's properties, if the token may read them."""
    (urn,) = request.services.curate([Target(asset)], *edits)
    if not request.services.authorizer.can_read(urn):
        return None
    request.known.clear()  # an earlier mutation's reply may have read the asset
    entries = request.nodes([urn])[0].field(_VALUES, "properties") or ()
    return {"properties": [entry | {"associatedUrn": urn} for entry in entries]}


FIELDS: Table = {
    "Mutation": {
        "createStructuredProperty": _create,
        "updateStructuredProperty": updating(_update),
        "deleteStructuredProperty": deleting("structuredProperty", with_references=False),
        "upsertStructuredProperties": _upsert,
        "removeStructuredProperties": _remove,
    }
}
