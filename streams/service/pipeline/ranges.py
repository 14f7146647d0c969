"""Reads ranges of offsets in batches, outside any consumer group, with the partitions merged by time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from streams.config import Settings
from streams.kafka.admin import Admin, Partition
from streams.kafka.reader import Reader
from streams.model.pipeline.fetch import KafkaRecord, PartitionId, Span, merged_by_time

Ranges: TypeAlias = dict[PartitionId, range]


def still_there(admin: Admin, ranges: Ranges) -> Ranges:
    """Cuts the ranges to the partitions' ends, which Kafka may have lost, and drops the empty ones."""
    ends = admin.end_offsets(each.in_kafka for each, it in ranges.items() if it)
    cut = {each: range(it.start, min(it.stop, ends[each.in_kafka])) for each, it in ranges.items() if it}
    return {each: it for each, it in cut.items() if it}


def read_in_batches(
    settings: Settings, reader: Reader, ranges: Ranges
) -> Iterator[tuple[list[Span], Ranges]]:
    """Yields each batch's spans, with what is left after it."""
    chunk_bytes = settings.batch_bytes // len(ranges) + 1
    each_partition = [
        reader.records(each.in_kafka, it.start, it.stop, chunk_bytes) for each, it in ranges.items()
    ]
    for batch in _batches(settings, merged_by_time(each_partition)):
        spans = [
            Span(*each, it.start, records[-1].offset + 1, records)
            for each, it in ranges.items()
            if (records := batch.get(each.in_kafka))
        ]
        rest = {it.partition_id: range(it.end, ranges[it.partition_id].stop) for it in spans}
        ranges = {each: it for each, it in (ranges | rest).items() if it}
        yield spans, ranges
    if ranges:  # transactions' markers, aborted records, or what retention removed
        yield [Span(*each, it.start, it.stop, []) for each, it in ranges.items()], {}


def _batches(
    settings: Settings, records: Iterable[KafkaRecord]
) -> Iterator[dict[Partition, list[KafkaRecord]]]:
    batch: dict[Partition, list[KafkaRecord]] = defaultdict(list)
    count = size = 0
    for record in records:
        earlier = batch.get((record.topic, record.partition))
        # A new leader may have lost the records before, which is only looked for between batches.
        is_new_leader = earlier and earlier[-1].leader_epoch != record.leader_epoch
        if count >= settings.batch_records or size >= settings.batch_bytes or is_new_leader:
            yield batch
            batch, count, size = defaultdict(list), 0, 0
        batch[record.topic, record.partition].append(record)
        count, size = count + 1, size + len(record.value or b"")
    if batch:
        yield batch
