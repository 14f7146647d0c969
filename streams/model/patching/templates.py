"""The patch rules of particular aspects: how their arrays are keyed, and what a first patch starts from."""

from collections.abc import Callable
from typing import NamedTuple

from streams.model.metamodel.schema import Enum, Json, Primitive, Record, Type, Union
from streams.model.urns.urn import parse_urn

NESTED = "␟"  # in a key, steps into a nested field
SOURCE = f"attribution{NESTED}source"
COLUMN_LINEAGE = "com.linkedin.dataset.FineGrainedLineage"


class Keys(NamedTuple):
    """The fields that identify an element of an array. With none, a string is its own key."""

    fields: tuple[str, ...] = ()
    # URN fields that also tell elements apart, and that older clients leave out of the path.
    optional: tuple[str, ...] = ()
    # A key may be all digits, so such a segment is not a position.
    free_text: bool = False
    # A path that leads below a missing element creates that element.
    creates: bool = True


# By the type of the elements, so that an array of tags is keyed alike in every aspect, a custom one too.
_KEYS_BY_ELEMENT = {
    "com.linkedin.common.DocumentationAssociation": Keys((SOURCE,)),
    "com.linkedin.common.GlossaryTermAssociation": Keys(("urn",), (SOURCE,)),
    "com.linkedin.common.InstitutionalMemoryMetadata": Keys(("url",)),
    "com.linkedin.common.Owner": Keys(("owner", "type"), ("typeUrn", SOURCE)),
    "com.linkedin.common.TagAssociation": Keys(("tag",), (SOURCE,)),
    "com.linkedin.dataset.Upstream": Keys(("dataset",)),
    "com.linkedin.domain.DomainAssociation": Keys(("domain",), (SOURCE,)),
    "com.linkedin.form.FormPrompt": Keys(("id",), free_text=True),
    "com.linkedin.schema.EditableSchemaFieldInfo": Keys(("fieldPath",), free_text=True),
    "com.linkedin.schema.SchemaField": Keys(("fieldPath",), free_text=True, creates=False),
    "com.linkedin.structured.PropertyValue": Keys(("value",), free_text=True),
    "com.linkedin.structured.StructuredPropertyValueAssignment": Keys(("propertyUrn",), (SOURCE,)),
}
_KEYS_BY_FIELD = {("com.linkedin.dataset.DatasetProperties", "tags"): Keys(free_text=True)}

# The Python SDK's `for_field(editable=False)` names a field that the schema does not have.
FIELD_ALIASES = {("com.linkedin.schema.SchemaMetadata", "schemaFieldInfo"): "fields"}


def keys_of(owner: Type | None, field: str, element: Type | None) -> Keys | None:
    """The keys of an array's elements, or None if they can be addressed only by position."""
    if isinstance(owner, Record) and (keys := _KEYS_BY_FIELD.get((owner.name, field))):
        return keys
    if isinstance(element, Record):
        is_edge = "destinationUrn" in element.fields
        return _KEYS_BY_ELEMENT.get(element.name, Keys(("destinationUrn",)) if is_edge else None)
    is_text = element == Primitive("string") or isinstance(element, Enum) or is_wrapped_text(element)
    return Keys() if is_text else None


def is_wrapped_text(element: Type | None) -> bool:
    return isinstance(element, Union) and element.members.keys() == {"string"}


def first_value(aspect: str, urn: str, stamp: Json) -> Json:
    """The value that a patch of a missing aspect starts from, less required arrays and audit stamps."""
    make = _FIRST_VALUES.get(aspect)
    return make(urn, stamp) if make else {}


def _empty(*arrays: str) -> Json:
    return {name: [] for name in arrays}


def _untitled(stamp: Json) -> Json:
    return {"title": "", "description": "", "lastModified": {"created": stamp, "lastModified": stamp}}


def _job(urn: str, _: Json) -> Json:
    flow, job_id = parse_urn(urn).parts
    return {"customProperties": {}, "name": job_id, "type": {"string": parse_urn(flow).parts[0]}}


_FIRST_VALUES: dict[str, Callable[[str, Json], Json]] = {
    "chartInfo": lambda _, stamp: _untitled(stamp) | _empty("inputs", "inputEdges"),
    "dashboardInfo": lambda _, stamp: (
        _untitled(stamp) | _empty("charts", "chartEdges", "datasets", "datasetEdges")
    ),
    "dataFlowInfo": lambda urn, _: {"customProperties": {}, "name": parse_urn(urn).parts[1]},
    "dataJobInfo": _job,
    "dataJobInputOutput": lambda *_: _empty(
        "inputDatajobs",
        "inputDatajobEdges",
        "inputDatasetEdges",
        "outputDatasetEdges",
        "inputDatasetFields",
        "outputDatasetFields",
        "fineGrainedLineages",
    ),
    "dataProductProperties": lambda *_: _empty("assets"),
    "datasetProperties": lambda *_: {"customProperties": {}, "tags": []},
    "editableSchemaMetadata": lambda _, stamp: {"created": stamp, "lastModified": stamp},
    "formInfo": lambda *_: {"name": ""},
    "ownership": lambda _, stamp: {"lastModified": stamp},
    "propertyDefinition": lambda urn, _: {
        "qualifiedName": parse_urn(urn).parts[0],
        "valueType": "urn:li:dataType:datahub.string",
    },
    "siblings": lambda *_: {"primary": False},
    "status": lambda *_: {"removed": False},
    "upstreamLineage": lambda *_: _empty("fineGrainedLineages"),
}
