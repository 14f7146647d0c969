"""The points of timeseries aspects."""

from collections.abc import Generator, Sequence

from msgspec.structs import asdict

from streams.model.pipeline.write_set import PointSlot
from streams.model.queries.timeseries import Point, Selection
from streams.storage.ports.history import PointFilter, Points
from streams.storage.postgres.database import Repository, Tx
from streams.storage.postgres.entities.rows import SELECTED, storable, stored_aspect
from streams.storage.postgres.entities.runs import BY_RUN
from streams.storage.postgres.patterns import like_patterns

_EARLIEST, _LATEST = -(2**63), 2**63 - 1
_LARGEST_FETCH = 1024

_POINTS = f"""
    select e.urn, a.time, {SELECTED} from entity e, lateral (
        select * from timeseries_point
        where entity_id = e.id and name = %(aspect)s and time between %(start)s and %(end)s
        order by time {{order}}, point_id {{order}} limit %(each)s) a
    where e.type = %(type)s
      and (%(urns)s::text[] is null or e.urn = any(%(urns)s))
      and (%(likes)s::text[] is null or e.urn like any(%(likes)s))
"""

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
        query = _POINTS.format(order="asc" if oldest_first else "desc")
        return _scan(self.tx, query, selection, each)

    def newest_first(self, selection: Selection) -> Generator[Point, None, None]:
        query = _POINTS.format(order="desc") + "order by a.time desc, e.urn, a.point_id desc"
        return _scan(self.tx, query, selection, None)

    def count(self, urns: Sequence[str], chosen: PointFilter) -> dict[str, int]:
        query = f"select e.urn, count(*) {_CHOSEN} group by e.urn"
        return dict(self.tx.execute(query, asdict(chosen) | {"urns": list(urns)}).fetchall())

    def find(self, urns: Sequence[str], chosen: PointFilter, limit: int) -> list[PointSlot]:
        query = f"select e.urn, name, time, point_id {_CHOSEN} limit %(limit)s"
        return self.tx.execute(query, asdict(chosen) | {"urns": list(urns), "limit": limit}).fetchall()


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
