"""Reads what search documents are built from, an entity at a time, so that memory stays bounded."""

from collections.abc import Generator, Sequence
from functools import cache

from psycopg import capabilities

from streams.db.database import Tx
from streams.model.registry import Model
from streams.projections.documents import Source
from streams.projections.search_fields import is_searchable

_ROWS_AT_ONCE = 8

# `offset 0` keeps each look-up on its index, whatever the planner believes of a growing table.
_SOURCES = """
    select e.urn, e.type, e.revision, held.* from unnest(%(urns)b::text[]) as wanted (urn),
    lateral (select * from entity where urn = wanted.urn offset 0) e,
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


def stream_sources(tx: Tx, model: Model, urns: Sequence[str]) -> Generator[Source, None, None]:
    """Only searchable aspects, and the latest point of each series. A URN never written is left out.

    The connection is busy until the generator ends or is closed.
    """
    aspects, series = _searchable(model)
    wanted = {"urns": list(urns), "aspects": aspects, "series": series}
    size = _ROWS_AT_ONCE if capabilities.has_stream_chunked() else 1
    for urn, entity_type, revision, *held in tx.cursor().stream(_SOURCES, wanted, binary=True, size=size):
        entity = model.find_entity(entity_type)
        found = list(zip(*held, strict=True)) if held[0] else []
        yield Source(urn, entity.name if entity else entity_type, revision, found)


def written_urns(tx: Tx, urns: Sequence[str]) -> set[str]:
    """Those that exist or once did."""
    rows = tx.execute("select urn from entity where urn = any(%b::text[]) and revision > 0", [list(urns)])
    return {urn for (urn,) in rows}


@cache
def _searchable(model: Model) -> tuple[list[str], list[str]]:
    chosen = [aspect for aspect in model.aspects.values() if is_searchable(aspect)]
    return [it.name for it in chosen if not it.is_timeseries], [it.name for it in chosen if it.is_timeseries]
