"""The schemas of the topics' values."""

from functools import cache
from typing import Any

import fastavro

from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json

_EMBEDDED = {
    "FailedMetadataChangeProposal": "MetadataChangeProposal",
    "FailedMetadataChangeEvent": "MetadataChangeEvent",
}


@cache
def envelope_schema(model: Model, name: str) -> Json:
    """An envelope's schema, with the DataHub records that it only names written out, as a registry needs."""
    if name not in _EMBEDDED:
        return model.envelopes[name]
    named: Json = {}
    fastavro.parse_schema(model.envelopes[_EMBEDDED[name]], named)
    return dict(_define_on_first_use(model.envelopes[name], named, set()))


def field_schemas(schema: Json) -> dict[str, Json]:
    """Gives each field of a record as a record of its own. Their encodings, joined, are that of the whole."""
    named: Json = {}
    parsed: Any = fastavro.parse_schema(schema, named)
    return {
        field["name"]: _define_on_first_use(
            {"type": "record", "name": "Field", "fields": [field]}, named, set()
        )
        for field in parsed["fields"]
    }


def _define_on_first_use(schema: Any, named: Json, defined: set[str]) -> Any:
    if isinstance(schema, list):
        return [_define_on_first_use(each, named, defined) for each in schema]
    if isinstance(schema, str):
        return _define_on_first_use(named[schema], named, defined) if schema in named else schema
    if schema["type"] in ("record", "enum", "fixed") and "name" in schema:
        if schema["name"] in defined:
            return schema["name"]
        defined.add(schema["name"])
    written = {key: value for key, value in schema.items() if not key.startswith("__")}
    for key in {"items", "values"} & written.keys():
        written[key] = _define_on_first_use(written[key], named, defined)
    if "fields" in written:
        written["fields"] = [
            field | {"type": _define_on_first_use(field["type"], named, defined)}
            for field in written["fields"]
        ]
    return written
