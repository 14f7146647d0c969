"""Reads a rewound range with its partitions merged by time, since an entity's records may lie in several.

The stored offsets are its only state: from any of them, the merge goes on in the same order.
"""

import threading
from collections.abc import Callable, Mapping
from contextlib import closing

from streams.kafka.admin import Partition, TopicInfo
from streams.kafka.reader import Reader
from streams.model.pipeline.fetch import Fetch
from streams.service.backend import Backend
from streams.service.pipeline import offsets
from streams.service.pipeline.ranges import Ranges, read_in_batches, still_there
from streams.storage.ports.unit_of_work import UnitOfWork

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
            for spans, left in read_in_batches(backend.settings, reader, ranges):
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
    ranges = still_there(backend.admin, ranges)
    if not ranges and any(it.merge_until is not None for it in positions.values()):
        backend.storage.run(lambda work: _end_merge(work, group, positions))
    return ranges


def _end_merge(work: UnitOfWork, group: str, seen: offsets.Positions) -> None:
    if work.offsets.positions(group, lock=list(seen)) == seen:  # or else another rewind came between
        work.offsets.end_merge(group)
