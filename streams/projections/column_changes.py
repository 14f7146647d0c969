"""Which columns a new schema takes away from their readers."""

from typing import Literal, NamedTuple

from streams.model.columns import column_name
from streams.model.schema import Json


class BrokenColumn(NamedTuple):
    field_path: str
    change: Literal["DROPPED", "RETYPED"]
    previous_type: str
    type: str | None


def broken_columns(before: Json, after: Json) -> list[BrokenColumn]:
    """Columns are matched by their plain path, because a full one holds the type."""
    old, new = _by_plain_path(before), _by_plain_path(after)
    broken = []
    for path, fields in old.items():
        was = fields[0]
        if path not in new:
            broken.append(BrokenColumn(was["fieldPath"], "DROPPED", was["nativeDataType"], None))
        elif set(map(_type, fields)) != set(map(_type, new[path])):
            broken.append(
                BrokenColumn(
                    was["fieldPath"], "RETYPED", was["nativeDataType"], new[path][0]["nativeDataType"]
                )
            )
    return broken


def _by_plain_path(schema: Json) -> dict[str, list[Json]]:
    """The members of a union share one plain path."""
    fields: dict[str, list[Json]] = {}
    for field in schema.get("fields", ()):
        fields.setdefault(column_name(field["fieldPath"]), []).append(field)
    return fields


def _type(field: Json) -> tuple[str, ...]:
    return field["nativeDataType"].lower(), *field["type"]["type"]
