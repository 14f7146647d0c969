"""The progress of each upgrade of stored data."""

from collections.abc import Sequence

from streams.storage.postgres.database import Tx


def finished(tx: Tx) -> set[str]:
    return {name for (name,) in tx.execute("select name from upgrade where finished")}


def take_entities(tx: Tx, name: str, aspects: Sequence[str], limit: int) -> list[str]:
    """Moves the upgrade past the next entities that have one of the aspects, and returns their URNs.

    The upgrade's row stays locked until the commit, so processes take turns.
    """
    tx.execute("insert into upgrade (name) values (%s) on conflict do nothing", [name])
    progress = "select last_entity_id, finished from upgrade where name = %s for update"
    [(after, is_finished)] = tx.execute(progress, [name])
    if is_finished:
        return []
    query = """
        select id, urn from entity where id in (
            select distinct entity_id from aspect where entity_id > %s and name = any(%s) order by 1 limit %s
        )
    """
    urns: dict[int, str] = dict(tx.execute(query, [after, list(aspects), limit]).fetchall())
    tx.execute(
        "update upgrade set last_entity_id = %s, finished = %s where name = %s",
        [max(urns, default=after), len(urns) < limit, name],
    )
    return list(urns.values())
