"""Reads what the rules of a write ask for, and the columns that are entities."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from streams.model.pipeline.records import StoredAspect
from streams.model.pipeline.write_set import PointSlot, Slot, WriteSet
from streams.model.urns.urn import COLUMN_PREFIX
from streams.storage.sql.entities.lookups import Lookups
from streams.storage.sql.entities.rows import POINT_SLOT, SELECTED, SLOT, storable, stored_aspect
from streams.storage.sql.transaction import Tx, arrays_of, read_rows, unnest

AnySlot = TypeVar("AnySlot", bound=Slot | PointSlot)

# Each entity `c` that is a column of a wanted URN.
COLUMNS_OF_WANTED = """
    unnest(%s::text[], %s::text[], %s::text[]) as wanted (urn, first, last) cross join lateral (
        select id, urn, present from entity where urn >= wanted.first and urn < wanted.last offset 0
    ) c
"""


def column_entities(tx: Tx, urns: Sequence[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {urn: [] for urn in urns}
    for parent, urn in tx.fetch(
        f"select wanted.urn, c.urn from {COLUMNS_OF_WANTED} where present", bounds_of(urns)
    ):
        found[parent].append(urn)
    return found


def bounds_of(urns: Sequence[str]) -> list[list[str]]:
    """Makes the parameters of `COLUMNS_OF_WANTED`. "-" is the character after ","."""
    return [list(urns), *([f"{COLUMN_PREFIX}{urn}{end}" for urn in urns] for end in ",-")]


class SqlReader:
    """Answers the rules' questions inside the write's transaction."""

    def __init__(self, tx: Tx, lookups: Lookups, writes: WriteSet) -> None:
        self._tx = tx
        self._lookups = lookups
        self._writes = writes

    def locked_aspects(self, slots: Collection[Slot]) -> dict[Slot, StoredAspect]:
        return self._read("aspect", SLOT, slots)

    def locked_points(self, slots: Collection[PointSlot]) -> dict[PointSlot, StoredAspect]:
        return self._read("timeseries_point", POINT_SLOT, slots)

    def newest_points(
        self, urn: str, name: str, path: Sequence[str], left_out: Collection[PointSlot]
    ) -> dict[PointSlot, StoredAspect]:
        entity_id = self._writes.entities[urn].id
        rows = self._lookups.newest_points(entity_id, name, path, [it[2:] for it in left_out])
        return {(urn, name, row[0], row[1]): stored_aspect(row) for row in rows}

    def entities_about(self, urn: str) -> list[str]:
        return self._lookups.entities_about([urn]).get(urn, [])

    def other_aspects(self, urns: Sequence[str], names: Sequence[str]) -> dict[Slot, StoredAspect]:
        query = f"""
            select urn, name, {SELECTED} from entity join aspect a on entity_id = id
            where urn = any(%s::text[]) and name = any(%s::text[])
        """
        rows = read_rows(self._tx, query, [self._tx.array(storable(urns)), self._tx.array(names)], len(urns))
        return {(row[0], row[1]): stored_aspect(row) for row in rows}

    def columns_of(self, urn: str) -> list[str]:
        return column_entities(self._tx, [urn])[urn]

    def naming_as_sibling(self, urn: str) -> list[str]:
        return self._lookups.naming_as_sibling(urn)

    def awaiting(self, urn: str) -> list[str]:
        query = "select urn from awaited_sibling join entity on id = sibling_id where entity_id = %s"
        return [other for (other,) in self._tx.look_up(query, [self._writes.entities[urn].id])]

    def naming(self, aspect: str, path: Sequence[str], urns: Sequence[str]) -> list[str]:
        return self._lookups.naming(aspect, path, urns)

    def _read(
        self, table: str, key: dict[str, str], slots: Collection[AnySlot]
    ) -> dict[AnySlot, StoredAspect]:
        """Reads the slots. If they are too large together, one row is sent, and `OverBudget` is raised."""
        entities, columns = self._writes.entities, ", ".join(key)
        wanted: dict[tuple[object, ...], AnySlot] = {(entities[it[0]].id, *it[1:]): it for it in slots}
        query = f"""
            select {columns}, total, {SELECTED} from (
                select *, sum(octet_length(value)) over () as total, row_number() over () as number
                from {unnest("wanted", key)}
                join {table} using ({columns})
            ) a where total <= %s::bigint or number = 1
        """
        parameters = [*arrays_of(self._tx, wanted), self._writes.bytes_left]
        rows = read_rows(self._tx, query, parameters, len({key[0] for key in wanted}))
        width = len(key)
        self._writes.spend(rows[0][width] if rows else 0)
        return {wanted[row[:width]]: stored_aspect(row) for row in rows}
