"""Reads series of points through a cursor, and skips points by an index of their terms."""

from collections.abc import Generator

from streams.model.queries.timeseries import Point, Selection
from streams.projections.timeseries.terms import needed_terms
from streams.storage.postgres.transaction import PostgresTx, array_of
from streams.storage.sql.entities.points import (
    FEWEST_FIRST,
    LARGEST_FETCH,
    OF_TYPE,
    Position,
    SqlPoints,
    parameters_of,
    point_of,
)
from streams.storage.sql.entities.rows import SELECTED
from streams.storage.sql.transaction import MAX_ROWS, Row

_IN_SERIES = "entity_id = e.id and name = %(aspect)s and time between %(start)s and %(end)s"
_IN_ORDER = "order by time {order}, point_id {order}"
_FIRST = f"select * from timeseries_point where {_IN_SERIES} {_IN_ORDER} limit %(each)s"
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
            where {_IN_SERIES} and (time, point_id) {{beyond}} (last.time, last.point_id) offset 0
        ) found {_IN_ORDER}
    )
"""
_ORDERS = {True: {"order": "asc", "beyond": ">"}, False: {"order": "desc", "beyond": "<"}}
# Only keys are sorted, and the values of one page are read.
_NEXT_PAGE = f"""
    select k.urn, a.time, a.point_id, {SELECTED} from (
        select e.id, e.urn, p.* from entity e, lateral (
            select time, point_id from timeseries_point
            where {_IN_SERIES} and time <= %(time)s
              and (%(urn)s::text is null or (time, e.urn, point_id) < (%(time)s, %(urn)s, %(point)s))
            order by time desc, point_id desc limit %(each)s
        ) p where {OF_TYPE} order by p.time desc, e.urn desc, p.point_id desc limit %(each)s
    ) k join timeseries_point a
        on (a.entity_id, a.name, a.time, a.point_id) = (k.id, %(aspect)s, k.time, k.point_id)
    order by a.time desc, k.urn desc, a.point_id desc
"""


class PostgresPoints(SqlPoints):
    tx: PostgresTx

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

    def _next_page(self, selection: Selection, after: Position | None, count: int) -> list[Row]:
        position = dict(zip(("time", "urn", "point"), after or (MAX_ROWS, None, None), strict=True))
        return self.tx.execute(_NEXT_PAGE, parameters_of(selection, count) | position).fetchall()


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
