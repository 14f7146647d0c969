"""Notices that a partition has lost records that were read, and moves back to where the logs diverge.

An unclean election or a power cut can take a partition's end, and new records then reuse its offsets.
They are told from the old ones by their leader epoch, which is higher.
"""

import time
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
        # When each position was first found past its partition's end, with no new leader to account for it.
        self._doubted: dict[PartitionId, tuple[Position, float]] = {}

    def check_fetch(self, fetch: Fetch, stored: Positions, topics: Mapping[str, TopicInfo]) -> None:
        """Raises `PositionLost` if the fetch comes from a log that diverges below the stored offsets."""
        suspects = {
            span.partition_id: position
            for span in fetch.spans
            if (position := stored.get(span.partition_id)) and position.precedes(span.leader_epoch)
        }
        if firsts := self._find(suspects, self._backend.admin.log_ends(it.in_kafka for it in suspects)):
            self._move_back(suspects, firsts, topics)
            raise PositionLost("Kafka has lost the end of a partition")

    def check_idle(self, partitions: set[Partition], topics: Mapping[str, TopicInfo]) -> None:
        """Checks those of the partitions that have nothing to read, from which no fetch will come."""
        stored, ends = self._idle(partitions, topics)
        if firsts := self._find(stored, ends):
            self._move_back(stored, firsts, topics)

    def watch_idle(self, partitions: set[Partition], topics: Mapping[str, TopicInfo]) -> bool:
        """Says whether `check_idle` would find a loss. An offset that lacks an epoch takes its leader's."""
        stored, ends = self._idle(partitions, topics)
        if completed := {
            each: it._replace(leader_epoch=end.leader_epoch)
            for each, it in stored.items()
            if it.leader_epoch is None and (end := ends[each.in_kafka]).offset == it.offset > 0
        }:
            self._backend.storage.run(lambda work: _replace(work, self._group, stored, completed))
        return bool(self._find(stored, ends))

    def _idle(
        self, partitions: set[Partition], topics: Mapping[str, TopicInfo]
    ) -> tuple[Positions, dict[Partition, LogEnd]]:
        ids = {it.id for it in topics.values()}
        # Read first, so that only a loss can put an offset past its end.
        positions = offsets.positions(self._backend, self._group)
        stored = {
            each: it for each, it in positions.items() if each.in_kafka in partitions and each.topic_id in ids
        }
        ends = self._backend.admin.log_ends(it.in_kafka for it in stored)
        for each, it in stored.items():
            if it.offset <= ends[each.in_kafka].offset:
                self._doubted.pop(each, None)
        return {each: it for each, it in stored.items() if it.offset >= ends[each.in_kafka].offset}, ends

    def _find(self, stored: Positions, ends: Mapping[Partition, LogEnd]) -> dict[PartitionId, int]:
        """Finds the first offset that each partition has lost, if any."""
        seen = {each: (it, ends[each.in_kafka]) for each, it in stored.items()}
        unchecked = {each: stored[each] for each, it in seen.items() if self._intact.get(each) != it}
        firsts = self._past_the_end(unchecked, ends) | self._overwritten(unchecked, ends)
        self._intact |= {each: it for each, it in seen.items() if each not in firsts}
        return {each: first for each, first in firsts.items() if self._is_certain(each, *seen[each])}

    def _is_certain(self, partition: PartitionId, position: Position, end: LogEnd) -> bool:
        """Believes a new leader at once, and any other only if the loss lasts.

        A leader that was deposed while it was paused goes on giving its old end until it learns of that.
        """
        if position.precedes(end.leader_epoch):
            return True
        doubted, since = self._doubted.get(partition, (None, 0.0))
        if doubted != position:
            self._doubted[partition] = position, time.monotonic()
            return False
        return time.monotonic() - since > 2 * self._backend.settings.group_timeout_seconds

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

    def _move_back(
        self, stored: Positions, firsts: Mapping[PartitionId, int], topics: Mapping[str, TopicInfo]
    ) -> None:
        offsets.check_topics(self._backend, topics)  # a recreated topic is shorter too
        lost = [
            LostRange(self._group, *each, first, stored[each].offset - 1) for each, first in firsts.items()
        ]
        offsets.report(self._backend, self._role, lost, _TAIL_LOST)
        moved = {each: stored[each]._replace(offset=first) for each, first in firsts.items()}
        self._backend.storage.run(
            lambda work: work.offsets.cut_repeats(_replace(work, self._group, stored, moved))
        )


def _replace(work: UnitOfWork, group: str, seen: Positions, new: Positions) -> dict[PartitionId, int]:
    """Stores the new positions of partitions that are still as seen, and returns their offsets."""
    stored = work.offsets.positions(group, lock=list(new))
    moved = {each: new[each].offset for each, it in stored.items() if it == seen[each]}
    work.offsets.move(group, moved, {each: it.leader_epoch for each, it in new.items()})
    return moved
