"""Streams every current aspect and timeseries point, in an order in which they can be loaded again."""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import orjson

from streams.model.pipeline.records import StoredAspect
from streams.storage.postgres.database import Tx
from streams.storage.postgres.entities.rows import SELECTED, SELECTED_TYPES, stored_aspect


class Scope(NamedTuple):
    """An empty list selects all."""

    types: Sequence[str]
    platforms: Sequence[str]  # URNs


class Order(NamedTuple):
    first_types: Sequence[str]
    first_aspects: Sequence[str]  # in each entity
    last_aspects: Sequence[str]


class Row(NamedTuple):
    urn: str
    entity_type: str
    aspect: str
    stored: StoredAspect


_IN_SCOPE = """
    (cardinality(%(types)s::text[]) = 0 or lower(e.type) = any (%(types)s::text[]))
    and (cardinality(%(platforms)s::text[]) = 0
         or lower(e.urn) = any (%(platforms)s::text[])
         or exists (
             select from unnest(%(platforms)s::text[]) as p where strpos(lower(e.urn), '(' || p || ',') > 0
         )
         or exists (
             select from aspect as i, unnest(%(fields)s::text[]) as field
             where i.entity_id = e.id and i.name = 'dataPlatformInstance'
               and strpos(lower(i.value), field) > 0
         ))
"""
_IS_FIRST = "e.type = any (%(first_types)s::text[])"
# A soft-deleted definition refuses what refers to it, so its status comes at the very end.
_IS_LAST = f"({_IS_FIRST} and a.name = 'status')"
_BY_ENTITY = """
    e.id, a.name <> all (%(first_aspects)s::text[]), a.name = any (%(last_aspects)s::text[]), a.name
"""
_PASSES = (
    (
        "aspect",
        f"{_IS_FIRST} and not {_IS_LAST}",
        f"array_position(%(first_types)s::text[], e.type), {_BY_ENTITY}",
    ),
    ("aspect", f"not {_IS_FIRST}", _BY_ENTITY),
    ("timeseries_point", "true", "e.id, a.name, a.time, a.point_id"),
    ("aspect", _IS_LAST, "e.id"),
)


def count_rows(tx: Tx, scope: Scope) -> int:
    counts = (f"(select count(*) from {_joined(table)})" for table in ("aspect", "timeseries_point"))
    return int(tx.execute(f"select {' + '.join(counts)}", _parameters(scope)).fetchall()[0][0])


def stream_rows(tx: Tx, scope: Scope, order: Order) -> Generator[Row, None, None]:
    """Holds one row at a time. Close it before the transaction ends."""
    parameters = _parameters(scope) | {name: list(names) for name, names in order._asdict().items()}
    for table, condition, ordering in _PASSES:
        query = f"""
            copy (
                select e.urn, e.type, a.name, {SELECTED}
                from {_joined(table)} and {condition} order by {ordering}
            ) to stdout (format binary)
        """
        with tx.cursor() as cursor, cursor.copy(query, parameters) as copy:
            copy.set_types(["text", "text", "text", *SELECTED_TYPES])
            yield from (Row(row[0], row[1], row[2], stored_aspect(row)) for row in copy.rows())


def _joined(table: str) -> str:
    return f"entity as e join {table} as a on a.entity_id = e.id where {_IN_SCOPE}"


def _parameters(scope: Scope) -> dict[str, Any]:
    platforms = [urn.lower() for urn in scope.platforms]
    return {
        "types": [name.lower() for name in scope.types],
        "platforms": platforms,
        # Values are canonical JSON, so a field can be found as text.
        "fields": [f'"platform":{orjson.dumps(urn).decode()}' for urn in platforms],
    }
