"""Unpacks aiokafka's responses into records that are cheap to make, and know their size and leader epoch."""

import struct
from functools import partial
from typing import Any

import aiokafka.consumer.fetcher
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.record.memory_records import MemoryRecords
from faust.types import TP
from msgspec import Struct

from streams.agents.compressed import CODECS, CompressedBatch

# The least that a header takes in memory beside its text.
_HEADER_OVERHEAD_BYTES = 64


class _Record(Struct, gc=False):
    """Takes the place of aiokafka's own record, which costs several times as much to make."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]]
    size: int
    leader_epoch: int | None


class _Batches:
    """Takes the place of aiokafka's reader of a response's batches, which hides their leader epochs."""

    # A batch begins with its offset, the length of what follows that field, its epoch and its format.
    _HEAD = struct.Struct(">8xiib")
    _UNCOUNTED_BYTES = 12

    def __init__(self, max_value_bytes: int, data: bytes) -> None:
        self._max_value_bytes = max_value_bytes
        batches = MemoryRecords(data)
        self.has_next, self.size_in_bytes = batches.has_next, batches.size_in_bytes
        self._next_batch, self._data, self._position = batches.next_batch, data, 0
        self.leader_epoch: int | None = None

    def next_batch(self) -> Any:
        length, epoch, magic = self._HEAD.unpack_from(self._data, self._position)
        start = self._position
        self._position += self._UNCOUNTED_BYTES + length
        self.leader_epoch = epoch if magic >= 2 and epoch >= 0 else None
        batch = self._next_batch()
        if magic >= 2 and batch.compression_type in CODECS and not batch.is_control_batch:
            return CompressedBatch(
                batch, memoryview(self._data)[start : self._position], self._max_value_bytes
            )
        return batch


def replace_aiokafka_reader(max_value_bytes: int) -> None:
    """Has every aiokafka consumer of this process give these records."""
    PartitionRecords._consumer_record = _record
    aiokafka.consumer.fetcher.MemoryRecords = partial(_Batches, max_value_bytes)


def unpack(buffered: Any, partition: TP, limit: int, max_bytes: int) -> tuple[list[_Record], int]:
    """Unpacks records as aiokafka's `FetchResult.getall` does, but bounded in bytes too."""
    records: list[_Record] = []
    size = 0
    if buffered.has_more() and buffered.check_assignment(partition):
        for record in buffered._partition_records._records_iterator:
            records.append(record)
            size += record.size
            if size >= max_bytes or len(records) >= limit:
                buffered._update_position()
                break
        else:
            buffered._update_position()
            buffered._partition_records = None
    return records, size


def _record(response: PartitionRecords, partition: TP, it: Any) -> _Record:
    key, value, headers, epoch = it.key, it.value, it.headers, response._records.leader_epoch
    size = len(key or b"") + len(value or b"")
    for name, content in headers:
        size += len(name) + len(content or b"") + _HEADER_OVERHEAD_BYTES
    return _Record(*partition, it.offset, it.timestamp, key, value, headers, size, epoch)
