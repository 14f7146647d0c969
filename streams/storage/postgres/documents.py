"""Reads the sources of search documents, in one row for each entity."""

from collections.abc import Generator

from streams.storage.sql.search.documents import SqlDocumentSources
from streams.storage.sql.transaction import Row

_SOURCES = """
    select e.urn, e.type, e.revision, held.* from {entities},
    lateral (
        select array_agg(name), array_agg(value), array_agg(revision), array_agg(run_id) from (
            select * from (
                select name, value, revision, run_id from aspect where entity_id = e.id offset 0
            ) a where name = any(%(aspects)b::text[])
            union all
            select latest.* from unnest(%(series)b::text[]) as series (name), lateral (
                select name, value, revision, run_id from timeseries_point
                where entity_id = e.id and name = series.name order by time desc, point_id desc limit 1
            ) latest
            where (select true from timeseries_point where entity_id = e.id order by name limit 1)
        ) both_kinds where e.present
    ) held
    where e.revision > 0
"""


class PostgresDocumentSources(SqlDocumentSources):
    def _read(self, entities: str, parameters: dict[str, object]) -> Generator[Row, None, None]:
        for urn, kind, revision, *held in self.tx.stream(_SOURCES.format(entities=entities), parameters):
            yield urn, kind, revision, list(zip(*held, strict=True)) if held[0] else []
