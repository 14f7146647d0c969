"""Derives a GraphQL type from each Avro type, and a resolver for each field of a record.

Every derived field may be null: a stored value can be older than its schema.
"""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from streams.api.graphql.derived import names
from streams.api.graphql.engine.fields import EVERY_ENTITY, Field, Row
from streams.model.metamodel import schema as avro
from streams.model.metamodel.annotations import children, value_at
from streams.model.metamodel.registry import Model
from streams.model.metamodel.schema import Json
from streams.model.urns.identity import urn_rule

_SCALARS = {"boolean": "Boolean", "int": "Int", "long": "Long", "float": "Float", "double": "Float"}
_TEXT = avro.Primitive("string")
_NO_SYMBOLS = frozenset({"true", "false", "null"})


class Shape(NamedTuple):
    """A GraphQL type, and how a stored value becomes one of it, where the two differ."""

    type: str
    convert: Callable[[Any], Any] | None = None


class Records:
    """The object types and enums that have been derived so far."""

    def __init__(
        self,
        model: Model,
        rows: Mapping[str, Sequence[Row]],
        written: Collection[str],
        entity_names: Mapping[str, str],
    ) -> None:
        """`written` are the types in `sdl`. One of those stands for DataHub's record or enum of its name."""
        self.objects: dict[str, dict[str, Field]] = {}
        self.enums: dict[str, Sequence[str]] = {}
        self._model = model
        self._rows = rows
        self._written = written
        self._entity_names = entity_names
        self._taken = {*written, *entity_names.values()}
        # The type that was derived for a wish for a name, from an Avro type of that structure.
        self._derived: dict[Hashable, str] = {}

    def field_at(self, record: avro.Record, path: Sequence[str], row: Row | None = None) -> Field | None:
        """Makes a field that reads the record's value at a path. None if the record has no such path."""
        if len(path) > 1:
            inner = record.fields.get(path[0])
            if not (inner and isinstance(inner.type, avro.Record)):
                return None
            below = self.field_at(inner.type, path[1:], row)
            return below and below._replace(resolver=then(_reader(inner), below.resolver))
        if (field := record.fields.get(path[0])) is None:
            return None
        wanted = row.type if row else None
        holds_text = (row.name if row else field.name).lower().endswith(("urn", "urns"))
        shape = self.shape(field.type, record, field, wanted, as_entity=not holds_text)
        doc = (row and row.doc) or field.props.get("doc")
        return Field(wanted or shape.type, then(_reader(field), shape.convert), doc=doc)

    def shape(
        self,
        of: avro.Type,
        record: avro.Record | None = None,
        field: avro.Field | None = None,
        wanted: str | None = None,
        as_entity: bool = True,
    ) -> Shape:
        """Derives the type of a record's field, or of an aspect. `wanted` is a name that a table gives it."""

        def inner(part: avro.Type, name: str | None = None) -> Shape:
            return self.shape(part, record, field, name, as_entity)

        wanted = wanted and wanted.strip("[]!")
        match of:
            case avro.Record() if not of.fields:
                return Shape("Boolean", lambda _: True)
            case avro.Record():
                return Shape(self._record(of, wanted))
            case avro.Enum():
                return Shape(self._enum(of))
            case avro.Array():
                item = inner(of.items, wanted)
                return Shape(f"[{item.type}]", item.convert and _for_each(item.convert))
            case avro.Map():
                return self._map(inner(of.values), field)
            case avro.Union() if record and field:
                members = {key: inner(member) for key, member in of.members.items()}
                return self._union(members, names.type_name(record.name) + names.capitalised(field.name))
            case avro.Primitive("string") if field and as_entity:
                return Shape(self._entity_in(field) or "String")
        return Shape(_SCALARS.get(getattr(of, "name", ""), "String"))

    def _record(self, record: avro.Record, wanted: str | None) -> str:
        name, is_new = self._name(record, wanted)
        if is_new:
            fields = self.objects[name] = {}
            rows = {row.name: row for row in self._rows.get(name, ())}
            for own in record.fields:
                row = rows.get(own)
                if (row is None or row.type is None) and (field := self.field_at(record, [own])):
                    fields[names.legal(own)] = field
            fields |= {it: field for it, field in self._named_entities(record).items() if it not in fields}
            apply_rows(fields, rows.values(), lambda path, row: self.field_at(record, path, row))
        return name

    def _named_entities(self, record: avro.Record) -> dict[str, Field]:
        """A field such as `managerUrn` stays text, and gets one beside it for the entity: `manager`."""
        return {
            names.legal(name.removesuffix("Urn")): Field(entity, _reader(field))
            for name, field in record.fields.items()
            if name[1:].endswith("Urn") and field.type == _TEXT and (entity := self._entity_in(field))
        }

    def _enum(self, enum: avro.Enum) -> str:
        if not enum.symbols or any(it in _NO_SYMBOLS or names.legal(it) != it for it in enum.symbols):
            return "String"
        name, is_new = self._name(enum, None)
        if is_new:
            self.enums[name] = enum.symbols
        return name

    def _name(self, of: avro.Record | avro.Enum, wanted: str | None) -> tuple[str, bool]:
        """Gives the type's name, and whether the caller has yet to define it."""
        is_known = bool(wanted) or names.is_of_datahub(of.name)
        wanted = wanted or names.type_name(of.name)
        if is_known and wanted in self._written:
            return wanted, False
        if (key := (wanted, _structure(of))) in self._derived:
            return self._derived[key], False
        # A custom record must not get the rows that are meant for DataHub's of that name.
        taken = self._taken if is_known else self._taken | self._rows.keys()
        name = self._derived[key] = names.first_free(taken, wanted, names.qualified_name(of.name))
        self._taken.add(name)
        return name, True

    def _map(self, value: Shape, field: avro.Field | None) -> Shape:
        convert = value.convert or (lambda each: each)
        if field and field.name == "customProperties" and value.type == "String":
            name = "CustomPropertiesEntry"
        else:
            wanted = value.type.replace("[", "").replace("]", "List") + "MapEntry"
            fields = {"key": Field("String", _member("key")), "value": Field(value.type, _member("value"))}
            name = wanted if wanted in self._written else self._unnamed(wanted, fields)
        return Shape(f"[{name}]", lambda map_: [{"key": k, "value": convert(v)} for k, v in map_.items()])

    def _union(self, members: Mapping[str, Shape], name: str) -> Shape:
        """A union is an object with a field for each member, of which one has a value."""
        if len(members) < 2:
            key, only = next(iter(members.items()), ("", Shape("String")))
            return Shape(only.type, then(_member(key), only.convert))
        fields: dict[str, Field] = {}
        for key, member in members.items():
            short = key.rpartition(".")[2]
            own = (
                f"{short}Value"
                if short in {*avro.PRIMITIVES, "array", "map"}
                else short[0].lower() + short[1:]
            )
            fields[names.first_free(fields, names.legal(own))] = Field(
                member.type, then(_member(key), member.convert)
            )
        return Shape(self._unnamed(f"{name}Value", fields))

    def _unnamed(self, wanted: str, fields: dict[str, Field]) -> str:
        """Defines an object type for something that Avro has no name for."""
        key = (wanted, tuple((name, field.type) for name, field in fields.items()))
        if key not in self._derived:
            name = self._derived[key] = names.first_free(self._taken, wanted)
            self._taken.add(name)
            self.objects[name] = fields
        return self._derived[key]

    def _entity_in(self, field: avro.Field) -> str | None:
        """The type of the entities that a field names, or None if it holds no URN."""
        relationship = field.props.get("Relationship", {})
        relationship = relationship.get("/*", relationship)
        if (rule := urn_rule(self._model, field, relationship if "name" in relationship else None)) is None:
            return None
        only = self._model.find_entity(rule.entity_types[0]) if len(rule.entity_types) == 1 else None
        return self._entity_names[only.name] if only else EVERY_ENTITY


def apply_rows(
    fields: dict[str, Field], rows: Collection[Row], field_at: Callable[[list[str], Row], Field | None]
) -> None:
    """Adds a table's fields to a type's. A path that the model lacks gives no field."""
    for row in rows:
        if row.source is None:
            fields.pop(row.name, None)
            continue
        if isinstance(row.source, str):
            field = field_at(row.source.split("."), row)
        elif row.type:
            field = Field(row.type, row.source, row.arguments, row.doc)
        else:
            field = fields[row.name]._replace(resolver=row.source) if row.name in fields else None
        if field:
            fields[row.name] = field


def then(read: Callable[[Any], Any], convert: Any) -> Callable[[Any], Any]:
    """Converts what is read, unless that is nothing."""
    if convert is None:
        return read
    return lambda source: None if (value := read(source)) is None else convert(value)


def _reader(field: avro.Field) -> Callable[[Json], Any]:
    # Avro writes a union's default in another form than payloads have.
    name, default = field.name, None if isinstance(field.type, avro.Union) else field.props.get("default")
    default = _without_nulls(default)
    return lambda value: value.get(name, default)


def _without_nulls(default: Any) -> Any:
    """A record's default as it would be stored, which is what resolvers expect."""
    if not isinstance(default, dict):
        return default
    return {name: _without_nulls(each) for name, each in default.items() if each is not None}


def _member(name: str) -> Callable[[Json], Any]:
    return lambda value: value_at(value, (name,))


def _for_each(convert: Callable[[Any], Any]) -> Callable[[list[Any]], list[Any]]:
    return lambda items: [None if item is None else convert(item) for item in items]


def _structure(of: avro.Type, enclosing: tuple[avro.Type, ...] = ()) -> Hashable:
    """What two Avro types have in common if one GraphQL type can serve both. Each file has its own copies."""
    if isinstance(of, avro.Primitive | avro.Enum):
        return of
    if any(of is each for each in enclosing):
        return len(enclosing)
    parts = tuple((name, _structure(part, (*enclosing, of))) for name, part in children(of).items())
    return type(of).__name__, parts
