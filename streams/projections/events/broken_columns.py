"""Finds the columns that a new schema drops or retypes."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from streams.model.metamodel.schema import Json
from streams.model.urns.columns import by_column, type_mark


class BrokenColumn(NamedTuple):
    field_path: str
    change: Literal["DROPPED", "RETYPED"]
    previous_type: str
    type: str | None


def broken_columns(before: Json, after: Json) -> list[BrokenColumn]:
    old, new = by_column(before.get("fields", ())), by_column(after.get("fields", ()))
    broken = []
    for column, fields in old.items():
        was = fields[0]
        if column not in new:
            broken.append(BrokenColumn(was["fieldPath"], "DROPPED", was["nativeDataType"], None))
        elif types := type_change(fields, new[column]):
            broken.append(BrokenColumn(was["fieldPath"], "RETYPED", *types))
    return broken


def type_change(before: Sequence[Json], after: Sequence[Json]) -> tuple[str, str] | None:
    """A column's old and new type, or None if they are the same. A union has a field for each member."""
    # Avro's connectors give a field's name as its native type, so the type in the path counts too.
    for type_of in (_native_type, _type_in_path, _standard_type):
        old, new = (dict.fromkeys(map(type_of, fields)) for fields in (before, after))
        is_known = type_of is _native_type or not ("" in old or "" in new)
        if is_known and set(map(str.lower, old)) != set(map(str.lower, new)):
            return " | ".join(old), " | ".join(new)
    return None


def _native_type(field: Json) -> str:
    return str(field["nativeDataType"])


def _type_in_path(field: Json) -> str:
    return type_mark(field["fieldPath"]) or ""


def _standard_type(field: Json) -> str:
    return str(next(iter(field["type"]["type"]))).rpartition(".")[2].removesuffix("Type")
