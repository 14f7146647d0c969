"""Locks the entities of a write, and reads what its rules ask for."""

from collections.abc import Collection, Iterable
from typing import TypeVar

from streams.model.pipeline.records import StoredAspect
from streams.model.pipeline.write_set import LockedEntity, PointSlot, Slot, WriteSet
from streams.model.urns.urn import COLUMN_PREFIX
from streams.storage.postgres.bulk import FEW_ROWS, array_of, prefer_indexes, read_rows
from streams.storage.postgres.database import Tx
from streams.storage.postgres.entities.rows import SELECTED, stored_aspect

AnySlot = TypeVar("AnySlot", bound=Slot | PointSlot)

# Rows are locked in the order of the array. `where false` takes the lock without writing a new row version.
_LOCK = """
    insert into entity (urn) select unnest(%s::text[])
    on conflict (urn) do update set present = entity.present where false
    returning urn, id
"""


def lock_entities(tx: Tx, urns: Iterable[str]) -> WriteSet:
    ordered = sorted(urns)
    prefer_indexes(tx)
    created = []
    if len(ordered) <= FEW_ROWS:
        tx.defer(_LOCK, [array_of(ordered)])  # reading the new ones too saves a round trip
    else:
        created = tx.execute(_LOCK, [array_of(ordered)], binary=True).fetchall()
    entities = {urn: LockedEntity(entity_id, 0, False, False) for urn, entity_id in created}
    if known := [urn for urn in ordered if urn not in entities]:
        query = "select urn, id, revision, present, is_undone from entity where urn = any(%s::text[])"
        rows = read_rows(tx, query, [array_of(known)], len(known))
        for urn, entity_id, revision, present, is_undone in rows:
            entities[urn] = LockedEntity(entity_id, revision, present, present, False, is_undone)
    return WriteSet(entities)


def column_entities(tx: Tx, urns: list[str]) -> dict[str, list[str]]:
    prefixes = [f"{COLUMN_PREFIX}{urn}," for urn in urns]
    query = """
        select parent, array(select urn from entity where urn >= first and urn < last and present)
        from unnest(%s::text[], %s::text[], %s::text[]) wanted (parent, first, last)
    """
    rows = tx.execute(
        query,
        [urns, prefixes, [f"{it[:-1]}-" for it in prefixes]],  # "-" is the character after ","
    )
    return dict(rows.fetchall())


class PostgresReader:
    """Answers the rules' questions inside the write's transaction."""

    def __init__(self, tx: Tx, writes: WriteSet) -> None:
        self._tx = tx
        self._writes = writes

    def locked_aspects(self, slots: Collection[Slot]) -> dict[Slot, StoredAspect]:
        return self._read("aspect", {"entity_id": "bigint", "name": "text"}, slots)

    def locked_points(self, slots: Collection[PointSlot]) -> dict[PointSlot, StoredAspect]:
        key = {"entity_id": "bigint", "name": "text", "time": "bigint", "point_id": "text"}
        return self._read("timeseries_point", key, slots)

    def other_aspect(self, urn: str, name: str) -> StoredAspect | None:
        if "\0" in urn:
            return None
        query = f"select {SELECTED} from entity join aspect a on entity_id = id where urn = %s and name = %s"
        return next(map(stored_aspect, self._tx.look_up(query, [urn, name])), None)

    def columns_of(self, urn: str) -> list[str]:
        return column_entities(self._tx, [urn])[urn]

    def naming_as_sibling(self, urn: str) -> list[str]:
        query = r"""
            select urn from aspect join entity on id = entity_id
            where name = 'siblings' and (replace(value, '\u0000', '\u0001')::jsonb -> 'siblings')
                @> jsonb_build_array(replace(%s, '\u0000', '\u0001'))
        """
        return [other for (other,) in self._tx.execute(query, [urn])]

    def awaiting(self, urn: str) -> list[str]:
        query = "select urn from awaited_sibling join entity on id = sibling_id where entity_id = %s"
        return [other for (other,) in self._tx.look_up(query, [self._writes.entities[urn].id])]

    def _read(
        self, table: str, key: dict[str, str], slots: Collection[AnySlot]
    ) -> dict[AnySlot, StoredAspect]:
        """Reads the slots. If they are too large together, one row is sent, and `OverBudget` is raised."""
        entities, columns = self._writes.entities, ", ".join(key)
        wanted: dict[tuple[object, ...], AnySlot] = {(entities[it[0]].id, *it[1:]): it for it in slots}
        query = f"""
            select {columns}, total, {SELECTED} from (
                select *, sum(octet_length(value)) over () as total, row_number() over () as number
                from unnest({", ".join(f"%s::{kind}[]" for kind in key.values())}) as wanted ({columns})
                join {table} using ({columns})
            ) a where total <= %s::bigint or number = 1
        """
        parameters = [*map(array_of, zip(*wanted, strict=True)), self._writes.bytes_left]
        rows = read_rows(self._tx, query, parameters, len({key[0] for key in wanted}))
        width = len(key)
        self._writes.spend(rows[0][width] if rows else 0)
        return {wanted[row[:width]]: stored_aspect(row) for row in rows}
