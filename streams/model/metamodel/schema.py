"""An Avro schema as a tree that describes DataHub's JSON payloads."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from streams.errors import Fatal

Json: TypeAlias = dict[str, Any]

NUMBERS = frozenset({"int", "long", "float", "double"})
PRIMITIVES = NUMBERS | {"null", "boolean", "bytes", "string"}


@dataclass(frozen=True)
class Primitive:
    name: str


@dataclass(frozen=True)
class Enum:
    name: str
    symbols: tuple[str, ...]


@dataclass(frozen=True)
class Array:
    items: Type


@dataclass(frozen=True)
class Map:
    values: Type


@dataclass(frozen=True, eq=False)
class Union:
    """A union, written as an object with one key. A nullable type is not one, but an optional field."""

    members: Mapping[str, Type]


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    type: Type
    required: bool
    # The field's own JSON: its annotations, `doc` and `default`.
    props: Json


@dataclass(frozen=True, eq=False)
class Record:
    name: str
    fields: dict[str, Field] = field(default_factory=dict, repr=False)


Type: TypeAlias = Primitive | Enum | Array | Map | Union | Record


def payload_name(avro_name: str) -> str:
    """A type's name in JSON payloads, which lacks the namespace that DataHub adds for Avro."""
    return avro_name.replace(".pegasus2avro.", ".", 1)


def parse_record(schema: Json) -> Record:
    parsed = _Parser().parse(schema, "")
    if not isinstance(parsed, Record):
        raise Fatal("an aspect's schema must be a record")
    return parsed


class _Parser:
    def __init__(self) -> None:
        self._named: dict[str, Type] = {}

    def parse(self, schema: Any, namespace: str) -> Type:
        if isinstance(schema, list):
            return self._union(schema, namespace)
        if isinstance(schema, str):
            return self._reference(schema, namespace)
        match schema["type"]:
            case "record":
                return self._record(schema, _full_name(schema, namespace))
            case "enum":
                name = _full_name(schema, namespace)
                return self._named.setdefault(name, Enum(payload_name(name), tuple(schema["symbols"])))
            case "fixed":
                return self._named.setdefault(_full_name(schema, namespace), Primitive("bytes"))
            case "array":
                return Array(self.parse(schema["items"], namespace))
            case "map":
                return Map(self.parse(schema["values"], namespace))
        return self.parse(schema["type"], namespace)

    def _reference(self, name: str, namespace: str) -> Type:
        if name in PRIMITIVES:
            return Primitive(name)
        if found := self._named.get(f"{namespace}.{name}") or self._named.get(name):
            return found
        raise Fatal(f'the type "{name}" is not defined earlier in the file')

    def _union(self, schemas: list[Any], namespace: str) -> Type:
        members = [self.parse(schema, namespace) for schema in schemas if schema != "null"]
        if len(members) == 1 and len(schemas) == 2:
            return members[0]
        return Union({_member_key(member): member for member in members})

    def _record(self, schema: Json, name: str) -> Type:
        record = self._named[name] = Record(payload_name(name))
        for props in schema["fields"]:
            optional = "default" in props or (isinstance(props["type"], list) and "null" in props["type"])
            field_type = self.parse(props["type"], name.rpartition(".")[0])
            record.fields[props["name"]] = Field(props["name"], field_type, not optional, props)
        # Avro has no union with named members, so DataHub writes one as a record with this field.
        if record.fields.pop("fieldDiscriminator", None):
            self._named[name] = Union({alias: member.type for alias, member in record.fields.items()})
        return self._named[name]


def _full_name(schema: Json, namespace: str) -> str:
    name: str = schema["name"]
    namespace = schema.get("namespace", namespace)
    return name if "." in name or not namespace else f"{namespace}.{name}"


def _member_key(member: Type) -> str:
    if isinstance(member, Primitive | Enum | Record):
        return member.name
    return "array" if isinstance(member, Array) else "map"
