"""The port for where each consumer group stands in its topics."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

from streams.errors import PositionLost
from streams.model.pipeline.fetch import Fetch, KafkaRecord, PartitionId


class LostRange(NamedTuple):
    group: str
    topic: str
    topic_id: str
    partition: int
    first_offset: int
    last_offset: int


class Offsets(Protocol):
    """The next offset of each consumer group in each partition. Only these say where a group stands."""

    def claim(self, fetch: Fetch) -> list[KafkaRecord]:
        """Moves the offsets past the fetch, and returns those of its records that no one has consumed.

        They stay locked until the commit, so a worker that was replaced cannot apply a record twice.
        """
        stored = self.read(fetch.group, lock=[span.partition_id for span in fetch.spans])
        fresh: list[KafkaRecord] = []
        moved = {}
        for span in fetch.spans:
            start = stored.get(span.partition_id)
            if start is None or span.start > start:
                raise PositionLost(
                    f"{span.topic}:{span.partition} was fetched from {span.start}, not from {start}"
                )
            fresh += [it for it in span.records if it.offset >= start]
            moved[span.partition_id] = max(start, span.end)
        self.move(fetch.group, moved)
        return fresh

    def read(self, group: str, lock: list[PartitionId] | None = None) -> dict[PartitionId, int]:
        """Reads all of the group's offsets, or locks and reads those in `lock`."""

    def move(self, group: str, offsets: Mapping[PartitionId, int]) -> None: ...

    def start(self, group: str, offsets: Mapping[PartitionId, int]) -> None:
        """Stores those offsets that no other worker has stored first."""

    def add_lost_ranges(self, ranges: Iterable[LostRange]) -> None: ...
    def recent_lost_ranges(self) -> list[LostRange]: ...

    def mark_repeats(self, reached: Mapping[PartitionId, int]) -> None:
        """Notes how far partitions had been read before a rewind. A mark never goes back."""

    def repeats_in(self, fetch: Fetch, records: Iterable[KafkaRecord]) -> list[KafkaRecord]:
        """Picks the fetch's records that had an outcome before a rewind. Claim the fetch first."""

    def note_growth(self, topic_ids: Iterable[str], millis: int) -> None:
        """Notes when partitions were added to these topics."""

    def growths_since(self, topic_ids: Iterable[str], millis: int) -> list[int]: ...
