"""Notices that a partition has lost records that were read, and moves back to where the logs diverge.

An unclean election or a power cut can take a partition's end, and new records then reuse its offsets.
They are told from the old ones by their leader epoch, which is higher.
"""

from collections.abc import Mapping
from contextlib import closing

from streams.errors import PositionLost
from streams.kafka.admin import LogEnd, Partition, TopicInfo
from streams.kafka.reader import Reader
from streams.model.pipeline.fetch import Fetch, PartitionId
from streams.service.backend import Backend
from streams.service.pipeline import offsets
from streams.service.pipeline.offsets import Positions
from streams.service.pipeline.roles import Role
from streams.storage.ports.offsets import LostRange, Position
from streams.storage.ports.unit_of_work import UnitOfWork

_TAIL_LOST = "Kafka has lost offsets %d to %d, which had been read. Reading goes on from the first of them"


class LostTails:
    """One worker's checks. Kafka's records are looked at only after a change of leader."""

    def __init__(self, backend: Backend, role: Role) -> None:
        self._backend, self._role, self._group = backend, role, backend.group(role.name)
        # What was last found intact, so that an idle partition is not looked at again and again.
        self._intact: dict[PartitionId, tuple[Position, LogEnd]] = {}

    def check_fetch(self, fetch: Fetch, stored: Positions, topics: Mapping[str, TopicInfo]) -> None:
        """Raises `PositionLost` if the fetch comes from a log that diverges below the stored offsets."""
        suspects = {
            span.partition_id: position
            for span in fetch.spans
            if (position := stored.get(span.partition_id)) and position.precedes(span.leader_epoch)
        }
        if lost := self._find(suspects, self._backend.admin.log_ends(it.in_kafka for it in suspects)):
            self._move_back(lost, topics)
            raise PositionLost("Kafka has lost the end of a partition")

    def find_idle(self, partitions: set[Partition], topics: Mapping[str, TopicInfo]) -> list[LostRange]:
        """Finds the losses of partitions that have nothing to read, from which no fetch will come."""
        positions = offsets.positions(self._backend, self._group)
        stored = {
            each: it
            for each, it in positions.items()
            if each.in_kafka in partitions and each.topic in topics and each.topic_id == topics[each.topic].id
        }
        ends = self._backend.admin.log_ends(
            it.in_kafka for it in stored
        )  # after the offsets, which they bound
        return self._find(
            {each: it for each, it in stored.items() if it.offset >= ends[each.in_kafka].offset}, ends
        )

    def check_idle(self, partitions: set[Partition], topics: Mapping[str, TopicInfo]) -> None:
        """Reports what `find_idle` finds, and moves the offsets back."""
        if lost := self.find_idle(partitions, topics):
            self._move_back(lost, topics)

    def _find(self, stored: Positions, ends: Mapping[Partition, LogEnd]) -> list[LostRange]:
        stored = {
            each: it for each, it in stored.items() if self._intact.get(each) != (it, ends[each.in_kafka])
        }
        firsts = self._past_the_end(stored, ends) | self._overwritten(stored, ends)
        self._intact |= {each: (it, ends[each.in_kafka]) for each, it in stored.items() if each not in firsts}
        return [
            LostRange(self._group, *each, first, stored[each].offset - 1) for each, first in firsts.items()
        ]

    def _past_the_end(self, stored: Positions, ends: Mapping[Partition, LogEnd]) -> dict[PartitionId, int]:
        # An offset taken over from another group may lie inside a producer's open transaction.
        beyond = {it.in_kafka: it for it in stored if stored[it].offset > ends[it.in_kafka].offset}
        highest = self._backend.admin.high_watermarks(beyond)
        return {each: highest[it] for it, each in beyond.items() if stored[each].offset > highest[it]}

    def _overwritten(self, stored: Positions, ends: Mapping[Partition, LogEnd]) -> dict[PartitionId, int]:
        suspects = {it.in_kafka: it for it in stored if stored[it].precedes(ends[it.in_kafka].leader_epoch)}
        if not suspects:
            return {}
        earliest, found = self._backend.admin.earliest_offsets(suspects), {}
        with closing(Reader(self._backend.settings, self._group)) as reader:
            for partition, each in suspects.items():
                end, epoch = min(stored[each].offset, ends[partition].offset), stored[each].leader_epoch or 0
                if (first := reader.end_of_epoch(partition, epoch, earliest[partition], end)) is not None:
                    found[each] = first
        return found

    def _move_back(self, lost: list[LostRange], topics: Mapping[str, TopicInfo]) -> None:
        offsets.check_topics(self._backend, topics)  # a recreated topic is shorter too
        offsets.report(self._backend, self._role, lost, _TAIL_LOST)
        self._backend.storage.run(lambda work: _move_back(work, self._group, lost))


def _move_back(work: UnitOfWork, group: str, lost: list[LostRange]) -> None:
    """Moves offsets to the start of their lost ranges, unless another worker has moved them."""
    ranges = {PartitionId(it.topic, it.topic_id, it.partition): it for it in lost}
    stored = work.offsets.positions(group, lock=list(ranges))
    firsts = {
        each: ranges[each].first_offset
        for each, it in stored.items()
        if it.offset == ranges[each].last_offset + 1
    }
    work.offsets.move(group, firsts, {each: stored[each].leader_epoch for each in firsts})
    work.offsets.cut_repeats(firsts)
