"""Entities with their current aspects: locking, saving and reading them."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence

from streams.model.pipeline.records import Entity
from streams.model.pipeline.write_set import LockedEntity, Reader, WriteSet
from streams.storage.ports.entities import Entities
from streams.storage.sql.entities.lookups import Lookups
from streams.storage.sql.entities.reader import COLUMNS_OF_WANTED, SqlReader, bounds_of, column_entities
from streams.storage.sql.entities.rows import SELECTED, storable, stored_aspect
from streams.storage.sql.entities.saving import save_writes
from streams.storage.sql.patterns import PERMITTED, like_patterns
from streams.storage.sql.transaction import (
    Repository,
    Row,
    Tx,
    read_rows,
)

# `offset 0` keeps each look-up on its index, whatever the planner believes of a growing table.
_PRESENCE = """
    select wanted.urn, e.present from unnest(%s::text[]) as wanted (urn),
    lateral (select revision, present from entity where urn = wanted.urn offset 0) e
    where e.revision > 0
"""
_WITH_ASPECTS = f"""
    select wanted.place, e.id, e.type, e.revision, a.name, {SELECTED}
    from unnest(%s::text[]) with ordinality as wanted (urn, place)
    cross join lateral (select id, type, revision, present from entity where urn = wanted.urn offset 0) e
    left join lateral (
        select * from aspect where entity_id = e.id and e.present and coalesce(name = any(%s::text[]), true)
        offset 0
    ) a on true
    where e.revision > 0 and (e.present or %s)
"""
_PEEKED = """
    select entity.urn, coalesce(e.id, 0), coalesce(e.revision, 0), e.present, e.is_undone,
        case when e.present then false else {} end
    from unnest(%s::text[]) as entity (urn)
    left join lateral (select * from entity kept where kept.urn = entity.urn offset 0) e on true
"""


class SqlEntities(Repository, Entities):
    # Selects the entity id, name and `SELECTED` columns of the newest point in each `NAMED` series of `ids`.
    _LATEST_POINTS: str

    def __init__(self, tx: Tx, lookups: Lookups) -> None:
        super().__init__(tx)
        self._lookups = lookups

    def lock(self, urns: Iterable[str]) -> tuple[WriteSet, Reader]:
        self.tx.prefer_indexes()
        return self._write_set(self._lock_rows(sorted(urns)))

    def peek(self, urns: Iterable[str]) -> tuple[WriteSet, Reader]:
        self.tx.prefer_indexes()
        return self._write_set(self._read_rows(storable(urns)))

    def save(self, writes: WriteSet, retained_versions: int) -> None:
        save_writes(self.tx, writes, retained_versions)

    def read(
        self,
        urns: Iterable[str],
        aspects: Collection[str] | None = None,
        latest_points: bool = False,
        tombstones: bool = True,
    ) -> dict[str, Entity]:
        wanted, names = storable(urns), None if aspects is None else list(aspects)
        parameters = [self.tx.array(wanted), None if names is None else self.tx.array(names), tombstones]
        entities: dict[int, Entity] = {}
        for row in read_rows(self.tx, _WITH_ASPECTS, parameters, len(wanted)):
            place, entity_id, entity_type, revision, name = row[:5]
            if (entity := entities.get(entity_id)) is None:
                entity = entities[entity_id] = Entity(wanted[place - 1], entity_type, revision, {})
            if name is not None:
                entity.aspects[name] = stored_aspect(row)
        if latest_points and entities:
            for row in self.tx.fetch(self._LATEST_POINTS, {"ids": list(entities), "names": names}):
                entities[row[0]].aspects[row[1]] = stored_aspect(row)
        return {entity.urn: entity for entity in entities.values()}

    def presence(self, urns: Iterable[str]) -> dict[str, bool]:
        wanted = storable(urns)
        return dict(read_rows(self.tx, _PRESENCE, [self.tx.array(wanted)], len(wanted)))

    def scan(self, after: str, limit: int, like: str | None) -> list[str]:
        query = "SELECT urn FROM entity WHERE urn > %s AND urn LIKE %s AND revision > 0 ORDER BY urn LIMIT %s"
        rows = self.tx.execute(query, [after, like or "%", limit])
        return [urn for (urn,) in rows]

    def page_of_type(
        self, entity_type: str, start: int, count: int, patterns: Sequence[str] | None
    ) -> tuple[int, list[str]]:
        # ";" is the character after ":", so the range holds the URNs of the type.
        among = f"from entity where present and urn > %(first)s and urn < %(last)s and {PERMITTED}"
        parameters = {
            "first": f"urn:li:{entity_type}:",
            "last": f"urn:li:{entity_type};",
            "start": start,
            "count": count,
            "likes": like_patterns(patterns),
        }
        [(total,)] = self.tx.execute(f"select count(*) {among}", parameters)
        query = f"select urn {among} order by urn limit %(count)s offset %(start)s"
        rows = self.tx.execute(query, parameters)
        return total, [urn for (urn,) in rows]

    def columns_of(self, urns: Sequence[str]) -> dict[str, list[str]]:
        return column_entities(self.tx, storable(urns))

    def count_columns(self, urns: Sequence[str]) -> int:
        query = f"select count(*) from {COLUMNS_OF_WANTED} where present"
        return int(self.scalar(query, bounds_of(storable(urns))))

    @abstractmethod
    def _lock_rows(self, urns: list[str]) -> list[Row]:
        """Locks the entities in this order, makes any that is missing, and gives what `_read_rows` does."""

    def _read_rows(self, urns: list[str]) -> list[Row]:
        query = _PEEKED.format(self._lookups.IS_SUBJECT)
        return read_rows(self.tx, query, [self.tx.array(urns)], len(urns))

    def _write_set(self, rows: list[Row]) -> tuple[WriteSet, Reader]:
        entities = {
            urn: LockedEntity(entity_id, revision, bool(present), bool(present), False, bool(is_undone))
            for urn, entity_id, revision, present, is_undone, _ in rows
        }
        writes = WriteSet(entities, subjects={row[0]: set() for row in rows if row[-1]})
        return writes, SqlReader(self.tx, self._lookups, writes)
