"""The points of timeseries aspects."""

import base64
from collections.abc import Generator, Sequence
from typing import Annotated, Any

import msgspec
from msgspec.structs import asdict

from streams.errors import BadRequest
from streams.model.pipeline.write_set import PointSlot
from streams.model.queries.timeseries import Point, PointScroll, Selection
from streams.model.text import printable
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

_OF_TYPE = """e.type = %(type)s
    and (%(urns)s::text[] is null or e.urn = any(%(urns)s))
    and (%(likes)s::text[] is null or e.urn like any(%(likes)s))
"""
# Only keys are sorted, and the values of one page are read.
_NEXT_PAGE = f"""
    select k.urn, a.time, a.point_id, {SELECTED} from (
        select e.id, e.urn, p.* from entity e, lateral (
            select time, point_id from timeseries_point
            where {_IN_SERIES} and time <= %(time)s
              and (%(urn)s::text is null or (time, e.urn, point_id) < (%(time)s, %(urn)s, %(point)s))
            order by time desc, point_id desc limit %(each)s
        ) p where {_OF_TYPE} order by p.time desc, e.urn desc, p.point_id desc limit %(each)s
    ) k join timeseries_point a
        on (a.entity_id, a.name, a.time, a.point_id) = (k.id, %(aspect)s, k.time, k.point_id)
    order by a.time desc, k.urn desc, a.point_id desc
"""
_Position = tuple[Annotated[int, msgspec.Meta(ge=_EARLIEST, le=_LATEST)], str, str]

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

    def scroll(self, selection: Selection, count: int, scroll_id: str | None) -> PointScroll:
        parameters = _parameters(selection, count + 1) | _position(scroll_id)
        rows = self.tx.execute(_NEXT_PAGE, parameters).fetchall()
        points = [_point(row) for row in rows[:count]]
        if len(rows) <= count:
            return PointScroll(points, None)
        urn, time, point_id = rows[count - 1][:3]
        return PointScroll(
            points, base64.urlsafe_b64encode(msgspec.json.encode([time, urn, point_id])).decode()
        )

    def count(self, urns: Sequence[str], chosen: PointFilter) -> dict[str, int]:
        query = f"select e.urn, count(*) {_CHOSEN} group by e.urn"
        return dict(self.tx.execute(query, asdict(chosen) | {"urns": list(urns)}).fetchall())

    def find(self, urns: Sequence[str], chosen: PointFilter, limit: int) -> list[PointSlot]:
        query = f"select e.urn, name, time, point_id {_CHOSEN} limit %(limit)s"
        return self.tx.execute(query, asdict(chosen) | {"urns": list(urns), "limit": limit}).fetchall()


def _of_entities(points: str) -> str:
    return f"select e.urn, a.time, {SELECTED} from entity e, lateral ({points}) a where {_OF_TYPE}"


def _parameters(selection: Selection, each: int | None) -> dict[str, Any]:
    return {
        "aspect": selection.aspect,
        "type": selection.entity_type,
        "urns": None if selection.urns is None else storable(selection.urns),
        "likes": like_patterns(selection.urn_patterns),
        "start": _EARLIEST if selection.start is None else selection.start,
        "end": _LATEST if selection.end is None else selection.end,
        "each": each,
    }


def _position(scroll_id: str | None) -> dict[str, Any]:
    if not scroll_id:
        return {"time": _LATEST, "urn": None, "point": None}
    try:
        time, urn, point_id = msgspec.json.decode(base64.urlsafe_b64decode(scroll_id), type=_Position)
    except (ValueError, msgspec.DecodeError):
        raise BadRequest("scrollId is not one that a scroll over points returned") from None
    return {"time": time, "urn": printable(urn), "point": printable(point_id)}


def _scan(tx: Tx, query: str, selection: Selection, each: int | None) -> Generator[Point, None, None]:
    with tx.cursor("points", binary=True) as cursor:
        cursor.execute(query, _parameters(selection, each))
        # Most readers want only the first, and one point can be megabytes.
        size = 1
        while rows := cursor.fetchmany(size):
            yield from map(_point, rows)
            size = min(size * 8, _LARGEST_FETCH)


def _point(row: Sequence[Any]) -> Point:
    stored = stored_aspect(row)
    return Point(row[0], row[1], stored.json, stored.system_metadata)
