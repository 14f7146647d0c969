"""Counts, sizes and times of current aspects."""

from collections.abc import Collection, Iterable, Sequence

from streams.model.text import printable
from streams.storage.ports.entities import Aspects
from streams.storage.sql.entities.lookups import Lookups
from streams.storage.sql.entities.rows import storable
from streams.storage.sql.patterns import PERMITTED, like_patterns
from streams.storage.sql.retention import TOMBSTONES
from streams.storage.sql.transaction import Repository, Tx, arrays_of


class SqlAspects(Repository, Aspects):
    def __init__(self, tx: Tx, lookups: Lookups) -> None:
        super().__init__(tx)
        self._lookups = lookups

    def count_of(self, urns: Collection[str]) -> int:
        query = (
            "select count(*) from entity e join aspect a on a.entity_id = e.id where e.urn = any(%b::text[])"
        )
        return int(self.scalar(query, [list(urns)]))

    def count_named(self, aspect: str, like: str, patterns: Sequence[str] | None) -> int:
        return int(
            self.scalar(
                "select count(*) from aspect join entity on entity.id = aspect.entity_id"
                f" where aspect.name = %(aspect)s and entity.urn like %(like)s and {PERMITTED}",
                {"aspect": aspect, "like": like, "likes": like_patterns(patterns)},
            )
        )

    def any_has(self, urns: Iterable[str], aspect: str) -> bool:
        query = (
            f"select exists (select 1 from aspect where name = %s and entity_id {self._lookups.AMONG_URNS})"
        )
        return bool(self.scalar(query, [aspect, self.tx.array(storable(urns))]))

    def sizes(self, urns: Iterable[str], aspects: Iterable[str]) -> dict[str, int]:
        # `coalesce` makes it one probe for each entity, and not one for each name.
        query = """
            select wanted.urn, (
                select sum(octet_length(a.value)) from entity e join aspect a on a.entity_id = e.id
                where e.urn = wanted.urn and coalesce(a.name = any(%s::text[]), true)
            ) from unnest(%s::text[]) as wanted (urn)
        """
        rows = self.tx.execute(query, [list(aspects), self.tx.array(list(map(printable, urns)))])
        return {urn: size or 0 for urn, size in rows}

    def last_seen(self, aspects: Iterable[tuple[str, str]]) -> dict[tuple[str, str], tuple[int, str]]:
        query = """
            select found.* from unnest(%s::text[], %s::text[]) as wanted (urn, name), lateral (
                select e.urn, a.name, a.last_seen, a.actor from entity e join aspect a on a.entity_id = e.id
                where e.urn = wanted.urn and a.name = wanted.name offset 0
            ) found
        """
        rows = self.tx.execute(query, arrays_of(self.tx, slots)) if (slots := list(aspects)) else ()
        return {(urn, name): (seen, actor) for urn, name, seen, actor in rows}

    def last_changes(self, slots: Sequence[tuple[str, str, bool]], ignored_submission: str) -> list[int]:
        if not slots:
            return []
        query = f"""
            select coalesce(case
                when coalesce(entity.revision, 0) = 0
                    then (select revision from removed_through where kind = '{TOMBSTONES}')
                when slot.whole or not entity.present then entity.revision
                when not aspect.is_default and aspect.submission is distinct from %s then aspect.revision
            end, 0)
            from unnest(%s::text[], %s::text[], %s::bool[]) with ordinality as slot (urn, name, whole, place)
            left join entity on entity.urn = slot.urn
            left join aspect on aspect.entity_id = entity.id and aspect.name = slot.name
            order by place
        """
        rows = self.tx.execute(query, [ignored_submission, *map(list, zip(*slots, strict=True))])
        return [revision for (revision,) in rows]

    def entities_about(self, urns: Iterable[str]) -> dict[str, list[str]]:
        return self._lookups.entities_about(urns)

    def mentioning(self, aspect: str, json: bytes, after: str, limit: int) -> list[str]:
        query = """
            select urn from aspect join entity on id = entity_id
            where name = %s and strpos(value, %s) > 0 and urn > %s order by urn limit %s
        """
        return [urn for (urn,) in self.tx.execute(query, [aspect, json.decode(), after, limit])]

    def entities_with(
        self, aspects: Collection[str], after: int, limit: int, max_bytes: int
    ) -> dict[int, str]:
        query = """
            select id, urn from (
                select entity_id, sum(size) over (order by entity_id) - size as size_before from (
                    select entity_id, sum(octet_length(value)) as size from aspect
                    where entity_id > %s and name = any(%s) group by 1 order by 1 limit %s
                ) sized
            ) page join entity on id = entity_id where size_before < %s order by id
        """
        return dict(self.tx.execute(query, [after, list(aspects), limit, max_bytes]).fetchall())
