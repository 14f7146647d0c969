"""Pages and counts of timeseries points. Each database reads long series in its own way."""

import base64
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from msgspec.structs import asdict

from streams.errors import BadRequest
from streams.model.pipeline.write_set import PointSlot
from streams.model.queries.timeseries import Point, PointScroll, Selection
from streams.model.text import printable
from streams.storage.ports.history import PointFilter, Points
from streams.storage.sql.entities.rows import SELECTED, storable, stored_aspect
from streams.storage.sql.entities.runs import BY_RUN
from streams.storage.sql.patterns import like_patterns
from streams.storage.sql.transaction import Repository

_EARLIEST, _LATEST = -(2**63), 2**63 - 1
# A frequent value is among an entity's first points, so the index of terms is asked only past this many.
FEWEST_FIRST = 256
LARGEST_FETCH = 1024

IN_SERIES = "entity_id = e.id and name = %(aspect)s and time between %(start)s and %(end)s"
OF_TYPE = """e.type = %(type)s
    and (%(urns)s::text[] is null or e.urn = any(%(urns)s))
    and (%(likes)s::text[] is null or e.urn like any(%(likes)s))
"""
# Only keys are sorted, and the values of one page are read.
_NEXT_PAGE = f"""
    select k.urn, a.time, a.point_id, {SELECTED} from (
        select e.id, e.urn, p.* from entity e, lateral (
            select time, point_id from timeseries_point
            where {IN_SERIES} and time <= %(time)s
              and (%(urn)s::text is null or (time, e.urn, point_id) < (%(time)s, %(urn)s, %(point)s))
            order by time desc, point_id desc limit %(each)s
        ) p where {OF_TYPE} order by p.time desc, e.urn desc, p.point_id desc limit %(each)s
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


class SqlPoints(Repository, Points):
    def scroll(self, selection: Selection, count: int, scroll_id: str | None) -> PointScroll:
        parameters = parameters_of(selection, count + 1) | _position(scroll_id)
        rows = self.tx.execute(_NEXT_PAGE, parameters).fetchall()
        points = [point_of(row) for row in rows[:count]]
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


def parameters_of(selection: Selection, each: int | None) -> dict[str, Any]:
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


def point_of(row: Sequence[Any]) -> Point:
    stored = stored_aspect(row)
    return Point(row[0], row[1], stored.json, stored.system_metadata)
