"""Finds the column that an edit names, and edits its entry in `editableSchemaMetadata`."""

from functools import lru_cache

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
    same_column,
    split_column,
)
from streams.model.urns.urn import column_urn
from streams.rules.curation.changes import Changes, refusal
from streams.rules.curation.labels import relabelled
from streams.rules.entity_state import EntityState

_EDITED, _ENTRIES = "editableSchemaMetadata", "editableSchemaFieldInfo"

_Columns = dict[str, list[Json]]


def entity_of_target(changes: Changes, target: Target) -> str:
    """The entity that holds a target's aspects. A column becomes an entity with its first edit."""
    state = changes.state
    if target.column is not None:
        changes.require(target.urn)
        return _column_entity(state, target.urn, field_path(state, target.urn, target.column))
    if not state.exists(target.urn) and (column := split_column(target.urn)):
        field_path(state, *column)
        return _column_entity(state, *column)
    changes.require(target.urn)
    return target.urn


def edit_in_schema(changes: Changes, urn: str, name: str, edit: Relabel | Describe) -> None:
    changes.require(urn)
    columns, path = columns_in_schema(changes.state, urn), None
    if isinstance(edit, Relabel) and not edit.add and resolve_column(name, columns) is None:
        # A label can still be taken off a column that has been dropped.
        edited = by_column(changes.value(urn, _EDITED).get(_ENTRIES, ()))
        path = edited[kept][0]["fieldPath"] if (kept := resolve_column(name, edited)) else None
    found = path or field_path(changes.state, urn, name)
    changes.change(urn, _EDITED, lambda old: _in_column(columns, found, edit, changes.stamp, old))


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


def _column_entity(state: EntityState, urn: str, path: str) -> str:
    """The column's URN, in the spelling that is an entity already if there is one."""
    wanted = column_urn(urn, path)
    return wanted if state.exists(wanted) else same_column(state.columns_of(urn))(wanted)


def _in_column(schema: _Columns, path: str, edit: Relabel | Describe, stamp: Json, old: Json) -> Json:
    """Edits one column's entry. Its entries under other spellings are merged into it."""
    entries, wanted = old.get(_ENTRIES, []), column_id(path)
    matches = [at for at, each in enumerate(entries) if column_id_in(each["fieldPath"], schema) == wanted]
    column = merged([entries[at] for at in matches] or [{}])
    if isinstance(edit, Describe):
        changed = column | {"description": edit.text}
    elif labels := relabelled(edit, stamp, column.get(edit.kind.aspect, {})):
        changed = column | {edit.kind.aspect: labels}
    else:
        return old
    if changed == column:
        return old
    others = [each for at, each in enumerate(entries) if at not in matches]
    others.insert(min(matches, default=len(others)), changed | {"fieldPath": path})
    return old | {_ENTRIES: others}
