"""The queue of entities whose derived browse path, or whose descendants' paths, may be out of date."""

from collections.abc import Collection, Sequence

from streams.storage.ports.queues import BrowsePathQueue
from streams.storage.sql.entities.lookups import Lookups
from streams.storage.sql.entities.rows import storable
from streams.storage.sql.transaction import (
    Repository,
    Tx,
    read_rows,
)

_CONTAINERS_AT_ONCE = 10_000

# Of an entity aliased `e`.
_HAS_DERIVED_PATH = "(select is_default from aspect where entity_id = e.id and name = 'browsePathsV2')"

# `union` visits each descendant once, however many of its containers changed, and ends a cycle.
_QUEUE_BELOW = f"""
    insert into outdated_path (cause, entity_id, is_container)
    with recursive below (id, urn) as (
        select id, urn from entity where id = any(%(ids)s::int8[])
        union
        select e.id, case when e.type = 'container' then e.urn end from below,
            lateral ({{}} offset 0) child,
            lateral (select * from entity where id = child.entity_id offset 0) e
        where below.urn is not null
    )
    select %(cause)s, e.id, false from below e where {_HAS_DERIVED_PATH}
"""
_PLACEMENTS = """
    select wanted.urn, e.present,
        (select textsend(value) from aspect where entity_id = e.id and name = 'container'),
        (select textsend(value) from aspect where entity_id = e.id and name = 'status')
    from unnest(%s::text[]) as wanted (urn),
    lateral (select id, revision, present from entity where urn = wanted.urn offset 0) e
    where e.revision > 0
"""


class SqlBrowsePathQueue(Repository, BrowsePathQueue):
    def __init__(self, tx: Tx, lookups: Lookups) -> None:
        super().__init__(tx)
        self._lookups = lookups

    def enqueue(self, entity_ids: Sequence[int]) -> None:
        if entity_ids:
            query = f"""
                insert into outdated_path (entity_id, is_container)
                select id, type = 'container' from entity e
                where id = any(%s::bigint[]) and (type = 'container' or {_HAS_DERIVED_PATH})
            """
            self.tx.execute(query, [self.tx.array(entity_ids)])

    def expand_containers(self) -> bool:
        self.tx.prefer_indexes()
        containers = "where is_container order by id limit %s"
        if taken := self.tx.take("outdated_path", containers, [_CONTAINERS_AT_ONCE], "cause, entity_id"):
            parameters = {"cause": min(taken)[0], "ids": self.tx.array([it[1] for it in taken])}
            self.tx.execute(_QUEUE_BELOW.format(self._lookups.CHILDREN), parameters)
        return bool(taken)

    def take(self, limit: int) -> list[str]:
        self.tx.prefer_indexes()
        oldest = "where not is_container order by cause, id limit %s"
        if not (taken := self.tx.take("outdated_path", oldest, [limit], "entity_id")):
            return []
        ids = [self.tx.array([entity_id for (entity_id,) in taken])]
        # An entity's later entries go with its first, since its path is derived from what is committed now.
        self.tx.take("outdated_path", "where not is_container and entity_id = any(%s::int8[])", ids)
        return [urn for (urn,) in self.tx.execute("select urn from entity where id = any(%s::int8[])", ids)]

    def placements(self, urns: Collection[str]) -> list[tuple[str, bool, bytes | None, bytes | None]]:
        return read_rows(self.tx, _PLACEMENTS, [self.tx.array(storable(urns))], len(urns))

    def causes(self) -> range:
        [(first, last)] = self.tx.look_up("select min(cause), max(cause) from outdated_path")
        return range(first, last + 1) if first else range(0)
