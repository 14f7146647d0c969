"""Reads what search documents are built from, an entity at a time, so that memory stays bounded."""

from collections.abc import Generator, Sequence
from functools import cache

from psycopg import capabilities

from streams.model.metamodel.registry import Model
from streams.projections.search.documents import Source
from streams.projections.search.fields import is_searchable
from streams.storage.ports.search import DocumentSources
from streams.storage.postgres.database import Repository, Tx

_ROWS_AT_ONCE = 8

# `offset 0` keeps each look-up on its index, whatever the planner believes of a growing table.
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
_BY_URN = _SOURCES.format(
    entities="unnest(%(urns)b::text[]) as wanted (urn),"
    " lateral (select * from entity where urn = wanted.urn offset 0) e"
)
_BY_ID = _SOURCES.format(entities="(select * from entity where id between %(first)s and %(last)s offset 0) e")


class PostgresDocumentSources(Repository, DocumentSources):
    def of_urns(self, model: Model, urns: Sequence[str]) -> Generator[Source, None, None]:
        return _stream(self.tx, model, _BY_URN, {"urns": list(urns)})

    def of_ids(self, model: Model, ids: range) -> Generator[Source, None, None]:
        return _stream(self.tx, model, _BY_ID, {"first": ids.start, "last": ids.stop - 1})

    def next_ids(self, start: int, count: int) -> range:
        query = "select max(id) from (select id from entity where id >= %s order by id limit %s) page"
        last = self.scalar(query, [start, count])
        return range(start, start if last is None else last + 1)

    def id_from_the_end(self, count: int) -> int | None:
        row = self.tx.execute("select id from entity order by id desc offset %s limit 1", [count]).fetchone()
        return row[0] if row else None


def _stream(tx: Tx, model: Model, query: str, wanted: dict[str, object]) -> Generator[Source, None, None]:
    aspects, series = _searchable(model)
    size = _ROWS_AT_ONCE if capabilities.has_stream_chunked() else 1
    rows = tx.cursor().stream(query, wanted | {"aspects": aspects, "series": series}, binary=True, size=size)
    for urn, entity_type, revision, names, values, revisions, run_ids in rows:
        entity = model.find_entity(entity_type)
        found = list(zip(names, values, revisions, run_ids, strict=True)) if names else []
        yield Source(urn, entity.name if entity else entity_type, revision, found)


@cache
def _searchable(model: Model) -> tuple[list[str], list[str]]:
    chosen = [aspect for aspect in model.aspects.values() if is_searchable(aspect)]
    return [it.name for it in chosen if not it.is_timeseries], [it.name for it in chosen if it.is_timeseries]
