"""The records of one Kafka fetch, with the offsets that they span, as an agent is handed them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol


class KafkaRecord(Protocol):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]]


class PartitionId(NamedTuple):
    """A partition with its topic's id. A recreated topic has a new id, and so starts afresh."""

    topic: str
    topic_id: str
    partition: int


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


@dataclass(frozen=True)
class Fetch:
    group: str
    spans: Sequence[Span]

    def records(self) -> list[KafkaRecord]:
        return [record for span in self.spans for record in span.records]

    def split(self, count: int) -> tuple["Fetch", "Fetch"]:
        """Splits the fetch into its first `count` records and the rest, which together span its offsets."""
        first, rest = [], []
        for span in self.spans:
            if len(span.records) <= count:
                first.append(span)
            elif count > 0:
                cut = span.records[count].offset
                first.append(replace(span, end=cut, records=span.records[:count]))
                rest.append(replace(span, start=cut, records=span.records[count:]))
            else:
                rest.append(span)
            count = max(count - len(span.records), 0)
        return Fetch(self.group, first), Fetch(self.group, rest)
