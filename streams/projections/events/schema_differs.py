"""Differs for a schema: its columns, and their descriptions, tags and terms."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import TypeAlias

from msgspec.structs import replace

from streams.model.metamodel.schema import Json
from streams.model.urns.columns import by_column, column_id, merged, resolve_column
from streams.model.urns.urn import column_urn
from streams.projections.events.column_types import type_change
from streams.projections.events.records import PAST_TENSE, Category, Event, Level, operation_between
from streams.projections.events.set_differs import labels

# The fields of each column, by its identity.
Columns: TypeAlias = dict[str, list[Json]]

_TECHNICAL_SCHEMA = Category.TECHNICAL_SCHEMA
_ANNOTATIONS = frozenset({"description", "globalTags", "glossaryTerms"})


def schema(urn: str, before: Json, after: Json) -> Iterator[Event]:
    old, new = by_column(before.get("fields", ())), by_column(after.get("fields", ()))
    old_names = find_renames(old, new)
    renamed = set(old_names.values())
    for name, fields in old.items():
        if name not in new and name not in renamed:
            yield _structural(urn, fields[0], "REMOVE", f"Column {name} was removed.", Level.MAJOR)
            yield from _annotations(urn, merged(fields), {})
    for name, fields in new.items():
        previous, column = old.get(old_names.get(name, name)), merged(fields)
        if previous is None:
            yield _structural(urn, column, "ADD", f"Column {name} was added.", Level.MINOR)
            if not _ANNOTATIONS.isdisjoint(column):
                yield from _annotations(urn, {}, column)
        elif previous != fields:
            yield from _modifications(urn, previous, fields)
            yield from _annotations(urn, merged(previous), column)
    if old:
        yield from _key_changes(urn, _primary_key(before, old), _primary_key(after, new), new, old_names)


def edited_schema(urn: str, before: Json, after: Json) -> Iterator[Event]:
    old, new = (by_column(value.get("editableSchemaFieldInfo", ())) for value in (before, after))
    for name in old | new:
        was, edit = (merged(columns.get(name, [{}])) for columns in (old, new))
        yield from _annotations(urn, was, edit, modifier=(edit or was)["fieldPath"])


def find_renames(old: Columns, new: Columns) -> dict[str, str]:
    """Maps each renamed column's new name to its old one. Beside the type, name or description must match."""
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
    for name, (column, *_) in columns.items():
        if trait := evidence(column):
            groups[trait, column["nativeDataType"], name.rpartition(".")[0]].append(name)
    return groups


def _bare_name(column: Json) -> str:
    return "".join(filter(str.isalnum, column_id(column["fieldPath"]).rpartition(".")[2])).casefold()


def _description(column: Json) -> str:
    return str(column.get("description", "")).strip()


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


def _modifications(urn: str, before: list[Json], after: list[Json]) -> Iterator[Event]:
    column, path = after[0], after[0]["fieldPath"]
    old_name, name = column_id(before[0]["fieldPath"]), column_id(path)
    if old_name != name:
        description = f"Column {old_name} was renamed to {name}."
        # DataHub's parameters describe the old column, and its event does not name the new one.
        event = _structural(urn, before[0], "MODIFY", description, Level.MINOR, "RENAME")
        new_column = {"newFieldPath": path, "newFieldUrn": column_urn(urn, path)}
        yield replace(event, parameters=(event.parameters or {}) | new_column)
    if types := type_change(before, after):
        description = f"The type of column {name} changed from {types[0]} to {types[1]}."
        yield _structural(urn, column, "MODIFY", description, Level.MAJOR, "TYPE_CHANGE")


def _primary_key(value: Json, columns: Columns) -> set[str | None]:
    """The columns of the primary key, which connectors state in either of two ways."""
    marked = (column["fieldPath"] for column in value.get("fields", ()) if column.get("isPartOfKey"))
    return {resolve_column(path, columns) for path in (*value.get("primaryKeys", ()), *marked)}


def _key_changes(
    urn: str, old_key: set[str | None], key: set[str | None], new: Columns, old_names: dict[str, str]
) -> Iterator[Event]:
    if old_key == key:
        return
    for name, fields in new.items():
        if (old_names.get(name, name) in old_key) != (name in key):
            description = f"Column {name} {'joined' if name in key else 'left'} the primary key."
            yield _structural(urn, fields[0], "MODIFY", description, Level.MAJOR)


def _annotations(urn: str, before: Json, after: Json, modifier: str | None = None) -> Iterator[Event]:
    path = (after or before)["fieldPath"]
    old_text, text = before.get("description", ""), after.get("description", "")
    if old_text != text:
        operation = operation_between(old_text, text)
        yield Event(
            column_urn(urn, path),
            Category.DOCUMENTATION,
            operation,
            f"The description of column {column_id(path)} was {PAST_TENSE[operation]}.",
            modifier,
            {"fieldPath": path, "parentUrn": urn, "description": text or old_text},
            Level.PATCH if operation == "MODIFY" else Level.MINOR,
        )
    for event in labels(urn, before, after):
        yield replace(
            event,
            urn=column_urn(urn, path),
            description=f"Column {column_id(path)}: {event.description}",
            parameters={"fieldPath": path, "parentUrn": urn, **(event.parameters or {})},
        )
