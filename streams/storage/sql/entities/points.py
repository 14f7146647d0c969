"""Pages and counts of timeseries points. Each database reads long series in its own way."""

import base64
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from msgspec.structs import asdict

from streams.errors import BadRequest
from streams.model.pipeline.write_set import PointSlot
from streams.model.queries.timeseries import Point, PointScroll, Selection
from streams.model.text import printable
from streams.storage.ports.history import PointFilter, Points
from streams.storage.sql.entities.rows import storable, stored_aspect
from streams.storage.sql.entities.runs import BY_RUN
from streams.storage.sql.patterns import like_patterns
from streams.storage.sql.transaction import Repository, Row

_EARLIEST, _LATEST = -(2**63), 2**63 - 1
# A frequent value is among an entity's first points, so the index of terms is asked only past this many.
FEWEST_FIRST = 256
LARGEST_FETCH = 1024

OF_TYPE = """e.type = %(type)s
    and (%(urns)s::text[] is null or e.urn = any(%(urns)s))
    and (%(likes)s::text[] is null or e.urn like any(%(likes)s))
"""
# A time, a URN and a point's id.
Position = tuple[Annotated[int, msgspec.Meta(ge=_EARLIEST, le=_LATEST)], str, str]

_CHOSEN = f"""
    from entity e join timeseries_point p on p.entity_id = e.id
    where e.urn = any(%(urns)b::text[]) and (%(aspect)s::text is null or name = %(aspect)s)
      and (%(start)s::numeric is null or time >= %(start)s) and (%(end)s::numeric is null or time <= %(end)s)
      and (%(run)s::text is null or {BY_RUN})
"""


class SqlPoints(Repository, Points):
    def scroll(self, selection: Selection, count: int, scroll_id: str | None) -> PointScroll:
        rows = self._next_page(selection, _position(scroll_id), count + 1)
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

    @abstractmethod
    def _next_page(self, selection: Selection, after: Position | None, count: int) -> list[Row]:
        """Reads the URN, time, id and `SELECTED` columns of points, by their positions from the highest."""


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


def _position(scroll_id: str | None) -> Position | None:
    if not scroll_id:
        return None
    try:
        time, urn, point_id = msgspec.json.decode(base64.urlsafe_b64decode(scroll_id), type=Position)
    except (ValueError, msgspec.DecodeError):
        raise BadRequest("scrollId is not one that a scroll over points returned") from None
    return time, printable(urn), printable(point_id)


def point_of(row: Sequence[Any]) -> Point:
    stored = stored_aspect(row)
    return Point(row[0], row[1], stored.json, stored.system_metadata)
