"""Streams every current aspect and timeseries point, in an order in which they can be loaded again."""

from collections.abc import Generator
from typing import Any

import orjson

from streams.storage.ports.entities import Export, Order, Row, Scope
from streams.storage.postgres.database import Repository
from streams.storage.postgres.entities.rows import SELECTED, SELECTED_TYPES, stored_aspect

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


class PostgresExport(Repository, Export):
    def count(self, scope: Scope) -> int:
        counts = (f"(select count(*) from {_joined(table)})" for table in ("aspect", "timeseries_point"))
        return int(self.scalar(f"select {' + '.join(counts)}", _parameters(scope)))

    def stream(self, scope: Scope, order: Order) -> Generator[Row, None, None]:
        parameters = _parameters(scope) | {name: list(names) for name, names in order._asdict().items()}
        for table, condition, ordering in _PASSES:
            query = f"""
                copy (
                    select e.urn, e.type, a.name, {SELECTED}
                    from {_joined(table)} and {condition} order by {ordering}
                ) to stdout (format binary)
            """
            with self.tx.cursor() as cursor, cursor.copy(query, parameters) as copy:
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
