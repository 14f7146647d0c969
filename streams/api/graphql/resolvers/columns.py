"""Resolves schemas, their columns, and people's edits, which follow a column through a change of type."""

from collections.abc import Callable, Sequence

from streams.api.graphql.engine.fields import Fields, InEntity, Table, having
from streams.api.graphql.engine.nodes import Node
from streams.model.metamodel.schema import Json
from streams.model.urns.columns import by_column, column_id, merged, same_column, split_column, type_mark
from streams.model.urns.urn import column_urn

# The fields that hold a key's and a value's schema, by the member of `platformSchema`.
_KEYS_AND_VALUES = {
    "com.linkedin.schema.KafkaSchema": ("keySchema", "documentSchema"),
    "com.linkedin.schema.EspressoSchema": ("tableSchema", "documentSchema"),
    "com.linkedin.schema.KeyValueSchema": ("keySchema", "valueSchema"),
}


def _schema(node: Node, given: Json) -> Json | None:
    """An old version costs a query for each entity."""
    if not (version := given.get("version")):
        return node.aspect("schemaMetadata")
    if not node.services.authorizer.can_read(node.urn):
        return None
    node.request.budget.count_read()
    stored = node.services.read_aspect(node.urn, "schemaMetadata", version)
    return stored.value() if stored else None


def _edited_schema(node: Node) -> Json | None:
    """Gives the edits today's field paths: clients join them to columns by those."""
    value = node.aspect("editableSchemaMetadata")
    if value is None or not any(type_mark(each["fieldPath"]) for each in value["editableSchemaFieldInfo"]):
        return value
    columns = by_column(node.field("schemaMetadata", "fields") or ())
    by_path: dict[str, list[Json]] = {}
    for edit in value["editableSchemaFieldInfo"]:
        path = edit["fieldPath"]
        by_path.setdefault(_current_path(path, columns.get(column_id(path), ())), []).append(edit)
    return value | {
        "editableSchemaFieldInfo": [merged(each) | {"fieldPath": path} for path, each in by_path.items()]
    }


def _current_path(path: str, fields: Sequence[Json]) -> str:
    paths: list[str] = [field["fieldPath"] for field in fields]
    return paths[0] if paths and type_mark(path) and path not in paths else path


def _column_entity(node: Node, column: Json) -> str | None:
    def load(urns: list[str]) -> dict[str, Callable[[str], str]]:
        found = node.services.column_entities(urns)
        return {urn: same_column(found.get(urn, ())) for urn in urns}

    if "schemaFieldUrn" in column:
        return str(column["schemaFieldUrn"])
    find = node.read("columns", load)
    return find(column_urn(node.urn, column["fieldPath"])) if find else None


def _input_column(entry: Json) -> Json | None:
    """A chart's or a dashboard's input can be another entity's column."""
    return (
        entry["schemaField"] | {"schemaFieldUrn": entry["schemaFieldUrn"]} if "schemaField" in entry else None
    )


def _column_type(column: Json) -> str | None:
    """The column's type, such as `STRING` for the union's member `com.linkedin.schema.StringType`."""
    if "type" not in column:
        return None
    name: str = next(iter(column["type"]["type"])).rpartition(".")[2].removesuffix("Type").upper()
    return "STRUCT" if name == "RECORD" else name


def _platform_schema(schema: Json) -> Json | None:
    ((kind, value),) = schema["platformSchema"].items()
    if kind in _KEYS_AND_VALUES:
        keys, values = map(value.get, _KEYS_AND_VALUES[kind])
        return {"__typename": "KeyValueSchema", "keySchema": keys, "valueSchema": values}
    return {"__typename": "TableSchema", "schema": next(iter(value.values()))} if value else None


def _in_parents(name: str) -> Callable[[Json], list[Json]]:
    """In lineage, a reference to a column has its parent's URN."""

    def references(entry: Json) -> list[Json]:
        columns = (split_column(urn) or (urn, None) for urn in entry.get(name, ()))
        return [{"urn": urn, "path": path} for urn, path in columns]

    return references


def _reference(urn: str) -> Json:
    """In an assertion, a reference to a column has the column's own URN."""
    return {"urn": urn, "path": (split_column(urn) or (None, None))[1]}


def _asserted_columns(assertion: Json) -> list[Json]:
    return [
        {"path": each["fieldPath"], "type": _column_type(each), "nativeType": each["nativeDataType"]}
        for each in assertion["schema"]["fields"]
    ]


_TAGGED: Fields = {"tags": "globalTags"}
_TYPED: Fields = {**_TAGGED, "type: SchemaFieldDataType": _column_type}
_REFERENCES: Fields = {"fields: [SchemaFieldRef]": lambda info: list(map(_reference, info.get("fields", ())))}

FIELDS: Table = {
    having("schemaMetadata"): {
        '"Version 0 is the current one, 1 the first, and -1 the one before the current." '
        "schemaMetadata(version: Long): SchemaMetadata": _schema
    },
    having("editableSchemaMetadata"): {"editableSchemaMetadata": _edited_schema},
    "SchemaMetadata": {
        "name": "schemaName",
        "platformUrn": "platform",
        "datasetUrn: String": InEntity(lambda node, _: node.urn),
        "createdAt": "created.time",
        "platformSchema: PlatformSchema": _platform_schema,
    },
    "SchemaField": {**_TYPED, "schemaFieldEntity: SchemaFieldEntity": InEntity(_column_entity)},
    "EditableSchemaFieldInfo": _TAGGED,
    "BusinessAttributeInfo": _TYPED,
    "InputField": {"schemaField": _input_column},
    "ForeignKeyConstraint": {f"{it}: [SchemaFieldEntity]": it for it in ("sourceFields", "foreignFields")},
    "FineGrainedLineage": {
        **{f"{name}: [SchemaFieldRef]": _in_parents(name) for name in ("upstreams", "downstreams")},
        "query: String": "query",
    },
    "DatasetAssertionInfo": _REFERENCES,
    "CustomAssertionInfo": {
        **_REFERENCES,
        "field: SchemaFieldRef": lambda info: _reference(info["field"]) if "field" in info else None,
    },
    "SchemaAssertionInfo": {"fields: [SchemaAssertionField]": _asserted_columns},
}
