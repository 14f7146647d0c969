"""Reads series of points through a cursor, and skips points by an index of their terms."""

from collections.abc import Generator

from streams.model.queries.timeseries import Point, Selection
from streams.projections.timeseries.terms import needed_terms
from streams.storage.postgres.transaction import PostgresRepository, PostgresTx, array_of
from streams.storage.sql.entities.points import (
    FEWEST_FIRST,
    IN_SERIES,
    LARGEST_FETCH,
    OF_TYPE,
    SqlPoints,
    parameters_of,
    point_of,
)
from streams.storage.sql.entities.rows import SELECTED

_IN_ORDER = "order by time {order}, point_id {order}"
_FIRST = f"select * from timeseries_point where {IN_SERIES} {_IN_ORDER} limit %(each)s"
# The index has to find every point with a value, so it is asked only if the reader goes on past the first.
_INDEXED_TERMS = "array_append(terms, series_term(entity_id, name))"
_WITH_TERMS = f"""
    (select * from ({_FIRST}) first where {{meets}})
    union all (
        select found.* from (select time, point_id from ({_FIRST}) first offset %(each)s - 1) last, lateral (
            select * from (
                select * from timeseries_point
                where {_INDEXED_TERMS} @> array[series_term(e.id, %(aspect)s)] and {{meets}} offset 0
            ) indexed
            where {IN_SERIES} and (time, point_id) {{beyond}} (last.time, last.point_id) offset 0
        ) found {_IN_ORDER}
    )
"""
_ORDERS = {True: {"order": "asc", "beyond": ">"}, False: {"order": "desc", "beyond": "<"}}


class PostgresPoints(PostgresRepository, SqlPoints):
    def by_entity(
        self, selection: Selection, each: int | None, oldest_first: bool
    ) -> Generator[Point, None, None]:
        return _scan(self.tx, _of_entities(_FIRST.format(**_ORDERS[oldest_first])), selection, each)

    def candidates(
        self, selection: Selection, wanted: int, oldest_first: bool
    ) -> Generator[Point, None, None]:
        if not (needs := needed_terms(selection.filter)):
            return self.by_entity(selection, None, oldest_first)
        meets = " and ".join(f"{_INDEXED_TERMS} && '{array_of(sorted(terms))}'" for terms in needs)
        points = _WITH_TERMS.format(meets=meets, **_ORDERS[oldest_first])
        return _scan(self.tx, _of_entities(points), selection, FEWEST_FIRST + 10 * wanted)

    def newest_first(self, selection: Selection) -> Generator[Point, None, None]:
        query = _of_entities(_FIRST.format(order="desc")) + "order by a.time desc, e.urn, a.point_id desc"
        return _scan(self.tx, query, selection, None)


def _of_entities(points: str) -> str:
    return f"select e.urn, a.time, {SELECTED} from entity e, lateral ({points}) a where {OF_TYPE}"


def _scan(tx: PostgresTx, query: str, selection: Selection, each: int | None) -> Generator[Point, None, None]:
    with tx.cursor("points", binary=True) as cursor:
        cursor.execute(query, parameters_of(selection, each))
        # Most readers want only the first, and one point can be megabytes.
        size = 1
        while rows := cursor.fetchmany(size):
            yield from map(point_of, rows)
            size = min(size * 8, LARGEST_FETCH)
