"""Messages that are committed and not yet in Kafka."""

from typing import NamedTuple

from streams.storage.postgres.database import Tx

_RELAY_LOCK = 0x5354_0002


class Backlog(NamedTuple):
    messages: int
    size: int
    oldest_seconds: float
    first_id: int | None
    last_id: int | None


def append(tx: Tx, messages: bytes, count: int, size: int) -> None:
    """Call it while holding the entities' locks: ids then follow each entity's commit order."""
    tx.execute(
        "insert into outbox (message_count, size, messages) values (%s, %s, %b)", [count, size, messages]
    )


def try_relay_lock(tx: Tx) -> bool:
    return bool(tx.execute("select pg_try_advisory_xact_lock(%s)", [_RELAY_LOCK]).fetchall()[0][0])


def oldest(tx: Tx, max_bytes: int) -> list[tuple[int, bytes]]:
    """The first unsent rows. A cursor would not do: a row with a lower id may still be committed."""
    return tx.execute(
        """
        select id, messages from (
            select id, messages, sum(size) over (order by id) - size as size_before
            from outbox order by id limit 1000
        ) queued where size_before < %s order by id
        """,
        [max_bytes],
        binary=True,
    ).fetchall()


def remove(tx: Tx, ids: list[int]) -> None:
    tx.execute("delete from outbox where id = any(%s::bigint[])", [ids])


def backlog(tx: Tx) -> Backlog:
    query = """
        select coalesce(sum(message_count), 0)::bigint, coalesce(sum(size), 0)::bigint,
               coalesce(extract(epoch from clock_timestamp() - min(created_at)), 0)::float, min(id), max(id)
        from outbox
    """
    return Backlog(*tx.execute(query).fetchall()[0])
