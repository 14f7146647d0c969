"""Messages that are committed and not yet in Kafka."""

from collections.abc import Collection, Iterable

from streams.storage.ports.pipeline import Backlog, Hold, Outbox, OutboxRow
from streams.storage.postgres.bulk import array_of
from streams.storage.postgres.database import Repository

_RELAY_LOCK = 0x5354_0002
_ROW = "messages, message_count, size, entry_id, coalesce(entry_time, 0), redo"


class PostgresOutbox(Repository, Outbox):
    def append(self, row: OutboxRow) -> None:
        query = """
            with added as (
                insert into outbox (messages, message_count, size, entry_id, entry_time, redo)
                values (%b, %s, %s, %b, %s, %b) returning entry_id, entry_time, redo is not null as is_new
            )
            insert into journal_entry select entry_id, entry_time from added where is_new
        """
        self.tx.look_up(query, row)  # not deferred: until this is done, a write can be cancelled

    def try_relay_lock(self) -> bool:
        # A read-only server could not remove the rows, and would have them sent again and again.
        query = "select not current_setting('transaction_read_only')::bool and pg_try_advisory_xact_lock(%s)"
        return bool(self.tx.look_up(query, [_RELAY_LOCK])[0][0])

    def oldest(self, max_bytes: int) -> list[tuple[int, OutboxRow]]:
        query = f"""
            select id, {_ROW} from (
                select *, sum(size) over (order by id) - size as size_before
                from outbox where not is_held order by id limit 1000
            ) queued where size_before < %s order by id
        """
        return [(row_id, OutboxRow(*row)) for row_id, *row in self.tx.look_up(query, [max_bytes])]

    def remove(self, ids: list[int]) -> None:
        self.tx.defer("delete from outbox where id = any(%s::bigint[])", [array_of(ids)])

    def remove_entries(self, entry_ids: Collection[bytes]) -> None:
        self.tx.execute("delete from outbox where entry_id = any(%s::bytea[])", [list(entry_ids)])

    def backlog(self) -> Backlog:
        query = """
            select coalesce(sum(message_count), 0)::bigint, coalesce(sum(size), 0)::bigint,
                   coalesce(extract(epoch from clock_timestamp() - min(created_at)), 0)::float,
                   min(id), max(id), coalesce(sum(size) filter (where is_held), 0)::bigint
            from outbox
        """
        return Backlog(*self.tx.look_up(query)[0])

    def read(self, row_id: int) -> OutboxRow | None:
        row = self.tx.execute(f"select {_ROW} from outbox where id = %s", [row_id], binary=True).fetchone()
        return OutboxRow(*row) if row else None

    def hold_row(self, row_id: int, left: OutboxRow) -> None:
        query = """
            update outbox set messages = %b, message_count = %s, size = %s, redo = null, is_held = true
            where id = %s
        """
        self.tx.execute(query, [left.messages, left.message_count, left.size, row_id])

    def holds(self) -> list[Hold]:
        query = "select topic, key, is_topic_wide, first_row, cause, cure from outbox_hold order by first_row"
        return [Hold(*row) for row in self.tx.look_up(query)]

    def set_holds(self, topic: str, holds: Iterable[Hold]) -> None:
        self.tx.execute("delete from outbox_hold where topic = %s", [topic])
        self.tx.cursor().executemany("insert into outbox_hold values (%s, %s, %s, %s, %s, %s)", holds)

    def lift_holds(self, topic: str) -> None:
        self.set_holds(topic, ())
        self.tx.execute("update outbox set is_held = false where is_held")
