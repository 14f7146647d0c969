"""Look-ups, lists and counts. `patterns` are a caller's URN patterns, or None for no limit."""

from collections.abc import Sequence

from streams.model.pipeline.records import StoredAspect
from streams.model.privileges import like_patterns
from streams.model.urns.urn import COLUMN_PREFIX
from streams.storage.postgres.database import Tx
from streams.storage.postgres.entities.reads import prefix_end
from streams.storage.postgres.entities.rows import SELECTED, stored_aspect

_PERMITTED = "(%(likes)s::text[] is null or entity.urn like any (%(likes)s))"


def page_of_urns(
    tx: Tx, entity_type: str, start: int, count: int, patterns: Sequence[str] | None
) -> tuple[int, list[str]]:
    """The number of entities of the type, and one page of their URNs."""
    among = f"from entity where present and type = %(type)s and {_PERMITTED}"
    parameters = {"type": entity_type, "start": start, "count": count, "likes": _likes(patterns)}
    [(total,)] = tx.execute(f"select count(*) {among}", parameters)
    rows = tx.execute(f"select urn {among} order by urn offset %(start)s limit %(count)s", parameters)
    return total, [urn for (urn,) in rows]


def read_version(tx: Tx, urn: str, aspect: str, version: int) -> StoredAspect | None:
    """Version 0 is the current one, and a negative version counts back from it."""
    row = tx.execute(
        f"""
        with held as (
            select * from aspect
            where entity_id = (select id from entity where urn = %(urn)s) and name = %(name)s
        ), wanted as (
            select entity_id, name,
                case when %(version)s > 0 then %(version)s else version + %(version)s end as version
            from held
        )
        select {SELECTED} from (select * from held union all select * from aspect_version) a
        join wanted using (entity_id, name, version)
        """,
        {"urn": urn, "name": aspect, "version": version},
        binary=True,
    ).fetchone()
    return None if row is None else stored_aspect(row)


def column_entities(tx: Tx, urns: Sequence[str]) -> dict[str, list[str]]:
    """The columns of each entity that are entities themselves."""
    prefixes = [f"{COLUMN_PREFIX}{urn}," for urn in urns]
    rows = tx.execute(
        """
        select parent, array(select urn from entity where urn >= first and urn < last and present)
        from unnest(%s::text[], %s::text[], %s::text[]) wanted (parent, first, last)
        """,
        [list(urns), prefixes, list(map(prefix_end, prefixes))],
    )
    return dict(rows.fetchall())


def count_aspects(tx: Tx, aspect: str, like: str, patterns: Sequence[str] | None) -> int:
    [(total,)] = tx.execute(
        "select count(*) from aspect join entity on entity.id = aspect.entity_id"
        f" where aspect.name = %(aspect)s and entity.urn like %(like)s and {_PERMITTED}",
        {"aspect": aspect, "like": like, "likes": _likes(patterns)},
    )
    return int(total)


def _likes(patterns: Sequence[str] | None) -> list[str] | None:
    return None if patterns is None else like_patterns(patterns)
