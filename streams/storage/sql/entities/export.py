"""Streams every current aspect and timeseries point, in an order in which they can be loaded again."""

from abc import abstractmethod
from collections.abc import Generator
from typing import Any

import orjson

from streams.storage.ports.entities import Export, Order, Row, Scope
from streams.storage.sql.transaction import Repository

_ON_A_PLATFORM = """
    lower(e.urn) = any (%(platforms)s::text[])
    or exists (select 1 from unnest(%(arguments)s::text[]) as p (text) where strpos(lower(e.urn), p.text) > 0)
    or exists (
        select 1 from aspect as i, unnest(%(fields)s::text[]) as field (text)
        where i.entity_id = e.id and i.name = 'dataPlatformInstance'
            and strpos(lower(i.value), field.text) > 0
    )
"""
_IS_FIRST = "e.type = any (%(first_types)s::text[])"


class SqlExport(Repository, Export):
    def count(self, scope: Scope) -> int:
        counts = (
            f"(select count(*) from entity e join {table} a on a.entity_id = e.id where {_in(scope)})"
            for table in ("aspect", "timeseries_point")
        )
        return int(self.scalar(f"select {' + '.join(counts)}", _parameters(scope)))

    def stream(self, scope: Scope, order: Order) -> Generator[Row, None, None]:
        given = _parameters(scope) | {name: list(names) for name, names in order._asdict().items()}
        # A soft-deleted definition refuses what refers to it, so its status comes at the very end.
        passes = [
            *(("aspect", "e.type = %(type)s and a.name <> 'status'", it) for it in order.first_types),
            ("aspect", f"not ({_IS_FIRST})", None),
            ("timeseries_point", "true", None),
            ("aspect", f"{_IS_FIRST} and a.name = 'status'", None),
        ]
        for table, condition, entity_type in passes:
            yield from self._read(table, f"{_in(scope)} and {condition}", given | {"type": entity_type})

    @abstractmethod
    def _read(self, table: str, where: str, parameters: dict[str, Any]) -> Generator[Row, None, None]:
        """Yields the rows `a` of the entities `e` that meet a condition, by entity id.

        An entity's points are in the order of their keys. Its aspects are in that of their names, but for
        the parameters `first_aspects` and `last_aspects`.
        """


def _in(scope: Scope) -> str:
    of_type = "lower(e.type) = any (%(types)s::text[])" if scope.types else "true"
    return f"{of_type} and ({_ON_A_PLATFORM})" if scope.platforms else of_type


def _parameters(scope: Scope) -> dict[str, Any]:
    platforms = [urn.lower() for urn in scope.platforms]
    return {
        "types": [name.lower() for name in scope.types],
        "platforms": platforms,
        "arguments": [f"({urn}," for urn in platforms],
        # Values are canonical JSON, so a field can be found as text.
        "fields": [f'"platform":{orjson.dumps(urn).decode()}' for urn in platforms],
    }
