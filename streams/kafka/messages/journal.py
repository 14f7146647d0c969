"""Encodes and decodes the journal's records: entries in parts, marks of what was sent, and terms' starts."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import msgspec
from msgspec import Struct

from streams.errors import Fatal
from streams.kafka.messages.message import Message
from streams.model.pipeline.fetch import KafkaRecord

_HEADER = "streams-journal"
# Below the least that STREAMS_MAX_MESSAGE_BYTES can be, so that an entry of any size fits.
_PART_BYTES = 60 * 1024


class Entry(Struct, frozen=True, array_like=True, tag="entry"):
    """One transaction, as its outbox row holds it."""

    id: bytes
    time: int  # µs
    redo: bytes
    messages: bytes
    message_count: int
    size: int


class Sent(Struct, frozen=True, array_like=True, tag="sent"):
    """Kafka has every message of these entries."""

    ids: list[bytes]


class TermStart(Struct, frozen=True, array_like=True, tag="term"):
    """The store has read the journal up to here. A later record of an earlier term is void."""


Item: TypeAlias = Entry | Sent | TermStart

_decode = msgspec.msgpack.Decoder(Item).decode


class _Head(Struct, frozen=True, array_like=True):
    store_id: int
    term: int
    entry_id: str
    part: int
    parts: int


_decode_head = msgspec.json.Decoder(_Head).decode


def journal_messages(topic: str, store_id: int, term: int, items: Iterable[Item]) -> Iterator[Message]:
    for item in items:
        encoded, entry_id = msgspec.msgpack.encode(item), item.id.hex() if isinstance(item, Entry) else ""
        starts = range(0, len(encoded), _PART_BYTES)
        for part, start in enumerate(starts):
            head = msgspec.json.encode(_Head(store_id, term, entry_id, part, len(starts)))
            yield Message(topic, None, encoded[start : start + _PART_BYTES], [(_HEADER, head)])


class JournalDecoder:
    """Puts one store's items together from the journal's records, in their order."""

    def __init__(self, store_id: int, position: int, term: int) -> None:
        self.term = term
        # A void entry was marked as sent, which takes a database that went on after its term had ended.
        self.has_void_commits = False
        self._has_void_entries = False
        self._store_id = store_id
        self._next_offset = position
        # By entry, since a relay that was frozen may write between another's parts.
        self._begun: dict[str, tuple[int, list[bytes]]] = {}

    @property
    def position(self) -> int:
        """The offset from which to read again, so as to miss no item that `add` has yet to give."""
        return min((offset for offset, _ in self._begun.values()), default=self._next_offset)

    def add(self, record: KafkaRecord) -> Item | None:
        """Gives the item that the record completes, if there is one. Its term is then `term`."""
        self._next_offset = record.offset + 1
        try:
            head = _decode_head(dict(record.headers).get(_HEADER) or b"")
        except msgspec.DecodeError:
            return None  # someone else's record
        if head.store_id != self._store_id:
            return None
        if head.term < self.term:
            self._has_void_entries |= bool(head.entry_id)
            self.has_void_commits |= self._has_void_entries and not head.entry_id
            return None
        if head.term > self.term:
            self.term, self._begun = head.term, {}
        if head.part == 0:
            self._begun.setdefault(head.entry_id, (record.offset, []))
        if (begun := self._begun.get(head.entry_id)) is None or len(parts := begun[1]) != head.part:
            return None  # a repeat, or the end of an entry that began before the position
        parts.append(record.value or b"")
        if len(parts) < head.parts:
            return None
        del self._begun[head.entry_id]
        try:
            return _decode(b"".join(parts))
        except msgspec.DecodeError as error:
            raise Fatal(
                f"the record at offset {record.offset} of {record.topic} cannot be read ({error});"
                " if a later release wrote it, upgrade first"
            ) from None
