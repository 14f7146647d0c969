"""Moves the writers back in their topics. Running workers notice, and read on from there in order."""

from collections.abc import Mapping

from msgspec import Struct

from streams.kafka.admin import Partition
from streams.model.pipeline.fetch import PartitionId
from streams.model.pipeline.journal import Consumed, Redo
from streams.service.backend import Backend
from streams.service.journal.roll_forward import ensure_current
from streams.service.pipeline.roles import ROLES
from streams.service.write import outbox
from streams.storage.ports.unit_of_work import UnitOfWork


class PartitionRewind(Struct, frozen=True):
    group: str
    partition_id: PartitionId
    offset: int
    # Those from `offset` on that have been read. A transaction's closing marker counts as one.
    records: int
    # Kafka has removed the records just before `offset`, and some may have been as new as the time.
    cut_short: bool


class Rewind(Struct, frozen=True):
    partitions: list[PartitionRewind]

    @property
    def records(self) -> int:
        return sum(it.records for it in self.partitions)


def plan_rewind(backend: Backend, millis: int) -> Rewind:
    """Finds the offsets at a time, in every topic that producers write to. It moves none."""
    ensure_current(backend)
    groups = {
        topic: backend.group(role.name)
        for role in ROLES.values()
        if role.writes
        for topic in role.topics(backend)
    }
    topics = backend.admin.describe(groups)
    targets = backend.admin.offsets_at([it for topic in topics.values() for it in topic.partitions()], millis)
    earliest = backend.admin.earliest_offsets(targets)
    with backend.storage.snapshot() as work:
        stored = {group: work.offsets.read(group) for group in set(groups.values())}
    partitions = []
    for (topic, number), offset in sorted(targets.items()):
        group, partition = groups[topic], PartitionId(topic, topics[topic].id, number)
        records = max(stored[group].get(partition, 0) - offset, 0)
        cut_short = 0 < offset == earliest[topic, number]
        partitions.append(PartitionRewind(group, partition, offset, records, cut_short))
    return Rewind(partitions)


def rewind(backend: Backend, plan: Rewind) -> int:
    """Moves the offsets, and counts the records to be read again, with any read since the plan."""
    groups = sorted({it.group for it in plan.partitions})
    ends = backend.admin.end_offsets(it.partition_id.in_kafka for it in plan.partitions)
    return backend.storage.run(lambda work: sum(_move_back(work, group, plan, ends) for group in groups))


def _move_back(work: UnitOfWork, group: str, plan: Rewind, ends: Mapping[Partition, int]) -> int:
    """Moves offsets back, and never forward. The locks make a batch fall wholly before or after."""
    targets = {it.partition_id: it.offset for it in plan.partitions if it.group == group}
    stored = work.offsets.read(group, lock=list(targets))
    reached = {partition: offset for partition, offset in stored.items() if offset > targets[partition]}
    if reached:
        work.offsets.mark_repeats(reached)
        work.offsets.move(group, {partition: targets[partition] for partition in reached})
        work.offsets.begin_merge(group, {it: max(ends[it.in_kafka], stored.get(it, 0)) for it in targets})
        moves = [Consumed(group, partition, 0, targets[partition], is_rewind=True) for partition in reached]
        outbox.enqueue(work, outbox.Outgoing(work.journal.current_clock(), redo=Redo(consumed=moves)))
    return sum(offset - targets[partition] for partition, offset in reached.items())
