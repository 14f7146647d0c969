"""Reading the points of a timeseries aspect. A selection's filter is left to the caller."""

from collections.abc import Generator

from streams.model.privileges import like_patterns
from streams.model.queries.timeseries import Point, Selection
from streams.storage.postgres.database import Tx
from streams.storage.postgres.entities.rows import SELECTED, stored_aspect

_EARLIEST, _LATEST = -(2**63), 2**63 - 1
_LARGEST_FETCH = 1024

_POINTS = """
    select e.urn, a.time, {selected} from entity e, lateral (
        select * from timeseries_point
        where entity_id = e.id and name = %(aspect)s and time between %(start)s and %(end)s
        order by time {order}, point_id {order} limit %(each)s) a
    where e.type = %(type)s
      and (%(urns)s::text[] is null or e.urn = any(%(urns)s))
      and (%(likes)s::text[] is null or e.urn like any(%(likes)s))
"""


def points_by_entity(
    tx: Tx, selection: Selection, each: int | None, oldest_first: bool
) -> Generator[Point, None, None]:
    """One entity after another, with at most `each` points of each."""
    return _scan(
        tx, _POINTS.format(selected=SELECTED, order="asc" if oldest_first else "desc"), selection, each
    )


def newest_points(tx: Tx, selection: Selection) -> Generator[Point, None, None]:
    """Of all the entities together, newest first."""
    query = _POINTS.format(selected=SELECTED, order="desc") + "order by a.time desc, e.urn, a.point_id desc"
    return _scan(tx, query, selection, None)


def _scan(tx: Tx, query: str, selection: Selection, each: int | None) -> Generator[Point, None, None]:
    urns, patterns = selection.urns, selection.urn_patterns
    parameters = {
        "aspect": selection.aspect,
        "type": selection.entity_type,
        "urns": None if urns is None else [urn for urn in urns if "\0" not in urn],
        "likes": None if patterns is None else like_patterns(patterns),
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
