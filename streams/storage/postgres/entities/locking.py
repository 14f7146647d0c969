"""Locks the entities of a write, and reads what its rules ask for."""

from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

from streams.model.pipeline.records import StoredAspect
from streams.model.pipeline.write_set import LockedEntity, PointSlot, Slot, WriteSet
from streams.model.urns.urn import COLUMN_PREFIX
from streams.storage.postgres.bulk import FEW_ROWS, array_of, prefer_indexes, read_rows
from streams.storage.postgres.database import Tx
from streams.storage.postgres.entities.rows import SELECTED, storable, stored_aspect
from streams.storage.postgres.entities.subjects import IS_SUBJECT, entities_about, naming

AnySlot = TypeVar("AnySlot", bound=Slot | PointSlot)

# Rows are locked in the order of the array. `where false` takes the lock without writing a new row version.
_LOCK = """
    insert into entity (urn) select unnest(%s::text[])
    on conflict (urn) do update set present = entity.present where false
"""
_LOCK_AND_LIST_NEW = f"{_LOCK} returning urn, id, {IS_SUBJECT}"
_LOCKED = f"""
    select urn, id, revision, present, is_undone, case when present then false else {IS_SUBJECT} end
    from entity where urn = any(%s::text[])
"""
_NEWEST_POINTS = rf"""
    select a.time, a.point_id, {SELECTED} from (
        select distinct on (field) entity_id, name, time, point_id from timeseries_point,
            lateral (select replace(value, '\u0000', '\u0001')::jsonb #> %s::text[]) as parsed (field)
        where entity_id = %s and name = %s
            and (time, point_id) not in (select * from unnest(%s::bigint[], %s::text[]))
        order by field, time desc, point_id desc
    ) newest join timeseries_point a using (entity_id, name, time, point_id)
"""


def lock_entities(tx: Tx, urns: Iterable[str]) -> WriteSet:
    ordered = sorted(urns)
    prefer_indexes(tx)
    created = []
    if len(ordered) <= FEW_ROWS:
        tx.defer(_LOCK, [array_of(ordered)])  # reading the new ones too saves a round trip
    else:
        created = tx.execute(_LOCK_AND_LIST_NEW, [array_of(ordered)], binary=True).fetchall()
    entities = {urn: LockedEntity(entity_id, 0, False, False) for urn, entity_id, _ in created}
    subjects = [urn for urn, _, is_subject in created if is_subject]
    if known := [urn for urn in ordered if urn not in entities]:
        rows = read_rows(tx, _LOCKED, [array_of(known)], len(known))
        for urn, entity_id, revision, present, is_undone, is_subject in rows:
            entities[urn] = LockedEntity(entity_id, revision, present, present, False, is_undone)
            if is_subject:
                subjects.append(urn)
    return WriteSet(entities, subjects={urn: set() for urn in subjects})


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

    def newest_points(
        self, urn: str, name: str, path: Sequence[str], left_out: Collection[PointSlot]
    ) -> dict[PointSlot, StoredAspect]:
        times, ids = (array_of([slot[at] for slot in left_out]) for at in (2, 3))
        parameters = [array_of(path), self._writes.entities[urn].id, name, times, ids]
        rows = self._tx.look_up(_NEWEST_POINTS, parameters)
        return {(urn, name, row[0], row[1]): stored_aspect(row) for row in rows}

    def entities_about(self, urn: str) -> list[str]:
        return entities_about(self._tx, [urn]).get(urn, [])

    def other_aspects(self, urns: Sequence[str], names: Sequence[str]) -> dict[Slot, StoredAspect]:
        query = f"""
            select urn, name, {SELECTED} from entity join aspect a on entity_id = id
            where urn = any(%s::text[]) and name = any(%s::text[])
        """
        rows = read_rows(self._tx, query, [array_of(storable(urns)), array_of(names)], len(urns))
        return {(row[0], row[1]): stored_aspect(row) for row in rows}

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

    def naming(self, aspect: str, path: Sequence[str], urns: Sequence[str]) -> list[str]:
        return naming(self._tx, aspect, path, urns)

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
