"""Compressed batches, against aiokafka's own reading of them."""

import threading

import pytest
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from streams.agents.compressed import CODECS, CompressedBatch
from tests.support.memory import allocating_at_most

LIMIT = 1_000_000


def packed(codec, values):
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 2**30)
    for offset, value in enumerate(values):
        key, headers = (b"key", [("a", b"1"), ("é", None)]) if offset % 2 else (None, [])
        builder.append(offset, 1_700_000_000_000 - 300 * offset, key, value, headers)
    return bytes(builder.build())


def bounded(data):
    return CompressedBatch(DefaultRecordBatch(data), memoryview(data), LIMIT)


def fields(it):
    return it.offset, it.timestamp, it.key, it.value and it.value[: LIMIT + 1], it.headers


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("size", [1000, 15_000_000], ids=["small", "giant"])
def test_only_a_giant_value_is_cut_and_it_is_never_held_whole(codec, size):
    data = packed(codec, [b"first" * 100, b"x" * size, None, b"", b"y" * LIMIT])

    with allocating_at_most(5):
        records = list(bounded(data))

    assert list(map(fields, records)) == list(map(fields, DefaultRecordBatch(data)))
    assert len(records[1].value) == min(size, LIMIT + 1)


def test_many_large_records_are_held_one_at_a_time():
    data = packed(4, [b"x" * LIMIT] * 40)

    with allocating_at_most(5):
        assert sum(len(record.value) for record in bounded(data)) == 40 * LIMIT


def test_a_batch_that_is_dropped_half_read_leaves_no_thread():
    before = set(threading.enumerate())
    records = iter(bounded(packed(4, [b"x" * LIMIT] * 20)))
    next(records)
    (unpacking,) = set(threading.enumerate()) - before

    del records

    unpacking.join(60)
    assert not unpacking.is_alive()


@pytest.mark.parametrize("codec", CODECS)
def test_a_damaged_batch_is_an_error(codec):
    data = packed(codec, [b"x" * 1000])

    with pytest.raises(CorruptRecordException):
        list(bounded(data[:61] + b"damaged" + data[68:]))
