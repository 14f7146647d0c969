"""Finds the column that an edit names, and edits its entry in `editableSchemaMetadata`."""

from collections.abc import Sequence
from functools import lru_cache, partial

import orjson

from streams.model.curation import Describe, Relabel, Target
from streams.model.metamodel.schema import Json
from streams.model.text import quoted
from streams.model.urns.columns import (
    by_column,
    column_id,
    column_id_in,
    merged,
    resolve_column,
    split_column,
)
from streams.model.urns.urn import column_urn
from streams.rules.curation.changes import Changes, refusal
from streams.rules.curation.labels import relabelled
from streams.rules.curation.values import at_path
from streams.rules.entity_state import EntityState

_EDITED, _ENTRIES = "editableSchemaMetadata", "editableSchemaFieldInfo"

_Columns = dict[str, list[Json]]


def entity_of_target(changes: Changes, target: Target) -> str:
    """The entity that holds a target's aspects. A column becomes an entity with its first edit."""
    state = changes.state
    if target.column is not None:
        changes.require(target.urn)
        return _column_entity(changes, target.urn, field_path(state, target.urn, target.column))
    if not state.exists(target.urn) and (column := split_column(target.urn)):
        field_path(state, *column)
        return _column_entity(changes, *column)
    changes.require(target.urn)
    return target.urn


def edit_in_schema(changes: Changes, urn: str, names: Sequence[str], edit: Relabel | Describe) -> None:
    """Makes the edit to each of these columns of a table."""
    changes.require(urn)
    schema = columns_in_schema(changes.state, urn)
    edited = by_column(changes.value(urn, _EDITED).get(_ENTRIES, ()))
    only_removes = isinstance(edit, Relabel) and not edit.add

    def path_of(name: str) -> str:
        # A label can still be taken off a column that has been dropped.
        if only_removes and resolve_column(name, schema) is None and (kept := resolve_column(name, edited)):
            return str(edited[kept][0]["fieldPath"])
        return field_path(changes.state, urn, name)

    changes.change(urn, _EDITED, partial(_in_columns, schema, list(map(path_of, names)), edit, changes.stamp))


def columns_in_schema(state: EntityState, urn: str) -> _Columns:
    stored = state.aspect(urn, "schemaMetadata")
    return _columns_in(stored.json) if stored else {}


@lru_cache(maxsize=1)  # a batch asks for one schema at each of its columns
def _columns_in(schema: bytes) -> _Columns:
    return by_column(orjson.loads(schema)["fields"])


def field_path(state: EntityState, urn: str, name: str) -> str:
    """The column's path as the schema spells it."""
    columns = columns_in_schema(state, urn)
    if (column := resolve_column(name, columns)) is None:
        raise refusal(f"{quoted(urn)} has no column {quoted(name)}")
    paths: list[str] = [field["fieldPath"] for field in columns[column]]
    return name if name in paths else paths[0]


def _column_entity(changes: Changes, urn: str, path: str) -> str:
    """The column's URN, in the spelling that is an entity already if there is one."""
    wanted = column_urn(urn, path)
    return wanted if changes.state.exists(wanted) else changes.same_column(urn)(wanted)


def _in_columns(schema: _Columns, paths: list[str], edit: Relabel | Describe, stamp: Json, old: Json) -> Json:
    """Edits each column's entry. Its entries under other spellings are merged into it."""
    before = old.get(_ENTRIES, [])
    entries: dict[int, Json] = dict(enumerate(before))
    places: dict[str, list[int]] = {}
    for at, each in entries.items():
        places.setdefault(column_id_in(each["fieldPath"], schema), []).append(at)
    for new_place, path in enumerate(paths, len(before)):
        first, *others = places.get(column_id(path), [new_place])
        column = merged([entries.get(at, {}) for at in (first, *others)])
        if (changed := _edited(column, edit, stamp)) != column:
            entries[first], places[column_id(path)] = changed | {"fieldPath": path}, [first]
            for at in others:
                del entries[at]
    return old if (after := list(entries.values())) == before else old | {_ENTRIES: after}


def _edited(column: Json, edit: Relabel | Describe, stamp: Json) -> Json:
    if isinstance(edit, Describe):
        return column | {"description": edit.text}
    return at_path([edit.kind.aspect], partial(relabelled, edit, stamp), column)
