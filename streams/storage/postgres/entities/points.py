"""The points of timeseries aspects."""

from collections.abc import Generator, Sequence

from msgspec.structs import asdict

from streams.model.pipeline.write_set import PointSlot
from streams.model.queries.timeseries import Point, Selection
from streams.projections.timeseries.terms import needed_terms
from streams.storage.ports.history import PointFilter, Points
from streams.storage.postgres.bulk import array_of
from streams.storage.postgres.database import Repository, Tx
from streams.storage.postgres.entities.rows import SELECTED, storable, stored_aspect
from streams.storage.postgres.entities.runs import BY_RUN
from streams.storage.postgres.patterns import like_patterns

_EARLIEST, _LATEST = -(2**63), 2**63 - 1
_LARGEST_FETCH = 1024
_FEWEST_FIRST = 256

_IN_SERIES = "entity_id = e.id and name = %(aspect)s and time between %(start)s and %(end)s"
_IN_ORDER = "order by time {order}, point_id {order}"
_FIRST = f"select * from timeseries_point where {_IN_SERIES} {_IN_ORDER} limit %(each)s"
# A frequent value is among the first points. The index has to find every point with a value, so it is asked
# only if the reader goes on past those.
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

_CHOSEN = f"""
    from entity e join timeseries_point p on p.entity_id = e.id
    where e.urn = any(%(urns)b::text[]) and (%(aspect)s::text is null or name = %(aspect)s)
      and (%(start)s::numeric is null or time >= %(start)s) and (%(end)s::numeric is null or time <= %(end)s)
      and (%(run)s::text is null or {BY_RUN})
"""


class PostgresPoints(Repository, Points):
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
        return _scan(self.tx, _of_entities(points), selection, _FEWEST_FIRST + 10 * wanted)

    def newest_first(self, selection: Selection) -> Generator[Point, None, None]:
        query = _of_entities(_FIRST.format(order="desc")) + "order by a.time desc, e.urn, a.point_id desc"
        return _scan(self.tx, query, selection, None)

    def count(self, urns: Sequence[str], chosen: PointFilter) -> dict[str, int]:
        query = f"select e.urn, count(*) {_CHOSEN} group by e.urn"
        return dict(self.tx.execute(query, asdict(chosen) | {"urns": list(urns)}).fetchall())

    def find(self, urns: Sequence[str], chosen: PointFilter, limit: int) -> list[PointSlot]:
        query = f"select e.urn, name, time, point_id {_CHOSEN} limit %(limit)s"
        return self.tx.execute(query, asdict(chosen) | {"urns": list(urns), "limit": limit}).fetchall()


def _of_entities(points: str) -> str:
    return f"""
        select e.urn, a.time, {SELECTED} from entity e, lateral ({points}) a
        where e.type = %(type)s
          and (%(urns)s::text[] is null or e.urn = any(%(urns)s))
          and (%(likes)s::text[] is null or e.urn like any(%(likes)s))
    """


def _scan(tx: Tx, query: str, selection: Selection, each: int | None) -> Generator[Point, None, None]:
    parameters = {
        "aspect": selection.aspect,
        "type": selection.entity_type,
        "urns": None if selection.urns is None else storable(selection.urns),
        "likes": like_patterns(selection.urn_patterns),
        "start": _EARLIEST if selection.start is None else selection.start,
        "end": _LATEST if selection.end is None else selection.end,
        "each": each,
    }
    with tx.cursor("points", binary=True) as cursor:
        cursor.execute(query, parameters)
        # Most readers want only the first, and one point can be megabytes.
        size = 1
        while rows := cursor.fetchmany(size):
            for row in rows:
                stored = stored_aspect(row)
                yield Point(row[0], row[1], stored.json, stored.system_metadata)
            size = min(size * 8, _LARGEST_FETCH)
