"""Shows a search document as DataHub's index would have it: by the annotations' names, with flags."""

from collections.abc import Container
from typing import Any

from streams.model.metamodel.annotations import EACH
from streams.model.metamodel.registry import EntitySpec
from streams.model.metamodel.schema import Json
from streams.projections.search.documents import RUN_IDS
from streams.projections.search.fields import PROPERTIES, Kind, SearchField, Shape, search_fields

_PREFIXES = tuple(Kind)


def as_datahub_document(entity: EntitySpec, document: Json, hidden: Container[str]) -> Json:
    """Leaves out the fields that only serve matching and ranking, and the properties with a hidden key."""
    shown = {name.partition("_")[2]: value for name, value in document.items() if name.startswith(_PREFIXES)}
    flags: dict[str, bool] = {}
    for field in (field for aspect in entity.aspects.values() for field in search_fields(aspect)):
        values = _as_list(document.get(field.indexed_as, []))
        if field.shape is Shape.BOOLEAN:
            values = [each == "true" for each in values]
        if values:
            shown.pop(field.indexed_as.partition("_")[2], None)
            shown[field.name] = values if len(values) > 1 or _is_list(field) else values[0]
        if field.has_name:
            flags[field.has_name] = flags.get(field.has_name) or any(each is not False for each in values)
    for each in (it for it in document.get("properties", ()) if it["key"] not in hidden):
        shown.setdefault(f"{PROPERTIES}.{each['key']}", []).extend([*each["text"], *each["number"]])
    return shown | flags | {"urn": document["urn"], "runId": _as_list(document.get(RUN_IDS, []))}


def _is_list(field: SearchField) -> bool:
    return field.shape is Shape.MAP or (EACH in field.path and field.shape is not Shape.PATH)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
