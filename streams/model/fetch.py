"""What an agent is handed: the records of one Kafka fetch, with the offsets that they span."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


class KafkaRecord(Protocol):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]]


@dataclass(frozen=True)
class Span:
    """Every committed record of one partition from `start` up to `end`. There may be none."""

    topic: str
    topic_id: str
    partition: int
    start: int
    end: int
    records: Sequence[KafkaRecord]


@dataclass(frozen=True)
class Fetch:
    group: str
    spans: Sequence[Span]

    def records(self) -> list[KafkaRecord]:
        return [record for span in self.spans for record in span.records]
