"""Streams an export with COPY."""

from collections.abc import Generator
from typing import Any

from streams.storage.ports.entities import Row
from streams.storage.postgres.transaction import PostgresTx
from streams.storage.sql.entities.export import SqlExport
from streams.storage.sql.entities.rows import SELECTED, stored_aspect

_SELECTED_TYPES = ("bytea", "int8", "int8", "text", "bytea", "text", "bool", "int8", "int8", "text")
_ORDERS = {
    "aspect": "a.name <> all (%(first_aspects)s::text[]), a.name = any (%(last_aspects)s::text[]), a.name",
    "timeseries_point": "a.name, a.time, a.point_id",
}


class PostgresExport(SqlExport):
    tx: PostgresTx

    def _read(self, table: str, where: str, parameters: dict[str, Any]) -> Generator[Row, None, None]:
        query = f"""
            copy (
                select e.urn, e.type, a.name, {SELECTED} from entity e join {table} a on a.entity_id = e.id
                where {where} order by e.id, {_ORDERS[table]}
            ) to stdout (format binary)
        """
        with self.tx.cursor() as cursor, cursor.copy(query, parameters) as copy:
            copy.set_types(["text", "text", "text", *_SELECTED_TYPES])
            yield from (Row(row[0], row[1], row[2], stored_aspect(row)) for row in copy.rows())
