"""Converts a schema facet's fields to DataHub's, nested ones included."""

import re
from collections.abc import Iterator

from streams.model.metamodel.schema import Json
from streams.translate.openlineage.events import Field

_NAMES = {
    "String": "string str text varchar char character nvarchar nchar uuid clob",
    "Number": "int integer long short byte bigint smallint tinyint uint float double real decimal "
    "numeric number bignumeric serial bigserial",
    "Boolean": "boolean bool",
    "Date": "date",
    "Time": "timestamp timestamptz datetime time timetz",
    "Bytes": "binary varbinary bytes bytea blob",
    "Array": "array list",
    "Map": "map",
    "Record": "struct row record object",
    "Enum": "enum",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_FIRST_WORD = re.compile(r"[a-z]*")


def schema_fields(fields: list[Field]) -> list[Json]:
    """The fields, each path once: a join can give two columns one name, which DataHub refuses."""
    return list({field["fieldPath"]: field for field in _flatten(fields, "")}.values())


def _flatten(fields: list[Field], prefix: str) -> Iterator[Json]:
    for field in fields:
        if not field.name.strip():
            continue
        native = field.type or ""
        word = _FIRST_WORD.match(native.lower())
        kind = _KINDS.get(word[0] if word else "", "Record" if field.fields else "Null")
        yield {
            "fieldPath": prefix + field.name,
            "nativeDataType": native,
            "type": {"type": {f"com.linkedin.schema.{kind}Type": {}}},
            **({"description": field.description} if field.description else {}),
        }
        yield from _flatten(field.fields or [], f"{prefix}{field.name}.")
