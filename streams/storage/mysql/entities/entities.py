"""Locks and saves entities, with the tables that stand in for PostgreSQL's indexes and triggers."""

from collections.abc import Iterable

from streams.model.pipeline.write_set import WriteSet
from streams.storage.mysql.entities.marks import marks_of
from streams.storage.mysql.entities.run_counts import counting_writes
from streams.storage.mysql.transaction import MysqlTx
from streams.storage.sql.entities.entities import SqlEntities
from streams.storage.sql.entities.rows import NAMED, SELECTED, SLOT
from streams.storage.sql.entities.saving import replaced_slots, written_points
from streams.storage.sql.transaction import Row

_ENTITY = {"entity_id": "int8"}
# For a row `s` of `series`. MySQL reads the index in order only if all of its columns are named.
LATEST_POINT = """
    select * from timeseries_point force index (primary) where entity_id = s.entity_id and name = s.name
    order by entity_id desc, name desc, time desc, point_id desc limit 1
"""


class MysqlEntities(SqlEntities):
    tx: MysqlTx
    _LATEST_POINTS = f"""
        select a.entity_id, a.name, {SELECTED} from series s, lateral ({LATEST_POINT}) a
        where s.entity_id = any(%(ids)s) and {NAMED.replace("a.name", "s.name")}
    """

    def save(self, writes: WriteSet, retained_versions: int) -> None:
        with counting_writes(self.tx, writes):
            super().save(writes, retained_versions)
        for table in ("aspect_mark", "series"):
            self.tx.delete_rows(table, _ENTITY, [(writes.entities[urn].id,) for urn in writes.erased])
        self.tx.delete_rows("aspect_mark", SLOT, replaced_slots(writes))
        marks = (
            (*mark, it.revision, writes.entities[slot[0]].id, slot[1])
            for slot in writes.written
            if (it := writes.aspects[slot])
            for mark in marks_of(slot[1], it)
        )
        self.tx.insert_rows("aspect_mark", ("kind", "target", "revision", "entity_id", "name"), marks)
        series = sorted({key[:2] for key, point in written_points(writes).items() if point})
        self.tx.insert_rows("series", SLOT, series, "on duplicate key update name = name")

    def namesakes(self, urns: Iterable[str]) -> dict[str, str]:
        query = """
            select wanted.urn, e.urn from unnest(%s::text[]) as wanted (urn)
            straight_join entity e on caseless_key = crc32(lower(wanted.urn)) where present
        """
        rows = sorted(self.tx.fetch(query, [list(urns)]), reverse=True)
        return {urn: other for urn, other in rows if urn.encode().lower() == other.encode().lower()}

    def _lock_rows(self, urns: list[str]) -> list[Row]:
        # The rows are locked in this order. An update that changes nothing writes nothing.
        self.tx.insert_rows("entity", ["urn"], zip(urns), "on duplicate key update present = present")
        return self._read_rows(urns)
