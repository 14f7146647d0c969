"""Differs for a schema: its columns, and their descriptions, tags and terms."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import TypeAlias

from msgspec.structs import replace

from streams.model.schema import Json
from streams.model.urn import column_urn
from streams.projections.events.members import labels
from streams.projections.events.records import PAST_TENSE, Category, Event, Level, operation_between

Columns: TypeAlias = dict[str, Json]

_TECHNICAL_SCHEMA = Category.TECHNICAL_SCHEMA
_ANNOTATIONS = frozenset({"description", "globalTags", "glossaryTerms"})


def schema(urn: str, before: Json, after: Json) -> Iterator[Event]:
    old, new = _by_path(before, "fields"), _by_path(after, "fields")
    old_paths = find_renames(old, new)
    renamed = set(old_paths.values())
    for path, column in old.items():
        if path not in new and path not in renamed:
            yield _structural(urn, column, "REMOVE", f"Column {path} was removed.", Level.MAJOR)
            yield from _annotations(urn, path, column, {})
    for path, column in new.items():
        previous = old.get(old_paths.get(path, path))
        if previous is None:
            yield _structural(urn, column, "ADD", f"Column {path} was added.", Level.MINOR)
            if not _ANNOTATIONS.isdisjoint(column):
                yield from _annotations(urn, path, {}, column)
        elif previous != column:
            yield from _modifications(urn, previous, column)
            yield from _annotations(urn, path, previous, column)
    if old:
        yield from _key_changes(urn, _primary_key(before), _primary_key(after), new, old_paths)


def edited_schema(urn: str, before: Json, after: Json) -> Iterator[Event]:
    old, new = _by_path(before, "editableSchemaFieldInfo"), _by_path(after, "editableSchemaFieldInfo")
    for path in old | new:
        yield from _annotations(urn, path, old.get(path, {}), new.get(path, {}), modifier=path)


def find_renames(old: Columns, new: Columns) -> dict[str, str]:
    """Old paths by new path. One type is no evidence of a rename: the name or the description must match."""
    gone = {path: column for path, column in old.items() if path not in new}
    if not gone:
        return {}
    added = {path: column for path, column in new.items() if path not in old}
    renames = {}
    for evidence in (_bare_name, _description):
        candidates = _grouped(gone, evidence)
        for trait, paths in _grouped(added, evidence).items():
            if len(paths) == 1 == len(candidates.get(trait, ())):
                renames[paths[0]] = candidates[trait][0]
                del added[paths[0]], gone[candidates[trait][0]]
    return renames


def _grouped(columns: Columns, evidence: Callable[[Json], str]) -> dict[Hashable, list[str]]:
    groups: dict[Hashable, list[str]] = defaultdict(list)
    for path, column in columns.items():
        if trait := evidence(column):
            groups[trait, column["nativeDataType"], path.rpartition(".")[0]].append(path)
    return groups


def _bare_name(column: Json) -> str:
    return "".join(filter(str.isalnum, column["fieldPath"].rpartition(".")[2])).casefold()


def _description(column: Json) -> str:
    return str(column.get("description", "")).strip()


def _by_path(value: Json, field: str) -> Columns:
    return {column["fieldPath"]: column for column in value.get(field, ())}


def _structural(
    urn: str, column: Json, operation: str, description: str, level: Level, kind: str = "OTHER"
) -> Event:
    path = column["fieldPath"]
    field_urn = column_urn(urn, path)
    parameters = {
        "fieldPath": path,
        "fieldUrn": field_urn,
        "nullable": column.get("nullable", False),
        "modificationCategory": kind,
    }
    return Event(urn, _TECHNICAL_SCHEMA, operation, description, field_urn, parameters, level)


def _modifications(urn: str, before: Json, after: Json) -> Iterator[Event]:
    old_path, path = before["fieldPath"], after["fieldPath"]
    if old_path != path:
        event = _structural(
            urn, after, "MODIFY", f"Column {old_path} was renamed to {path}.", Level.MINOR, "RENAME"
        )
        yield replace(event, modifier=column_urn(urn, old_path))
    old_type, new_type = before["nativeDataType"], after["nativeDataType"]
    if old_type != new_type:
        description = f"The type of column {path} changed from {old_type} to {new_type}."
        yield _structural(urn, after, "MODIFY", description, Level.MAJOR, "TYPE_CHANGE")


def _primary_key(value: Json) -> set[str]:
    """Connectors say it in either of two ways."""
    marked = (column["fieldPath"] for column in value.get("fields", ()) if column.get("isPartOfKey"))
    return {*value.get("primaryKeys", ()), *marked}


def _key_changes(
    urn: str, old_key: set[str], key: set[str], new: Columns, old_paths: dict[str, str]
) -> Iterator[Event]:
    if old_key == key:
        return
    for path, column in new.items():
        if (old_paths.get(path, path) in old_key) != (path in key):
            description = f"Column {path} {'joined' if path in key else 'left'} the primary key."
            yield _structural(urn, column, "MODIFY", description, Level.MAJOR)


def _annotations(
    urn: str, path: str, before: Json, after: Json, modifier: str | None = None
) -> Iterator[Event]:
    old_text, text = before.get("description", ""), after.get("description", "")
    if old_text != text:
        operation = operation_between(old_text, text)
        yield Event(
            column_urn(urn, path),
            Category.DOCUMENTATION,
            operation,
            f"The description of column {path} was {PAST_TENSE[operation]}.",
            modifier,
            {"fieldPath": path, "parentUrn": urn, "description": text or old_text},
            Level.PATCH if operation == "MODIFY" else Level.MINOR,
        )
    for event in labels(urn, before, after):
        yield replace(
            event,
            urn=column_urn(urn, path),
            description=f"Column {path}: {event.description}",
            parameters={"fieldPath": path, "parentUrn": urn, **(event.parameters or {})},
        )
