"""Reads a rewound range with its partitions merged by time, since an entity's records may lie in several.

The stored offsets are its only state: from any of them, the merge goes on in the same order.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from typing import TypeAlias

from streams.config import Settings
from streams.kafka.admin import Partition, TopicInfo
from streams.kafka.reader import Reader
from streams.model.pipeline.fetch import Fetch, KafkaRecord, PartitionId, Span, merged_by_time
from streams.service.backend import Backend
from streams.service.pipeline import offsets
from streams.storage.ports.unit_of_work import UnitOfWork

Ranges: TypeAlias = dict[PartitionId, range]

_POLL_SECONDS = 0.25


def finish_merge(
    backend: Backend,
    group: str,
    topics: Mapping[str, TopicInfo],
    handle: Callable[[Fetch], object],
    is_assigned: Callable[[Partition], bool],
    stopping: threading.Event,
) -> None:
    """Returns once the group has no merge under way, or the worker is stopping.

    The worker that has the first unfinished partition reads all of them, and the others wait. So Kafka's
    rebalance replaces a dead or frozen reader, and the offsets' claim keeps two from applying a record twice.
    """

    def is_my_turn(ranges: Ranges) -> bool:
        return bool(ranges) and not stopping.is_set() and is_assigned(min(ranges).in_kafka)

    while not stopping.is_set() and (ranges := _unread(backend, group, topics)):
        if not is_my_turn(ranges):
            stopping.wait(_POLL_SECONDS)
            continue
        with closing(Reader(backend.settings, group)) as reader:
            for spans, left in _steps(backend.settings, reader, ranges):
                handle(Fetch(group, spans, merged=True))
                if not is_my_turn(left) or _unread(backend, group, topics) != left:
                    break


def _unread(backend: Backend, group: str, topics: Mapping[str, TopicInfo]) -> Ranges:
    """Finds what the merge has yet to read, and ends the merge if that is nothing."""
    positions = offsets.positions(backend, group)
    current = {it.id for it in topics.values()}
    ranges = {
        each: range(it.offset, it.merge_until)
        for each, it in sorted(positions.items())
        if it.merge_until is not None and it.offset < it.merge_until and each.topic_id in current
    }
    # Kafka may have lost a partition's end since.
    ends = backend.admin.end_offsets(each.in_kafka for each in ranges)
    ranges = {each: range(it.start, min(it.stop, ends[each.in_kafka])) for each, it in ranges.items()}
    if not any(ranges.values()) and any(it.merge_until is not None for it in positions.values()):
        backend.storage.run(lambda work: _end_merge(work, group, positions))
    return {each: it for each, it in ranges.items() if it}


def _end_merge(work: UnitOfWork, group: str, seen: offsets.Positions) -> None:
    if work.offsets.positions(group, lock=list(seen)) == seen:  # or else another rewind came between
        work.offsets.end_merge(group)


def _steps(settings: Settings, reader: Reader, ranges: Ranges) -> Iterator[tuple[list[Span], Ranges]]:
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
