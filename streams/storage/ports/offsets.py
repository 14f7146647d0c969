"""The port for where each consumer group stands in its topics."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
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


class Position(NamedTuple):
    """Where a group stands in a partition."""

    offset: int
    # No record that lay below the offset had a higher one. None if it is not known.
    leader_epoch: int | None
    # Set in all of a group's partitions while it is to read them merged by time, up to these offsets.
    merge_until: int | None

    def precedes(self, leader_epoch: int | None) -> bool:
        """Says whether the partition is known to have changed its leader between this and that epoch."""
        return self.leader_epoch is not None and leader_epoch is not None and self.leader_epoch < leader_epoch


class Offsets(Protocol):
    """The next offset of each consumer group in each partition. Only these say where a group stands."""

    def claim(self, fetch: Fetch) -> list[KafkaRecord]:
        """Moves the offsets past the fetch, and returns those of its records that no one has consumed.

        They stay locked until the commit, so a worker that was replaced cannot apply a record twice.
        While the group is merging, only a merged fetch can be claimed.
        """
        stored = self.positions(fetch.group, lock=[span.partition_id for span in fetch.spans])
        fresh, moved, epochs = [], {}, {}
        for span in fetch.spans:
            at = stored.get(each := span.partition_id)
            if at is None or span.start > at.offset:
                raise PositionLost(f"{span.topic}:{span.partition} was fetched from {span.start}, too far on")
            if at.merge_until is not None and not fetch.merged:
                raise PositionLost(f"{span.topic}:{span.partition} is to be merged with the other partitions")
            fresh.append(
                unread := replace(span, records=[it for it in span.records if it.offset >= at.offset])
            )
            moved[each] = max(at.offset, span.end)
            epochs[each] = unread.leader_epoch if unread.records else at.leader_epoch
        self.move(fetch.group, moved, epochs)
        return replace(fetch, spans=fresh).records()

    def positions(self, group: str, lock: list[PartitionId] | None = None) -> dict[PartitionId, Position]:
        """Reads all of the group's positions, or locks and reads those in `lock`."""

    def read(self, group: str, lock: list[PartitionId] | None = None) -> dict[PartitionId, int]:
        """Reads the offsets of the group's `positions`."""
        return {each: it.offset for each, it in self.positions(group, lock).items()}

    def move(
        self,
        group: str,
        offsets: Mapping[PartitionId, int],
        epochs: Mapping[PartitionId, int | None] | None = None,
    ) -> None:
        """Stores offsets with their leader epochs. An epoch that is not given is forgotten."""

    def start(self, group: str, offsets: Mapping[PartitionId, int]) -> None:
        """Stores those offsets that no other worker has stored first. They join a merge that is under way."""

    def add_lost_ranges(self, ranges: Iterable[LostRange]) -> None: ...
    def recent_lost_ranges(self) -> list[LostRange]: ...

    def mark_repeats(self, reached: Mapping[PartitionId, int]) -> None:
        """Notes how far partitions had been read before a rewind. A mark never goes back."""

    def repeats_in(self, fetch: Fetch, records: Iterable[KafkaRecord]) -> list[KafkaRecord]:
        """Picks the fetch's records that had an outcome before a rewind. Claim the fetch first."""

    def cut_repeats(self, ends: Mapping[PartitionId, int]) -> None:
        """Lowers the marks to where Kafka cut the partitions short: what lies there now is new."""

    def begin_merge(self, group: str, ends: Mapping[PartitionId, int]) -> None:
        """Sets `merge_until` in all of the group's partitions: to its end, unless it is higher already."""

    def end_merge(self, group: str) -> None: ...
