"""What questions about lineage need from the store."""

from collections.abc import Iterable

import orjson

from streams.model.text import printable
from streams.storage.postgres.database import Tx

_WANTED = "json_array_elements_text(%s::json) wanted (urn)"


def presence(tx: Tx, urns: Iterable[str]) -> dict[str, bool]:
    """False for a hard-deleted entity. One that has never been written is left out."""
    rows = tx.execute(
        f"""
        SELECT e.urn, e.present FROM {_WANTED},
            LATERAL (SELECT * FROM entity WHERE urn = wanted.urn AND revision > 0 OFFSET 0) e
        """,
        [_as_json(map(printable, urns))],
    )
    return dict(rows.fetchall())


def last_seen(tx: Tx, aspects: Iterable[tuple[str, str]]) -> dict[tuple[str, str], tuple[int, str]]:
    """When each URN's aspect was last sent, changed or not, and who last changed it."""
    rows = tx.execute(
        """
        SELECT found.* FROM jsonb_array_elements(%s::jsonb) pair, LATERAL (
            SELECT e.urn, a.name, a.last_seen, a.actor FROM entity e JOIN aspect a ON a.entity_id = e.id
            WHERE e.urn = pair ->> 0 AND a.name = pair ->> 1 OFFSET 0
        ) found
        """,
        [_as_json(aspects)],
    )
    return {(urn, name): (seen, actor) for urn, name, seen, actor in rows}


def namesakes(tx: Tx, urns: Iterable[str]) -> dict[str, str]:
    """For each URN, an entity whose URN differs only in letter case. This reads the whole table."""
    rows = tx.execute(
        f"""
        SELECT wanted.urn, min(e.urn) FROM {_WANTED}
        JOIN entity e ON lower(e.urn COLLATE "C") = lower(wanted.urn COLLATE "C") AND e.present GROUP BY 1
        """,
        [_as_json(urns)],
    )
    return dict(rows.fetchall())


def stored_bytes(tx: Tx, urns: Iterable[str], aspects: Iterable[str]) -> dict[str, int]:
    """The size of each entity's values of these aspects, which are not read."""
    rows = tx.execute(
        f"""
        SELECT wanted.urn, coalesce((
            SELECT sum(octet_length(a.value)) FROM entity e JOIN aspect a ON a.entity_id = e.id
            WHERE e.urn = wanted.urn AND a.name = ANY (ARRAY(SELECT json_array_elements_text(%s::json)))
        ), 0) FROM {_WANTED}
        """,
        [_as_json(aspects), _as_json(map(printable, urns))],
    )
    return dict(rows.fetchall())


def scan_written(tx: Tx, after: str, limit: int, like: str | None) -> list[str]:
    """Hard-deleted entities are included."""
    rows = tx.execute(
        "SELECT urn FROM entity WHERE urn > %s AND urn LIKE %s AND revision > 0 ORDER BY urn LIMIT %s",
        [after, like or "%", limit],
    )
    return [urn for (urn,) in rows]


def _as_json(values: Iterable[object]) -> str:
    return orjson.dumps(list(values)).decode()
