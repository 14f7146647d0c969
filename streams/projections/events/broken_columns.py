"""Finds the columns that a new schema drops or retypes."""

from typing import Literal, NamedTuple

from streams.model.metamodel.schema import Json
from streams.model.urns.columns import by_column
from streams.projections.events.column_types import type_change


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
