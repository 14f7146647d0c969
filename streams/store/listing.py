"""Lists and counts of what is stored. `patterns` are a caller's URN patterns, or None for no limit."""

from collections.abc import Sequence

from streams.db.database import Tx
from streams.model.access import like_patterns

_PERMITTED = "(%(likes)s::text[] IS NULL OR entity.urn LIKE ANY (%(likes)s))"


def page_of_urns(
    tx: Tx, entity_type: str, start: int, count: int, patterns: Sequence[str] | None
) -> tuple[int, list[str]]:
    """The number of entities of the type, and one page of their URNs."""
    among = f"FROM entity WHERE present AND type = %(type)s AND {_PERMITTED}"
    parameters = {"type": entity_type, "start": start, "count": count, "likes": _likes(patterns)}
    [(total,)] = tx.execute(f"SELECT count(*) {among}", parameters)
    rows = tx.execute(f"SELECT urn {among} ORDER BY urn OFFSET %(start)s LIMIT %(count)s", parameters)
    return total, [urn for (urn,) in rows]


def count_aspects(tx: Tx, aspect: str, like: str, patterns: Sequence[str] | None) -> int:
    [(total,)] = tx.execute(
        "SELECT count(*) FROM aspect JOIN entity ON entity.id = aspect.entity_id"
        f" WHERE aspect.name = %(aspect)s AND entity.urn LIKE %(like)s AND {_PERMITTED}",
        {"aspect": aspect, "like": like, "likes": _likes(patterns)},
    )
    return int(total)


def _likes(patterns: Sequence[str] | None) -> list[str] | None:
    return None if patterns is None else like_patterns(patterns)
