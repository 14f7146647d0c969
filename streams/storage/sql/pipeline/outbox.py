"""Messages that are committed and not yet in Kafka."""

from collections.abc import Collection, Iterable
from operator import itemgetter

from streams.storage.ports.pipeline import Backlog, Hold, Outbox, OutboxRow
from streams.storage.sql.pipeline.journal import NOTE_ENTRY
from streams.storage.sql.transaction import (
    Lock,
    Repository,
)

_ROW_COLUMNS = "messages, message_count, size, entry_id, entry_time, redo"
_HOLD = 'topic, "key", is_topic_wide, first_row, cause, cure'
_ROW = "messages, message_count, size, entry_id, coalesce(entry_time, 0), redo"


class SqlOutbox(Repository, Outbox):
    def append(self, row: OutboxRow) -> None:
        if row.redo is not None:
            self.tx.defer(NOTE_ENTRY, [row.entry_id, row.time])
        query = """
            insert into outbox (messages, message_count, size, entry_id, entry_time, redo)
            values (%b, %s, %s, %b, %s, %b)
        """
        self.tx.look_up(query, row)  # not deferred: until this is done, a write can be cancelled

    def try_relay_lock(self) -> bool:
        # A read-only server could not remove the rows, and would have them sent again and again.
        return self.tx.try_lock(Lock.RELAY)

    def oldest(self, max_bytes: int) -> list[tuple[int, OutboxRow]]:
        query = f"""
            select id, {_ROW} from (
                select id, sum(size) over (order by id) - size as size_before
                from (select id, size from outbox where not is_held order by id limit 1000) first
            ) queued, lateral (select {_ROW_COLUMNS} from outbox where id = queued.id offset 0) o
            where size_before < %s
        """
        rows = sorted(self.tx.look_up(query, [max_bytes]), key=itemgetter(0))
        return [(row_id, OutboxRow(*row)) for row_id, *row in rows]

    def remove(self, ids: list[int]) -> None:
        self.tx.delete_rows("outbox", {"id": "int8"}, [(it,) for it in ids])

    def remove_entries(self, entry_ids: Collection[bytes]) -> None:
        rows = self.tx.execute("select id from outbox where entry_id = any(%s::bytea[])", [list(entry_ids)])
        self.remove([row_id for (row_id,) in rows])

    def backlog(self) -> Backlog:
        query = """
            select sum(message_count), sum(size), sum(case when is_held then size end), min(id), max(id),
                extract(epoch from clock_timestamp()) - extract(epoch from min(created_at))
            from outbox
        """
        [(messages, size, held, first, last, age)] = self.tx.look_up(query)
        return Backlog(int(messages or 0), int(size or 0), float(age or 0), first, last, int(held or 0))

    def read(self, row_id: int) -> OutboxRow | None:
        rows = self.tx.fetch(f"select {_ROW} from outbox where id = %s", [row_id])
        return OutboxRow(*rows[0]) if rows else None

    def hold_row(self, row_id: int, left: OutboxRow) -> None:
        query = """
            update outbox set messages = %b, message_count = %s, size = %s, redo = null, is_held = true
            where id = %s
        """
        self.tx.execute(query, [left.messages, left.message_count, left.size, row_id])

    def holds(self) -> list[Hold]:
        query = f"select {_HOLD} from outbox_hold order by first_row"
        return [Hold(*row) for row in self.tx.look_up(query)]

    def set_holds(self, topic: str, holds: Iterable[Hold]) -> None:
        self.tx.execute("delete from outbox_hold where topic = %s", [topic])
        self.tx.execute_many(f"insert into outbox_hold ({_HOLD}) values (%s, %s, %s, %s, %s, %s)", holds)

    def lift_holds(self, topic: str) -> None:
        self.set_holds(topic, ())
        self.tx.execute("update outbox set is_held = false where is_held")
