"""Keeps a large outbox row in parts. A transaction's messages have no limit, and a packet has."""

import msgspec

from streams.storage.mysql.transaction import MysqlTx
from streams.storage.ports.pipeline import OutboxRow
from streams.storage.sql.pipeline.outbox import SqlOutbox

_PART_BYTES = 4 * 1024 * 1024
# In place of the messages. Packed ones begin with their length, and this would be more than a packet holds.
_IN_PARTS = b"\xff\xff\xff\xff"
_decode = msgspec.msgpack.Decoder(tuple[bytes, bytes | None]).decode


class MysqlOutbox(SqlOutbox):
    tx: MysqlTx

    def append(self, row: OutboxRow) -> None:
        super().append(stored := _as_stored(row))
        if stored is not row:
            self._add_parts(self.scalar("select last_insert_id()"), row)
            self.tx.send()

    def oldest(self, max_bytes: int) -> list[tuple[int, OutboxRow]]:
        return [
            (row_id, whole) for row_id, it in super().oldest(max_bytes) if (whole := self._whole(row_id, it))
        ]

    def remove(self, ids: list[int]) -> None:
        super().remove(ids)
        self._remove_parts(ids)

    def read(self, row_id: int) -> OutboxRow | None:
        stored = super().read(row_id)
        return stored and self._whole(row_id, stored)

    def hold_row(self, row_id: int, left: OutboxRow) -> None:
        left = left._replace(redo=None)
        super().hold_row(row_id, stored := _as_stored(left))
        self._remove_parts([row_id])
        if stored is not left:
            self._add_parts(row_id, left)

    def _add_parts(self, row_id: int, row: OutboxRow) -> None:
        packed = msgspec.msgpack.encode((row.messages, row.redo))
        starts = enumerate(range(0, len(packed), _PART_BYTES))
        parts = ((row_id, number, packed[start : start + _PART_BYTES]) for number, start in starts)
        self.tx.insert_rows("outbox_part", ("outbox_id", "number", "bytes"), parts)

    def _remove_parts(self, ids: list[int]) -> None:
        self.tx.delete_rows("outbox_part", {"outbox_id": "int8"}, [(it,) for it in ids])

    def _whole(self, row_id: int, stored: OutboxRow) -> OutboxRow | None:
        """Gives None if the row has been removed since it was read."""
        if stored.messages != _IN_PARTS:
            return stored
        parts = self.tx.fetch("select bytes from outbox_part where outbox_id = %s order by number", [row_id])
        if not parts:
            return None
        messages, redo = _decode(b"".join(part for (part,) in parts))
        return stored._replace(messages=messages, redo=redo)


def _as_stored(row: OutboxRow) -> OutboxRow:
    if len(row.messages) + len(row.redo or b"") <= _PART_BYTES:
        return row
    return row._replace(messages=_IN_PARTS, redo=row.redo and _IN_PARTS)
