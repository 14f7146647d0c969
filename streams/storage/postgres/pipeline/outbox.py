"""Messages that are committed and not yet in Kafka."""

from streams.storage.ports.pipeline import Backlog, Outbox
from streams.storage.postgres.database import Repository

_RELAY_LOCK = 0x5354_0002


class PostgresOutbox(Repository, Outbox):
    def append(self, messages: bytes, count: int, size: int) -> None:
        query = "insert into outbox (message_count, size, messages) values (%s, %s, %b)"
        self.tx.execute(query, [count, size, messages])

    def try_relay_lock(self) -> bool:
        return bool(self.scalar("select pg_try_advisory_xact_lock(%s)", [_RELAY_LOCK]))

    def oldest(self, max_bytes: int) -> list[tuple[int, bytes]]:
        query = """
            select id, messages from (
                select id, messages, sum(size) over (order by id) - size as size_before
                from outbox order by id limit 1000
            ) queued where size_before < %s order by id
        """
        return self.tx.execute(query, [max_bytes], binary=True).fetchall()

    def remove(self, ids: list[int]) -> None:
        self.tx.execute("delete from outbox where id = any(%s::bigint[])", [ids])

    def backlog(self) -> Backlog:
        query = """
            select coalesce(sum(message_count), 0)::bigint, coalesce(sum(size), 0)::bigint,
                   coalesce(extract(epoch from clock_timestamp() - min(created_at)), 0)::float,
                   min(id), max(id)
            from outbox
        """
        return Backlog(*self.tx.execute(query).fetchall()[0])
