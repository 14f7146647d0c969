"""Turns a value in one of Avro's forms into the JSON of an aspect's payload.

The forms are fastavro's, where a named member of a union is a (name, value) pair, and Avro's JSON, where an
optional value may be wrapped in its type's name. What fits no form is left for validation to name.
"""

import math
import struct
from typing import Any

from streams.model.metamodel.schema import (
    Array,
    Enum,
    Json,
    Map,
    Primitive,
    Record,
    Type,
    Union,
    payload_name,
)

_SCALARS = frozenset({str, int, bool})
_FLOAT = Primitive("float")
_MEMBERS_BY_PYTHON_TYPE: dict[type, tuple[str, ...]] = {
    str: ("string",),
    bytes: ("bytes",),
    bool: ("boolean",),
    int: ("int", "long", "double", "float"),
    float: ("double", "float"),
    list: ("array",),
    dict: ("map",),
}


def payload_value(schema: Type | None, value: Any) -> Any:
    """Converts one value. `schema` is None below a field that only a newer producer knows."""
    if type(schema) is Union:
        return _union(schema, value)
    if type(value) is tuple:
        value = value[1]
    elif type(value) is dict and len(value) == 1:
        value = _unwrapped(schema, value)
    if type(value) is dict:
        return _record(schema, value) if type(schema) is Record else _map(schema, value)
    if type(value) is list:
        items = schema.items if type(schema) is Array else None
        return [payload_value(items, item) for item in value]
    if type(value) is float:
        return _number(schema, value)
    # A payload holds bytes as one character each.
    return value.decode("latin-1") if type(value) is bytes else value


def _number(schema: Type | None, value: float) -> float | str:
    """Undoes the widening of a 32-bit float, so that a score of 0.9 is not stored as 0.8999999761581421."""
    if not math.isfinite(value):
        return str(value)  # JSON would make it null, and hide it from validation
    if schema != _FLOAT or abs(value) > 1e38 or _narrowed(value) != value:
        return value
    shortened = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return next((each for each in shortened if _narrowed(each) == value), value)


def _narrowed(value: float) -> float:
    return float(struct.unpack("f", struct.pack("f", value))[0])


def _record(schema: Record, value: Json) -> Json:
    converted = {}
    for name, item in value.items():
        if item is not None:
            field = schema.fields.get(name)
            field_type = field.type if field else None
            is_plain = type(item) in _SCALARS and type(field_type) is not Union
            converted[name] = item if is_plain else payload_value(field_type, item)
    return converted


def _map(schema: Type | None, value: Json) -> Json:
    if type(schema) is Map:
        return {key: payload_value(schema.values, item) for key, item in value.items()}
    return {key: payload_value(None, item) for key, item in value.items() if item is not None}


def _unwrapped(schema: Type | None, value: Json) -> Any:
    ((key, item),) = value.items()
    if isinstance(schema, Primitive | Enum | Record):
        return item if payload_name(key) == schema.name else value
    if isinstance(schema, Array):
        return item if key == "array" else value
    # A map of strings may well have the key "map", but then its value is no object.
    is_wrapped_map = isinstance(schema, Map) and key == "map" and isinstance(item, dict)
    return item if is_wrapped_map else value


def _union(schema: Union, value: Any) -> Any:
    name, item = value if type(value) is tuple else (None, value)
    if isinstance(item, dict) and isinstance(alias := item.get("fieldDiscriminator"), str):
        name, item = alias, item.get(alias)
    elif name is None and isinstance(item, dict) and len(item) == 1 and _is_member(schema, *item):
        ((name, item),) = item.items()
    key = payload_name(name) if name else _member_for(schema, item)
    return {key: payload_value(schema.members.get(key), item)} if key else payload_value(None, item)


def _is_member(schema: Union, name: str) -> bool:
    return payload_name(name) in schema.members


def _member_for(schema: Union, value: Any) -> str | None:
    """Picks the union's member for a bare value by its type, which Avro's decoder does not name."""
    enums = (key for key, each in schema.members.items() if isinstance(each, Enum) and value in each.symbols)
    others = (key for key in _MEMBERS_BY_PYTHON_TYPE.get(type(value), ()) if key in schema.members)
    return next(others, None) or next(enums, None)
