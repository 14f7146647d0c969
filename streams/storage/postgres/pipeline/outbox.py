"""Messages that are committed and not yet in Kafka."""

from collections.abc import Collection

from streams.storage.ports.pipeline import Backlog, Outbox, OutboxRow
from streams.storage.postgres.database import Repository

_RELAY_LOCK = 0x5354_0002


class PostgresOutbox(Repository, Outbox):
    def append(self, row: OutboxRow) -> None:
        query = """
            with added as (
                insert into outbox (messages, message_count, size, entry_id, entry_time, redo)
                values (%b, %s, %s, %b, %s, %b) returning entry_id, entry_time, redo is not null as is_new
            )
            insert into journal_entry select entry_id, entry_time from added where is_new
        """
        self.tx.execute(query, row)

    def try_relay_lock(self) -> bool:
        # A read-only server could not remove the rows, and would have them sent again and again.
        query = "select not current_setting('transaction_read_only')::bool and pg_try_advisory_xact_lock(%s)"
        return bool(self.scalar(query, [_RELAY_LOCK]))

    def oldest(self, max_bytes: int) -> list[tuple[int, OutboxRow]]:
        query = """
            select id, messages, message_count, size, entry_id, coalesce(entry_time, 0), redo from (
                select *, sum(size) over (order by id) - size as size_before
                from outbox order by id limit 1000
            ) queued where size_before < %s order by id
        """
        rows = self.tx.execute(query, [max_bytes], binary=True)
        return [(row_id, OutboxRow(*row)) for row_id, *row in rows]

    def remove(self, ids: list[int]) -> None:
        self.tx.execute("delete from outbox where id = any(%s::bigint[])", [ids])

    def remove_entries(self, entry_ids: Collection[bytes]) -> None:
        self.tx.execute("delete from outbox where entry_id = any(%s::bytea[])", [list(entry_ids)])

    def backlog(self) -> Backlog:
        query = """
            select coalesce(sum(message_count), 0)::bigint, coalesce(sum(size), 0)::bigint,
                   coalesce(extract(epoch from clock_timestamp() - min(created_at)), 0)::float,
                   min(id), max(id)
            from outbox
        """
        return Backlog(*self.tx.execute(query).fetchall()[0])
