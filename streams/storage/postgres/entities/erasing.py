"""Finding and counting what a delete will take."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import asdict

from streams.model.pipeline.write_set import PointSlot
from streams.storage.postgres.database import Tx
from streams.storage.postgres.entities.runs import BY_RUN

_CHOSEN = f"""
    from entity e join timeseries_point p on p.entity_id = e.id
    where e.urn = any(%(urns)b::text[]) and (%(aspect)s::text is null or name = %(aspect)s)
      and (%(start)s::numeric is null or time >= %(start)s) and (%(end)s::numeric is null or time <= %(end)s)
      and (%(run)s::text is null or {BY_RUN})
"""


class PointFilter(Struct, frozen=True):
    """Each part that is given narrows the points. Times are inclusive."""

    aspect: str | None = None
    start: int | None = None
    end: int | None = None
    run: str | None = None


def count_points(tx: Tx, urns: Sequence[str], chosen: PointFilter) -> dict[str, int]:
    query = f"select e.urn, count(*) {_CHOSEN} group by e.urn"
    return dict(tx.execute(query, asdict(chosen) | {"urns": list(urns)}).fetchall())


def find_points(tx: Tx, urns: Sequence[str], chosen: PointFilter, limit: int) -> list[PointSlot]:
    query = f"select e.urn, name, time, point_id {_CHOSEN} limit %(limit)s"
    return tx.execute(query, asdict(chosen) | {"urns": list(urns), "limit": limit}).fetchall()


def count_aspects(tx: Tx, urns: Collection[str]) -> int:
    query = "select count(*) from entity e join aspect a on a.entity_id = e.id where e.urn = any(%b::text[])"
    return int(tx.execute(query, [list(urns)]).fetchall()[0][0])


def find_mentions(tx: Tx, aspect: str, json: bytes) -> list[str]:
    """The entities whose aspect holds this JSON text. It scans the table."""
    query = "select urn from aspect join entity on id = entity_id where name = %s and strpos(value, %s) > 0"
    return [urn for (urn,) in tx.execute(query, [aspect, json.decode()])]
