"""The records of one Kafka fetch, with the offsets that they span, as an agent is handed them."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple, Protocol


class KafkaRecord(Protocol):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]]
    # Counts the partition's changes of leader before the record was appended. Old formats have none.
    leader_epoch: int | None


@dataclass
class KeptRecord:
    """A record that was read from the failure table, or that stands for one that was never in Kafka."""

    topic: str
    partition: int = -1
    offset: int = 0
    key: bytes | None = None
    value: bytes | None = None
    headers: Sequence[tuple[str, bytes]] = ()
    timestamp: int = 0
    leader_epoch: int | None = None


def merged_by_time(partitions: Iterable[Iterable[KafkaRecord]]) -> Iterable[KafkaRecord]:
    """Takes the oldest of the partitions' next records each time, so each partition keeps its own order."""
    return heapq.merge(*partitions, key=attrgetter("timestamp"))


class PartitionId(NamedTuple):
    """A partition with its topic's id. A recreated topic has a new id, and so starts afresh."""

    topic: str
    topic_id: str
    partition: int

    @property
    def in_kafka(self) -> tuple[str, int]:
        return self.topic, self.partition


@dataclass(frozen=True)
class Span:
    """Every committed record of one partition from `start` up to `end`. There may be none."""

    topic: str
    topic_id: str
    partition: int
    start: int
    end: int
    records: Sequence[KafkaRecord]

    @property
    def partition_id(self) -> PartitionId:
        return PartitionId(self.topic, self.topic_id, self.partition)

    @property
    def leader_epoch(self) -> int | None:
        return self.records[-1].leader_epoch if self.records else None


@dataclass(frozen=True)
class Fetch:
    group: str
    spans: Sequence[Span]
    # It is a step through a rewound range, whose records are applied by time and not span by span.
    merged: bool = False

    def records(self) -> list[KafkaRecord]:
        """Lists the records in the order in which they are to be applied."""
        if self.merged:
            return list(merged_by_time(span.records for span in self.spans))
        return [record for span in self.spans for record in span.records]

    def split(self, count: int) -> tuple["Fetch", "Fetch"]:
        """Splits the fetch into its first `count` records and the rest, which together span its offsets."""
        if count >= sum(len(span.records) for span in self.spans):
            return self, replace(self, spans=[])
        taken = Counter((it.topic, it.partition) for it in self.records()[:count])
        first, rest = [], []
        for span in self.spans:
            if (share := taken[span.topic, span.partition]) == len(span.records):
                first.append(span)
            elif share:
                cut = span.records[share].offset
                first.append(replace(span, end=cut, records=span.records[:share]))
                rest.append(replace(span, start=cut, records=span.records[share:]))
            else:
                rest.append(span)
        return replace(self, spans=first), replace(self, spans=rest)
