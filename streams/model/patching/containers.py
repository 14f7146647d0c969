"""Patches objects and arrays as plain JSON Patch does, and chooses the kind of node for each value."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from streams.errors import Cause, Refusal
from streams.model.limits import MAX_NESTING_DEPTH
from streams.model.metamodel.schema import Array, Enum, Json, Map, Primitive, Record, Type, Union
from streams.model.patching.column_lineage import ColumnLineage, is_lineage_path
from streams.model.patching.keyed import KeyedArray
from streams.model.patching.node import MISSING, Context, Node, PatchFault, is_container, is_position, plain
from streams.model.patching.operations import Path
from streams.model.patching.templates import COLUMN_LINEAGE, FIELD_ALIASES, Keys, keys_of
from streams.model.text import quoted

_AUDIT_STAMP = "com.linkedin.common.AuditStamp"


def open_node(context: Context, value: Any, schema: Type | None, depth: int) -> Node:
    if isinstance(value, Node):
        return value
    if depth >= MAX_NESTING_DEPTH:
        raise Refusal(Cause.OVER_LIMIT, f"a patch path is too deep; the limit is {MAX_NESTING_DEPTH} levels")
    if value is None:
        value = [] if isinstance(schema, Array) else {}
    if not is_container(value) or isinstance(schema, Primitive | Enum):
        raise PatchFault("the path leads below a value that is neither an object nor an array")
    context.spend(len(value))
    if isinstance(value, list):
        return PlainArray(context, value, _element_type(schema), depth)
    return Object(context, value, schema, depth, {})


class Object(Node):
    """The node for a record, a map or a union."""

    def __init__(
        self, context: Context, value: Json, schema: Type | None, depth: int, sent_keys: Mapping[str, Keys]
    ) -> None:
        self._context = context
        self._members = dict(value)
        self._schema = schema
        self._depth = depth
        self._sent_keys = sent_keys

    def get(self, path: Path) -> Any:
        name, rest = self._split(path)
        if not rest:
            return plain(self._members.get(name, MISSING))
        return self._child(name, rest).get(rest) if is_container(self._members.get(name)) else MISSING

    def put(self, path: Path, value: Any, replacing: bool) -> None:
        name, rest = self._split(path)
        if rest:
            if self._members.get(name) is None and self._type_of(name) is None and self._schema:
                raise PatchFault(f"there is no field {quoted(name)}")
            self._child(name, rest).put(rest, value, replacing)
        elif isinstance(value, dict | list) and (keys := self._keys_of(name)):
            self._members[name] = self._keyed(name, [], keys).filled_with(value)
        else:
            self._members[name] = value

    def remove(self, path: Path) -> None:
        name, rest = self._split(path)
        if rest:
            if is_container(self._members.get(name)):
                self._child(name, rest).remove(rest)
        elif name in self._members and isinstance(self._schema, Record) and self._is_array(name):
            self._members[name] = []
        else:
            self._members.pop(name, None)

    def value(self) -> Json:
        members = {name: plain(member) for name, member in self._members.items()}
        if isinstance(self._schema, Record):
            for name, is_array in _supplied_fields(self._schema):
                if members.get(name) is None:
                    members[name] = [] if is_array else self._context.stamp
        return members

    def _split(self, path: Path) -> tuple[str, Path]:
        if isinstance(self._schema, Record):
            return FIELD_ALIASES.get((self._schema.name, path[0]), path[0]), path[1:]
        if isinstance(self._schema, Map) and isinstance(self._schema.values, Primitive):
            return "/".join(path), ()  # the Java SDK does not escape a property's name
        return path[0], path[1:]

    def _type_of(self, name: str) -> Type | None:
        match self._schema:
            case Record(fields=fields) if name in fields:
                return fields[name].type
            case Map(values=values):
                return values
            case Union(members=members):
                return members.get(name)
        return None

    def _is_array(self, name: str) -> bool:
        return isinstance(self._type_of(name), Array)

    def _keys_of(self, name: str) -> Keys | None:
        schema = self._type_of(name)
        if isinstance(schema, Array):
            return self._sent_keys.get(name) or keys_of(self._schema, name, schema.items)
        return self._sent_keys.get(name) if schema is None else None

    def _child(self, name: str, rest: Path) -> Node:
        """Opens a member as the node that this path needs: a patch may mix an array's keys and positions."""
        child = self._members.get(name)
        schema = self._type_of(name)
        keys = self._keys_of(name)
        if keys and not self._is_positional(name, keys, rest[0]):
            if not isinstance(child, KeyedArray):
                child = self._keyed(name, _as_array(child), keys)
        elif _holds_column_lineage(schema) and is_lineage_path(rest):
            if not isinstance(child, ColumnLineage):
                child = ColumnLineage(self._context, _as_array(child))
        else:
            child = child.value() if isinstance(child, KeyedArray | ColumnLineage) else child
            child = open_node(self._context, child, schema, self._depth + 1)
        self._members[name] = child
        return child

    def _is_positional(self, name: str, keys: Keys, segment: str) -> bool:
        if name in self._sent_keys:
            return False
        if self._context.is_generic:
            return segment == "-" or is_position(segment)
        return is_position(segment) and not keys.free_text

    def _keyed(self, name: str, elements: list[Any], keys: Keys) -> KeyedArray:
        return KeyedArray(self._context, elements, _element_type(self._type_of(name)), self._depth + 1, keys)


class PlainArray(Node):
    def __init__(self, context: Context, value: list[Any], element: Type | None, depth: int) -> None:
        self._context = context
        self._elements = list(value)
        self._element = element
        self._depth = depth

    def get(self, path: Path) -> Any:
        at = self._position(path[0])
        if at >= len(self._elements):
            return MISSING
        return self._child(at).get(path[1:]) if path[1:] else plain(self._elements[at])

    def put(self, path: Path, value: Any, replacing: bool) -> None:
        at = self._position(path[0])
        if at > len(self._elements) or (at == len(self._elements) and path[1:]):
            raise PatchFault(f"there is no element {at} in an array of {len(self._elements)}")
        if path[1:]:
            self._child(at).put(path[1:], value, replacing)
        else:
            self._splice(at, at + replacing, [value])

    def remove(self, path: Path) -> None:
        at = self._position(path[0])
        if not path[1:]:
            self._splice(at, at + 1, [])
        elif at < len(self._elements):
            self._child(at).remove(path[1:])

    def value(self) -> list[Any]:
        return [plain(element) for element in self._elements]

    def _position(self, segment: str) -> int:
        if segment == "-":
            return len(self._elements)
        if not is_position(segment):
            raise PatchFault(
                f"this array has no known key, so {quoted(segment)} names no element; "
                'name its key in "arrayPrimaryKeys", or use a position or "-"'
            )
        return int(segment)

    def _child(self, at: int) -> Node:
        child = open_node(self._context, self._elements[at], self._element, self._depth + 1)
        self._elements[at] = child
        return child

    def _splice(self, start: int, stop: int, elements: list[Any]) -> None:
        self._context.spend(max(len(self._elements) - stop, 0) // 1000)  # the rest is shifted
        self._elements[start:stop] = elements


def _element_type(schema: Type | None) -> Type | None:
    return schema.items if isinstance(schema, Array) else None


def _holds_column_lineage(schema: Type | None) -> bool:
    element = _element_type(schema)
    return isinstance(element, Record) and element.name == COLUMN_LINEAGE


def _as_array(member: Any) -> list[Any]:
    value = [] if member is None else plain(member)
    if not isinstance(value, list):
        raise PatchFault(f"expected an array on the path, not {quoted(value)}")
    return value


@cache
def _supplied_fields(record: Record) -> list[tuple[str, bool]]:
    """The required fields that a patch need not send, arrays and audit stamps, and which are arrays."""
    return [
        (name, isinstance(field.type, Array))
        for name, field in record.fields.items()
        if field.required
        and (isinstance(field.type, Array) or getattr(field.type, "name", "") == _AUDIT_STAMP)
    ]
