"""The queue of entities whose derived browse path, or whose descendants' paths, may be out of date."""

from collections.abc import Collection, Sequence

from streams.storage.ports.queues import BrowsePathQueue
from streams.storage.postgres.bulk import array_of, prefer_indexes, read_rows
from streams.storage.postgres.database import Repository
from streams.storage.postgres.entities.rows import storable

_CONTAINERS_AT_ONCE = 10_000

# Of an entity aliased `e`.
_HAS_DERIVED_PATH = "(select is_default from aspect where entity_id = e.id and name = 'browsePathsV2')"

# `union` visits each descendant once, however many of its containers changed, and ends a cycle.
_EXPAND = rf"""
    with recursive taken as (
        delete from outdated_path where id = any(array(
            select id from outdated_path where is_container order by id limit %s for update skip locked
        )) returning cause, entity_id
    ), below (id, urn) as (
        select e.id, e.urn from taken, lateral (select * from entity where id = entity_id offset 0) e
        union
        select e.id, case when e.type = 'container' then e.urn end from below, lateral (
            select entity_id from aspect
            where name = 'container'
              and hashtextextended(replace(value, '\u0000', '\u0001')::jsonb ->> 'container', 0)
                = hashtextextended(replace(below.urn, '\u0000', '\u0001'), 0)
            offset 0
        ) child, lateral (select * from entity where id = child.entity_id offset 0) e
        where below.urn is not null
    ), queued as (
        insert into outdated_path (cause, entity_id, is_container)
        select (select min(cause) from taken), e.id, false from below e where {_HAS_DERIVED_PATH}
    )
    select count(*) from taken
"""
# An entity's later entries go with its first, since its path is derived from what is committed now.
_TAKE = """
    with taken as (
        delete from outdated_path where id = any(array(
            select id from outdated_path where not is_container and entity_id = any(array(
                select entity_id from outdated_path where not is_container
                order by cause, id limit %s for update skip locked
            )) for update skip locked
        )) returning entity_id
    )
    select urn from entity where id = any(array(select entity_id from taken))
"""
_PLACEMENTS = """
    select wanted.urn, e.present,
        (select textsend(value) from aspect where entity_id = e.id and name = 'container'),
        (select textsend(value) from aspect where entity_id = e.id and name = 'status')
    from unnest(%s::text[]) as wanted (urn),
    lateral (select id, revision, present from entity where urn = wanted.urn offset 0) e
    where e.revision > 0
"""


class PostgresBrowsePathQueue(Repository, BrowsePathQueue):
    def enqueue(self, entity_ids: Sequence[int]) -> None:
        if entity_ids:
            query = f"""
                insert into outdated_path (entity_id, is_container)
                select id, type = 'container' from entity e
                where id = any(%s::bigint[]) and (type = 'container' or {_HAS_DERIVED_PATH})
            """
            self.tx.execute(query, [array_of(entity_ids)])

    def expand_containers(self) -> bool:
        prefer_indexes(self.tx)
        return bool(self.scalar(_EXPAND, [_CONTAINERS_AT_ONCE]))

    def take(self, limit: int) -> list[str]:
        prefer_indexes(self.tx)
        return [urn for (urn,) in self.tx.execute(_TAKE, [limit])]

    def placements(self, urns: Collection[str]) -> list[tuple[str, bool, bytes | None, bytes | None]]:
        return read_rows(self.tx, _PLACEMENTS, [array_of(storable(urns))], len(urns))

    def causes(self) -> range:
        [(first, last)] = self.tx.look_up("select min(cause), max(cause) from outdated_path")
        return range(first, last + 1) if first else range(0)
