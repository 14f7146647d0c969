"""Compares a column's old and new type."""

import re
from collections.abc import Sequence

from streams.model.metamodel.schema import Json
from streams.model.urns.columns import type_mark

_UNKNOWN = ("", "null", "unknown")
_SYNONYMS = {
    "integer": "int",
    "int4": "int",
    "int2": "smallint",
    "decimal": "numeric",
    "bool": "boolean",
    "float4": "real",
    "float8": "double",
    "double precision": "double",
    "character": "char",
    "character varying": "varchar",
    "timestamp with time zone": "timestamptz",
    "timestamp without time zone": "timestamp",
}
_INTEGERS = ("tinyint", "smallint", "int", "bigint")
_SIZED = re.compile(r"(\w*char\d?|string|text|\w*binary|numeric|number)\((\d{1,18})(?:,(\d{1,18}))?\)")
_LOGICAL_TYPE = re.compile(r'"logicalType": ?"([^"]+)"')


def type_change(before: Sequence[Json], after: Sequence[Json]) -> tuple[str, str] | None:
    """A column's old and new type, or None if they are the same. A union has a field for each member."""
    for type_of in (_native_type, _type_in_path, logical_type, _standard_type):
        old, new = (dict.fromkeys(map(type_of, fields)) for fields in (before, after))
        was, now = set(map(_plain, old)), set(map(_plain, new))
        if was != now and (was | now).isdisjoint(_UNKNOWN):
            return " | ".join(old), " | ".join(new)
    return None


def is_widened(previous_type: str, new_type: str) -> bool:
    """Whether the new type is the old one with more room, as a longer `varchar` is."""
    old, new = _plain(previous_type), _plain(new_type)
    if old in _INTEGERS and new in _INTEGERS:
        return _INTEGERS.index(old) < _INTEGERS.index(new)
    if not (was := _SIZED.fullmatch(old)):
        return False
    if not (now := _SIZED.fullmatch(new)):
        return "char" in was[1] and new in ("varchar", "text", "string")
    digits, scale = int(now[2]) - int(was[2]), int(now[3] or 0) - int(was[3] or 0)
    return was[1] == now[1] and digits >= scale >= 0


def _plain(name: str) -> str:
    """One spelling for each type."""
    base, bracket, rest = " ".join(name.lower().split()).partition("(")
    base = base.strip()
    return _SYNONYMS.get(base, base) + bracket + rest.replace(" ", "")


def _native_type(field: Json) -> str:
    """Avro's connectors give a required field's name as its native type, which says nothing."""
    native, path = str(field["nativeDataType"]), field["fieldPath"]
    return "" if path.endswith(f"].{native}") else native


def _type_in_path(field: Json) -> str:
    return type_mark(field["fieldPath"]) or ""


def logical_type(field: Json) -> str:
    """A field's Avro logical type, or an empty text."""
    found = _LOGICAL_TYPE.search(field.get("jsonProps") or "")
    return found[1] if found else ""


def _standard_type(field: Json) -> str:
    return str(next(iter(field["type"]["type"]))).rpartition(".")[2].removesuffix("Type")
