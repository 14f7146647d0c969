"""Steps through series, removes their old points, and measures tables."""

from streams.storage.ports.retention import Series
from streams.storage.sql.retention import SqlRetention
from streams.storage.sql.transaction import Row

# Steps from one series to the next, so that a long one is not read through.
_NEXT_SERIES = """
    select entity_id, name, time from timeseries_point where (entity_id, name) > ({})
    order by entity_id, name, time limit 1
"""
_NEWEST = "(select max(time) from timeseries_point where entity_id = s.entity_id and name = s.name)"


class PostgresRetention(SqlRetention):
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

    def _remove_points(self, series: list[Row], limit: int) -> int:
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
        return self.tx.execute(query, [*map(list, zip(*series, strict=True)), limit]).rowcount

    def _table_sizes(self) -> list[Row]:
        # Measuring would wait for VACUUM FULL or REINDEX, so such a table gives its last known size.
        # A crash or a failover resets the running count of rows.
        query = """
            with locked as (
                select coalesce(indrelid, relation) from pg_locks left join pg_index on indexrelid = relation
                where mode = 'AccessExclusiveLock'
            )
            select relname, greatest(pg_stat_get_live_tuples(oid), reltuples::bigint),
                case when oid in (table locked) then relpages * current_setting('block_size')::bigint
                else pg_total_relation_size(oid) end
            from pg_class
            where relkind = 'r'
              and relnamespace = (select relnamespace from pg_class where oid = 'entity'::regclass)
        """
        return self.tx.execute(query).fetchall()
