"""Marks each column that is an entity of its own while its table's schema lacks it.

It is not soft-deleted, because DataHub's garbage collector would then erase what people wrote for it.
"""

from collections.abc import Container, Iterable

import orjson

from streams.model.pipeline.records import Origin, StoredAspect
from streams.model.urns.columns import by_column, resolve_column, split_column
from streams.rules.derived.values import DROPPED_COLUMN, derive
from streams.rules.entity_state import EntityState

SCHEMA = "schemaMetadata"


def follow_schema(state: EntityState, table: str, before: StoredAspect | None) -> None:
    """After a write of its schema, marks the columns that it dropped and clears those that are back."""
    if before is None or ((stored := state.aspect(table, SCHEMA)) and stored.revision == before.revision):
        return
    was, now = _column_ids(before.json), _stored_columns(state, table)
    if was != now:
        _mark(state, [it for it in state.columns_of(table) if not (_has(was, it) and _has(now, it))], now)


def mark_dropped(state: EntityState, columns: Iterable[str]) -> None:
    """Brings the marks of these columns in line with their tables' schemas."""
    by_table: dict[str, list[str]] = {}
    for urn in columns:
        if column := split_column(urn):
            by_table.setdefault(column[0], []).append(urn)
    for table, urns in by_table.items():
        _mark(state, urns, _stored_columns(state, table))


def _mark(state: EntityState, columns: list[str], schema: Container[str] | None) -> None:
    state.require_locks(columns)
    for urn in filter(state.exists, columns):
        if _has(schema, urn):
            state.remove(urn, DROPPED_COLUMN, Origin())
        else:
            derive(state, urn, DROPPED_COLUMN, {"dropped": True}, Origin(), {})


def _has(schema: Container[str] | None, urn: str) -> bool:
    column = split_column(urn)
    return schema is None or column is None or resolve_column(column[1], schema) is not None


def _stored_columns(state: EntityState, table: str) -> set[str] | None:
    """The ids of a table's columns. None if it has no schema, which says nothing of its columns."""
    stored = state.aspect(table, SCHEMA)
    return _column_ids(stored.json) if stored else None


def _column_ids(schema: bytes) -> set[str]:
    return set(by_column(orjson.loads(schema)["fields"]))
