"""Unpacks a compressed batch of records in bounded memory.

A topic limits a batch's compressed size, and aiokafka unpacks it whole: 6 KB of zstd can hold 200 MB.
"""

import mmap
import os
import struct
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any, BinaryIO, NamedTuple, cast

import cramjam
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import DefaultRecordBatch

# By their numbers in a batch's attributes. Snappy is left to aiokafka: it packs at most 22 bytes into one.
CODECS: dict[int, Any] = {1: cramjam.gzip, 3: cramjam.lz4, 4: cramjam.zstd}

# A batch that unpacks to more than this is read a record at a time, which is slower.
_WHOLE_BYTES = 8 * 1024 * 1024
# Of a record that is read alone, a longer key or header is cut, and further headers are dropped.
_FIELD_BYTES = 64 * 1024
_HEADERS = 100

# Positions in a batch's head.
_LENGTH_AT, _COUNTED_FROM, _CODEC_AT, _COUNT_AT, _HEAD_BYTES = 8, 12, 22, 57, 61
_CODEC_BITS = 0b111
_INT = struct.Struct(">i")


class _Record(NamedTuple):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


class CompressedBatch:
    """Stands for aiokafka's batch. A value over `max_value_bytes` may be cut to one byte more than that."""

    def __init__(self, batch: Any, data: memoryview, max_value_bytes: int) -> None:
        self._batch, self._max_value_bytes = batch, max_value_bytes
        self._head, self._packed = bytearray(data[:_HEAD_BYTES]), data[_HEAD_BYTES:]
        self._codec = CODECS[batch.compression_type]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator[Any]:
        unpacked = _buffer_of(threading.get_ident())
        try:
            size = self._codec.decompress_into(self._packed, unpacked)
        except cramjam.DecompressionError:  # it is too large, or damaged, which the other way will show
            return self._one_by_one()
        head = self._head.copy()
        head[_CODEC_AT] &= ~_CODEC_BITS
        _INT.pack_into(head, _LENGTH_AT, _HEAD_BYTES - _COUNTED_FROM + size)
        plain: Any = DefaultRecordBatch(b"".join((head, unpacked[:size])))
        return cast(Iterator[Any], iter(plain))

    def _one_by_one(self) -> Iterator[_Record]:
        with _unpacking(self._codec, self._packed) as stream:
            for _ in range(_INT.unpack_from(self._head, _COUNT_AT)[0]):
                yield self._record(stream)

    def _record(self, stream: BinaryIO) -> _Record:
        batch = self._batch
        _varint(stream)  # the record's length
        _read(stream, 1)  # its attributes, which are unused
        timestamp, offset = batch.first_timestamp + _varint(stream), batch.base_offset + _varint(stream)
        key, value = _field(stream, _FIELD_BYTES), _field(stream, self._max_value_bytes + 1)
        headers = []
        for number in range(_varint(stream)):
            name, content = _field(stream, _FIELD_BYTES) or b"", _field(stream, _FIELD_BYTES)
            if number < _HEADERS:
                headers.append((name.decode(errors="replace"), content))
        # With the second type of timestamp, the broker's time holds for the whole batch.
        return _Record(
            offset, batch.max_timestamp if batch.timestamp_type else timestamp, key, value, headers
        )


@cache
def _buffer_of(thread: int) -> memoryview:
    return memoryview(mmap.mmap(-1, _WHOLE_BYTES))  # takes memory only where it is written


def _unpacking(codec: Any, packed: memoryview) -> BinaryIO:
    """The unpacked bytes as a stream. cramjam streams only into a file, so a thread writes them to a pipe."""
    reading, writing = os.pipe()

    def fill() -> None:
        # Either the batch is damaged, and the stream ends too soon, or the stream has been closed.
        with os.fdopen(writing, "wb"), suppress(cramjam.DecompressionError):
            codec.decompress_into(packed, cramjam.File(f"/dev/fd/{writing}", read=False, write=True))

    threading.Thread(target=fill, name="unpacking", daemon=True).start()
    return os.fdopen(reading, "rb")


def _field(stream: BinaryIO, max_bytes: int) -> bytes | None:
    if (size := _varint(stream)) < 0:
        return None
    kept = _read(stream, min(size, max_bytes))
    for at in range(len(kept), size, _FIELD_BYTES):
        _read(stream, min(size - at, _FIELD_BYTES))
    return kept


def _varint(stream: BinaryIO) -> int:
    number = shift = 0
    while (byte := _read(stream, 1)[0]) & 0x80:
        number |= (byte & 0x7F) << shift
        shift += 7
    number |= byte << shift
    return (number >> 1) ^ -(number & 1)


def _read(stream: BinaryIO, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise CorruptRecordException("a compressed batch is damaged")
    return data
