"""Lists series, removes their old points, and measures tables."""

from streams.storage.mysql.entities.run_counts import Changes, hidden_among
from streams.storage.mysql.transaction import MysqlTx
from streams.storage.ports.retention import Series
from streams.storage.sql.entities.rows import POINT_SLOT
from streams.storage.sql.retention import SqlRetention
from streams.storage.sql.transaction import Row

_END = """(
    select time from timeseries_point force index (primary) where entity_id = s.entity_id and name = s.name
    order by entity_id {0}, name {0}, time {0} limit 1
)"""


class MysqlRetention(SqlRetention):
    tx: MysqlTx

    def series_after(self, entity_id: int, aspect: str, limit: int) -> list[Series]:
        query = f"""
            select entity_id, name, {_END.format("asc")} as oldest, {_END.format("desc")} from series s
            where entity_id >= %(id)s and (entity_id, name) > (%(id)s, %(name)s)
            having oldest is not null order by entity_id, name limit %(limit)s
        """
        return [
            Series(*row) for row in self.tx.execute(query, {"id": entity_id, "name": aspect, "limit": limit})
        ]

    def _remove_points(self, series: list[Row], limit: int) -> int:
        query = """
            select entity_id, name, time, point_id, run_id, revision
            from timeseries_point force index (primary)
            where entity_id = %(id)s and name = %(name)s and time < least(%(time)s, (
                select max(time) from timeseries_point where entity_id = %(id)s and name = %(name)s
            )) order by time limit %(limit)s
        """
        old, changes = list[Row](), Changes()
        for entity_id, name, time in series:
            if left := limit - len(old):
                old += self.tx.execute(query, {"id": entity_id, "name": name, "time": time, "limit": left})
        self.tx.delete_rows("timeseries_point", POINT_SLOT, [it[:4] for it in old])
        changes.add(((it[0], *it[4:]) for it in old), hidden_among(self.tx, list({it[0] for it in old})), -1)
        changes.save(self.tx)
        return len(old)

    def _table_sizes(self) -> list[Row]:
        query = """
            select table_name, table_rows, data_length + index_length from information_schema.tables
            where table_schema = database() and table_type = 'BASE TABLE'
        """
        return self.tx.execute(query)
