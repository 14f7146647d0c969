"""Resolves a dataset's schema and people's edits of it, which follow a column through a change of type."""

from collections.abc import Sequence
from functools import cache, partial

from streams.api.graphql.engine.nodes import Node
from streams.model.metamodel.schema import Json
from streams.model.urns.columns import by_column, column_id, merged, same_column, type_mark
from streams.model.urns.urn import column_urn


def schema(node: Node, given: Json) -> Json | None:
    """Resolves `schemaMetadata`. An old version costs a query for each entity."""
    if not (version := given.get("version")):
        value = node.aspect("schemaMetadata")
    elif node.services.authorizer.can_read(node.urn):
        stored = node.services.read_aspect(node.urn, "schemaMetadata", version)
        value = stored.value() if stored else None
    else:
        value = None
    if value is None:
        return None
    finder = cache(lambda: same_column(node.read("columns", node.services.column_entities) or ()))

    def entity(path: str) -> str:
        return finder()(column_urn(node.urn, path))

    fields = [each | {"schemaFieldEntity": partial(entity, each["fieldPath"])} for each in value["fields"]]
    return value | {"datasetUrn": node.urn, "fields": fields}


def edited_schema(node: Node) -> Json | None:
    """Resolves `editableSchemaMetadata`, with today's field paths: clients join it to columns by them."""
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
