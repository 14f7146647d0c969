"""Entities with their current aspects: locking, saving and reading them."""

from collections.abc import Collection, Iterable, Sequence

from streams.model.pipeline.records import Entity
from streams.model.pipeline.write_set import Reader, WriteSet
from streams.model.urns.urn import COLUMN_PREFIX
from streams.storage.ports.entities import Entities
from streams.storage.postgres.bulk import array_of, json_array, read_rows
from streams.storage.postgres.database import Repository
from streams.storage.postgres.entities.locking import PostgresReader, column_entities, lock_entities
from streams.storage.postgres.entities.peeking import peek_entities
from streams.storage.postgres.entities.rows import NAMED, SELECTED, storable, stored_aspect
from streams.storage.postgres.entities.saving import save_writes
from streams.storage.postgres.patterns import PERMITTED, like_patterns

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
# Steps from one aspect's name to the one before, so that a long series is not read through.
_LATEST_POINTS = f"""
    with recursive a as (
        select p.* from unnest(%(ids)b::bigint[]) as wanted (id), lateral (
            select * from timeseries_point where entity_id = wanted.id
            order by name desc, time desc, point_id desc limit 1) p
        union all
        select p.* from a, lateral (
            select * from timeseries_point where entity_id = a.entity_id and name < a.name
            order by name desc, time desc, point_id desc limit 1) p
    )
    select a.entity_id, a.name, {SELECTED} from a where {NAMED}
"""
# Spells each URN a character at a time, in either case, and follows the spellings with which some URN starts.
# An index on the lower case would cost every new entity an entry.
_NAMESAKES = """
    with recursive spelt (wanted, prefix) as (
        select urn collate "C", '' collate "C" from json_array_elements_text(%s::json) urn
        union all
        select wanted, longer from spelt, substr(wanted, length(prefix) + 1, 1) next,
            lateral (select prefix || lower(next) union select prefix || upper(next)) spellings (longer)
        where next <> ''
          and starts_with((select urn from entity where urn >= longer order by urn limit 1), longer)
    )
    select wanted, min(prefix) from spelt
    where length(prefix) = length(wanted) and (select present from entity where urn = prefix) group by 1
"""


class PostgresEntities(Repository, Entities):
    def lock(self, urns: Iterable[str]) -> tuple[WriteSet, Reader]:
        writes = lock_entities(self.tx, urns)
        return writes, PostgresReader(self.tx, writes)

    def peek(self, urns: Iterable[str]) -> tuple[WriteSet, Reader]:
        writes = peek_entities(self.tx, urns)
        return writes, PostgresReader(self.tx, writes)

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
        parameters = [array_of(wanted), None if names is None else array_of(names), tombstones]
        entities: dict[int, Entity] = {}
        for row in read_rows(self.tx, _WITH_ASPECTS, parameters, len(wanted)):
            place, entity_id, entity_type, revision, name = row[:5]
            if (entity := entities.get(entity_id)) is None:
                entity = entities[entity_id] = Entity(wanted[place - 1], entity_type, revision, {})
            if name is not None:
                entity.aspects[name] = stored_aspect(row)
        if latest_points and entities:
            for row in self.tx.execute(_LATEST_POINTS, {"ids": list(entities), "names": names}, binary=True):
                entities[row[0]].aspects[row[1]] = stored_aspect(row)
        return {entity.urn: entity for entity in entities.values()}

    def presence(self, urns: Iterable[str]) -> dict[str, bool]:
        wanted = storable(urns)
        return dict(read_rows(self.tx, _PRESENCE, [array_of(wanted)], len(wanted)))

    def scan(self, after: str, limit: int, like: str | None) -> list[str]:
        query = "SELECT urn FROM entity WHERE urn > %s AND urn LIKE %s AND revision > 0 ORDER BY urn LIMIT %s"
        rows = self.tx.execute(query, [after, like or "%", limit])
        return [urn for (urn,) in rows]

    def page_of_type(
        self, entity_type: str, start: int, count: int, patterns: Sequence[str] | None
    ) -> tuple[int, list[str]]:
        # ";" is the character after ":", so the range holds the URNs of the type.
        among = (
            f"from entity where present and urn > %(type)s || ':' and urn < %(type)s || ';' and {PERMITTED}"
        )
        parameters = {
            "type": f"urn:li:{entity_type}",
            "start": start,
            "count": count,
            "likes": like_patterns(patterns),
        }
        [(total,)] = self.tx.execute(f"select count(*) {among}", parameters)
        query = f"select urn {among} order by urn offset %(start)s limit %(count)s"
        rows = self.tx.execute(query, parameters)
        return total, [urn for (urn,) in rows]

    def columns_of(self, urns: Sequence[str]) -> dict[str, list[str]]:
        return column_entities(self.tx, storable(urns))

    def count_columns(self, urns: Sequence[str]) -> int:
        # "-" is the character after ",", so the range holds the URNs of the entity's columns.
        query = """
            select coalesce(sum(columns.count), 0) from unnest(%b::text[]) as wanted (prefix), lateral (
                select count(*) from entity where urn >= prefix || ',' and urn < prefix || '-' and present
            ) columns
        """
        return int(self.scalar(query, [[COLUMN_PREFIX + urn for urn in storable(urns)]]))

    def namesakes(self, urns: Iterable[str]) -> dict[str, str]:
        return dict(self.tx.execute(_NAMESAKES, [json_array(urns)]).fetchall())
