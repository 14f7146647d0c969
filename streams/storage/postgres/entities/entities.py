"""Locks entities, and finds their latest points and their namesakes."""

from collections.abc import Iterable

from streams.storage.postgres.transaction import array_of
from streams.storage.sql.entities.entities import SqlEntities
from streams.storage.sql.entities.rows import NAMED, SELECTED
from streams.storage.sql.transaction import FEW_ROWS, Row, json_array, read_rows

# Rows are locked in the order of the array. `where false` takes the lock without writing a new row version.
_LOCK = """
    insert into entity (urn) select unnest(%s::text[])
    on conflict (urn) do update set present = entity.present where false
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


class PostgresEntities(SqlEntities):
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

    def namesakes(self, urns: Iterable[str]) -> dict[str, str]:
        return dict(self.tx.execute(_NAMESAKES, [json_array(urns)]).fetchall())

    def _lock_rows(self, urns: list[str]) -> list[Row]:
        is_subject = f"case when present then false else {self._lookups.IS_SUBJECT} end"
        columns, rows = f"urn, id, revision, present, is_undone, {is_subject}", []
        if len(urns) <= FEW_ROWS:
            self.tx.defer(_LOCK, [array_of(urns)])  # reading the new ones too saves a round trip
        else:
            rows = self.tx.fetch(f"{_LOCK} returning {columns}", [array_of(urns)])
        created = {row[0] for row in rows}
        if known := [urn for urn in urns if urn not in created]:
            query = f"select {columns} from entity where urn = any(%s::text[])"
            rows += read_rows(self.tx, query, [array_of(known)], len(known))
        return rows
