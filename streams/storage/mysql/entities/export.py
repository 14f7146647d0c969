"""Streams an export in the order of the primary keys. To sort, MySQL would first copy every value."""

from collections.abc import Generator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import Any

from streams.storage.ports.entities import Row
from streams.storage.sql.entities.export import SqlExport
from streams.storage.sql.entities.rows import SELECTED, stored_aspect

_ORDERS = {"aspect": "a.entity_id, a.name", "timeseries_point": "a.entity_id, a.name, a.time, a.point_id"}


class MysqlExport(SqlExport):
    def _read(self, table: str, where: str, parameters: dict[str, Any]) -> Generator[Row, None, None]:
        query = f"""
            select e.urn, e.type, a.name, {SELECTED}
            from {table} a force index (primary) straight_join entity e on e.id = a.entity_id
            where {where} order by {_ORDERS[table]}
        """
        if parameters["type"]:  # few entities are of it, and their URNs lie together
            query = f"""
                select e.urn, e.type, a.name, {SELECTED}
                from entity e straight_join aspect a on e.id = a.entity_id
                where e.urn > 'urn:li:' || %(type)s || ':' and e.urn < 'urn:li:' || %(type)s || ';'
                    and {where} order by e.id
            """
        first, last = parameters["first_aspects"], parameters["last_aspects"]
        with closing(self.tx.stream(query, parameters)) as stream:
            for _, of_entity in groupby(stream, itemgetter(0)):
                rows = (Row(row[0], row[1], row[2], stored_aspect(row)) for row in of_entity)
                if table == "aspect":
                    yield from sorted(
                        rows, key=lambda it: (it.aspect not in first, it.aspect in last, it.aspect)
                    )
                else:
                    yield from rows
