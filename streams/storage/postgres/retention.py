"""Removes users' data that is past its retention, and measures what is stored."""

from collections.abc import Mapping

from streams.storage.ports.retention import Retention, Series, Size
from streams.storage.postgres.database import Repository, Tx

_PAST_EDGES = "past edges"
_OTHER = "bookkeeping"
_KINDS = {
    "entity": "entities",
    "aspect": "aspects",
    "aspect_version": "old versions",
    "timeseries_point": "timeseries points",
    "edge": "edges",
    "past_edge": _PAST_EDGES,
    "failure": "failures",
}

# Steps from one series to the next, so that a long one is not read through.
_NEXT_SERIES = """
    select entity_id, name, time from timeseries_point where (entity_id, name) > ({})
    order by entity_id, name, time limit 1
"""
_NEWEST = "(select max(time) from timeseries_point where entity_id = s.entity_id and name = s.name)"


class PostgresRetention(Repository, Retention):
    def series_after(self, entity_id: int, aspect: str, limit: int) -> list[Series]:
        query = f"""
            with recursive found as (
                ({_NEXT_SERIES.format("%s, %s")})
                union all
                select next.* from found f, lateral ({_NEXT_SERIES.format("f.entity_id, f.name")}) next
            )
            select s.*, {_NEWEST} from (select * from found limit %s) s
        """
        return [Series(*row) for row in self.tx.execute(query, [entity_id, aspect, limit])]

    def remove_points(self, before: Mapping[Series, int], limit: int) -> int:
        # Under the entity's lock, no delete of the newest point can make one of these the newest.
        locking = "select id from entity where id = any(%b::bigint[]) for update skip locked"
        locked = {each for (each,) in self.tx.execute(locking, [[it.entity_id for it in before]])}
        rows = [(it.entity_id, it.aspect, time) for it, time in before.items() if it.entity_id in locked]
        if not rows:
            return 0
        query = f"""
            delete from timeseries_point where ctid = any(array(
                select old.* from unnest(%b::bigint[], %b::text[], %b::bigint[]) as s (entity_id, name, time),
                lateral (
                    select ctid from timeseries_point
                    where entity_id = s.entity_id and name = s.name and time < least(s.time, {_NEWEST})
                    order by time offset 0
                ) old limit %s
            ))
        """
        return self.tx.execute(query, [*map(list, zip(*rows, strict=True)), limit]).rowcount

    def remove_past_edges(self, before: int, limit: int) -> int:
        ends: list[int] = []
        for table in ("past_edge", "deletion"):
            query = f"""
                delete from {table} where ctid = any(array(
                    select ctid from {table} where until < %s order by until limit %s for update skip locked
                )) returning until
            """
            ends += (until for (until,) in self.tx.execute(query, [before, limit - len(ends)]))
        if ends:
            note_removed_through(self.tx, _PAST_EDGES, max(ends))
        return len(ends)

    def past_edges_removed_through(self) -> int:
        return self.scalar("select revision from removed_through where kind = %s", [_PAST_EDGES]) or 0

    def unchanged_entities(self, entity_type: str, since: int, after: str, limit: int) -> list[str]:
        # ";" is the character after ":".
        query = """
            select urn from entity where urn > %s and urn < %s and present and revision < %s
            order by urn limit %s
        """
        bounds = [max(after, f"urn:li:{entity_type}:"), f"urn:li:{entity_type};"]
        return [urn for (urn,) in self.tx.execute(query, [*bounds, since, limit])]

    def sizes(self) -> list[Size]:
        # Measuring would wait for VACUUM FULL or REINDEX, so such a table gives its last known size.
        query = """
            with locked as (
                select coalesce(indrelid, relation) from pg_locks left join pg_index on indexrelid = relation
                where mode = 'AccessExclusiveLock'
            )
            select relname, pg_stat_get_live_tuples(oid), reltuples::bigint,
                case when oid in (table locked) then relpages * current_setting('block_size')::bigint
                else pg_total_relation_size(oid) end
            from pg_class
            where relkind = 'r'
              and relnamespace = (select relnamespace from pg_class where oid = 'entity'::regclass)
        """
        totals = {kind: Size(kind, 0, 0) for kind in (*_KINDS.values(), _OTHER)}
        for table, counted, analysed, size in self.tx.execute(query):
            # A crash or a failover resets the running count.
            it = totals[_KINDS.get(table, _OTHER)]
            totals[it.kind] = Size(it.kind, it.rows + max(counted, analysed), it.bytes + (size or 0))
        return list(totals.values())


def note_removed_through(tx: Tx, kind: str, revision: int) -> None:
    query = """
        insert into removed_through values (%s, %s)
        on conflict (kind) do update set revision = greatest(removed_through.revision, excluded.revision)
    """
    tx.execute(query, [kind, revision])
