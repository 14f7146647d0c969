"""An entity's columns as its page lists them: nested, with real types, and joined with its siblings'."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Entity
from streams.model.urns.columns import (
    KEY_MARK,
    by_column,
    column_id_in,
    edits_by_column,
    merged,
    resolve_column,
    split_column,
    type_marks,
)
from streams.projections.events.column_types import logical_type
from streams.projections.views.labels import PropertyValues, structured_properties_of, tags_of, terms_of
from streams.projections.views.siblings import Group

# The aspects of a column's own entity that its row shows in full, or that say nothing to a reader.
_IN_ROW = {
    "schemaFieldKey", "status", "schemaFieldAliases", "globalTags", "glossaryTerms", "structuredProperties",
}  # fmt: skip

_EDITS = "editableSchemaMetadata"
_TIME_TYPES = ("date", "time", "timestamp", "datetime")


class ColumnLabel(Struct):
    """A tag or a term."""

    urn: str
    # The siblings whose edits have it, and the column's own entities that do. Empty if only a schema has it.
    stored_on: list[str] = []
    in_schema: bool = False


class Column(Struct, omit_defaults=True):
    """Defaults are left out of its JSON, since a table can have 10,000."""

    name: str  # its identity
    type: str = ""
    parent: str | None = None  # the identity of the struct that holds it
    urn: str | None = None  # that of its own entity, if one is stored
    has_own_page: bool = False  # that entity has more than the row shows
    label: str | None = None
    description: str | None = None
    # Where the description is a person's edit, the sibling that stores it.
    edited_on: str | None = None
    is_key: bool = False
    is_partition_key: bool = False
    nullable: bool = False
    deprecated: bool = False
    labels: list[ColumnLabel] = []
    structured_properties: list[PropertyValues] = []
    references: list[str] = []  # the columns to which it is a foreign key
    reads: list[str] = []  # the columns that a chart's or a dashboard's field is read from
    # In a group, each sibling that has the column, with its identity there.
    stored_on: dict[str, str] = {}

    def mentions(self) -> Iterator[str]:
        yield from (*self.references, *self.reads, *(label.urn for label in self.labels))
        for each in self.structured_properties:
            yield from (each.urn, *map(str, each.values))


def columns_of(
    urn: str, group: Group, column_entities: Mapping[str, Entity], can_read: Callable[[str], bool]
) -> list[Column]:
    """The entity's own columns, and then those that only a sibling has."""
    schemas = {member: _schema(entity) for member, entity in group.items()}
    fields = {member: by_column(schema.get("fields", ())) for member, schema in schemas.items()}
    edits = {member: edits_by_column(_edits(entity), fields[member]) for member, entity in group.items()}
    # Without any schema, the edits are all that is known. With one, the others are of dropped columns.
    names = fields if any(fields.values()) else edits
    found = _Columns()
    for member in sorted(group, key=lambda member: member != urn):
        found.add(names[member], member if len(group) > 1 else None)
        for name, entries in fields[member].items():
            typed = found.named(name)
            typed.type = typed.type or _type(name, entries)

    for member in group:
        for name, entries in fields[member].items():
            _add_field(found.named(name), merged(entries), can_read)
        _add_keys(found, schemas[member], fields[member], can_read)
    for column_urn, entity in column_entities.items():
        parent, path = split_column(column_urn) or ("", "")
        if column := found.get(column_id_in(path, fields.get(parent, ()))):
            _add_entity(column, column_urn, entity.values())
    # The newest edit comes last and wins, as for the entity's own description.
    for member in sorted(
        (it for it in group if edits[it]), key=lambda it: group[it].aspects[_EDITS].revision
    ):
        for name, edit in edits[member].items():
            if column := found.get(name):
                _add_labels(column, edit, member)
                if edit.get("description"):
                    column.description, column.edited_on = edit["description"], member
    return found.nested()


class _Columns:
    """Columns by name. A sibling's is the same column in any letter case: dbt's `id` is Snowflake's `ID`."""

    def __init__(self) -> None:
        self._exact: dict[str, Column] = {}
        self._folded: dict[str, Column] = {}

    def add(self, names: Mapping[str, object], sibling: str | None) -> None:
        earlier = dict(self._folded)
        for name in names:
            if name not in self._exact and name.casefold() not in earlier:
                self._exact[name] = Column(name)
                self._folded.setdefault(name.casefold(), self._exact[name])
            if sibling:
                self.named(name).stored_on[sibling] = name

    def get(self, name: str) -> Column | None:
        return self._exact.get(name) or self._folded.get(name.casefold())

    def named(self, name: str) -> Column:
        return self._exact.get(name) or self._folded[name.casefold()]

    def nested(self) -> list[Column]:
        for name, column in self._exact.items():
            above = name.rpartition(".")[0]
            while above and above not in self._exact:
                above = above.rpartition(".")[0]
            column.parent = above or None
        return list(self._exact.values())


def _schema(entity: Entity) -> Json:
    """A chart's or a dashboard's input fields are its schema."""
    if "schemaMetadata" in entity.aspects:
        return entity.aspects["schemaMetadata"].value()
    fields = []
    for each in entity.aspects["inputFields"].value()["fields"] if "inputFields" in entity.aspects else ():
        parent, path = split_column(each["schemaFieldUrn"]) or (entity.urn, each["schemaFieldUrn"])
        source = {} if parent == entity.urn else {"reads": each["schemaFieldUrn"]}
        fields.append((each.get("schemaField") or {"fieldPath": path}) | source)
    return {"fields": fields}


def _edits(entity: Entity) -> Sequence[Json]:
    return entity.aspects[_EDITS].value()["editableSchemaFieldInfo"] if _EDITS in entity.aspects else ()


def _type(name: str, entries: Sequence[Json]) -> str:
    own, *members = (_type_of_field(name, entry) for entry in entries)
    return f"union<{', '.join(dict.fromkeys(members))}>" if own == "union" and members else own


def _type_of_field(name: str, entry: Json) -> str:
    """The native type, unless that is only the field's name, as DataHub's Avro reader leaves it."""
    native: str = entry.get("nativeDataType", "")
    if native and native != name.removeprefix(KEY_MARK).rpartition(".")[2]:
        return native
    general = next(iter(entry.get("type", {}).get("type", {})), "").rpartition(".")[2]
    general, marks = general.removesuffix("Type").lower(), type_marks(entry["fieldPath"])
    if native and (not marks or (general in _TIME_TYPES and native.lower() in _TIME_TYPES)):
        return native
    if logical := logical_type(entry):
        return logical
    shown = marks.pop() if marks else general
    while marks and marks[-1] in ("array", "map"):
        shown = f"{marks.pop()}<{shown}>"
    return "" if shown == "null" else shown


def _add_field(column: Column, entry: Json, can_read: Callable[[str], bool]) -> None:
    column.description = column.description or entry.get("description") or None
    column.label = column.label or entry.get("label") or None
    column.is_key |= bool(entry.get("isPartOfKey"))
    column.is_partition_key |= bool(entry.get("isPartitioningKey"))
    column.nullable |= bool(entry.get("nullable"))
    if "reads" in entry and can_read(entry["reads"]):
        column.reads.append(entry["reads"])
    if "globalTags" in entry or "glossaryTerms" in entry:
        _add_labels(column, entry, None)


def _add_keys(
    found: _Columns, schema: Json, names: Mapping[str, object], can_read: Callable[[str], bool]
) -> None:
    for path in schema.get("primaryKeys", ()):
        if name := resolve_column(path, names):
            found.named(name).is_key = True
    for key in schema.get("foreignKeys", ()):
        for source, target in zip(key["sourceFields"], key["foreignFields"], strict=False):
            column = found.get(column_id_in((split_column(source) or ("", ""))[1], names))
            if column and can_read(target) and target not in column.references:
                column.references.append(target)


def _add_entity(column: Column, urn: str, values: dict[str, Json]) -> None:
    if not column.has_own_page:
        column.urn, column.has_own_page = urn, not values.keys() <= _IN_ROW
    documented = values.get("documentation", {}).get("documentations", ())
    column.description = column.description or next((it["documentation"] for it in documented), None)
    column.deprecated |= bool(values.get("deprecation", {}).get("deprecated"))
    column.structured_properties += structured_properties_of({urn: values})
    _add_labels(column, values, urn)


def _add_labels(column: Column, holder: Json, stored_on: str | None) -> None:
    for each in (*tags_of({"": holder}), *terms_of({"": holder})):
        label = next((it for it in column.labels if it.urn == each.urn), None)
        if label is None:
            column.labels.append(label := ColumnLabel(each.urn))
        if stored_on:
            label.stored_on.append(stored_on)
        else:
            label.in_schema = True
