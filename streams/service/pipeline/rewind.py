"""Moves the writers back in their topics. Running workers notice, and read on from there in order."""

from msgspec import Struct

from streams.model.pipeline.fetch import PartitionId
from streams.service.backend import Backend
from streams.service.pipeline.roles import ROLES
from streams.storage.ports.unit_of_work import UnitOfWork


class PartitionRewind(Struct, frozen=True):
    group: str
    place: PartitionId
    offset: int
    # Those from `offset` on that have been read. A transaction's closing marker counts as one.
    records: int
    # Kafka has removed the records just before `offset`, and some may have been as new as the time.
    cut_short: bool


class Rewind(Struct, frozen=True):
    partitions: list[PartitionRewind]
    # When partitions were added since the time. Records from either side of one can change places.
    growths: list[int]

    @property
    def records(self) -> int:
        return sum(it.records for it in self.partitions)


def plan_rewind(backend: Backend, millis: int) -> Rewind:
    """Changes nothing. It covers every topic that producers write to."""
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
        growths = work.rewinds.growths_since((it.id for it in topics.values()), millis)
    partitions = []
    for (topic, number), offset in sorted(targets.items()):
        group, place = groups[topic], PartitionId(topic, topics[topic].id, number)
        records = max(stored[group].get(place, 0) - offset, 0)
        cut_short = 0 < offset == earliest[topic, number]
        partitions.append(PartitionRewind(group, place, offset, records, cut_short))
    return Rewind(partitions, growths)


def rewind(backend: Backend, plan: Rewind) -> int:
    """Returns how many records will be read again: the plan's, and any that were read since it was made."""
    groups = sorted({it.group for it in plan.partitions})
    return backend.storage.run(lambda work: sum(_move_back(work, group, plan) for group in groups))


def _move_back(work: UnitOfWork, group: str, plan: Rewind) -> int:
    """Never forward, which would skip a backlog. The locks make a batch fall wholly before or after."""
    targets = {it.place: it.offset for it in plan.partitions if it.group == group}
    stored = work.offsets.read(group, lock=list(targets))
    reached = {place: offset for place, offset in stored.items() if offset > targets[place]}
    work.rewinds.mark_repeats(reached)
    work.offsets.move(group, {place: targets[place] for place in reached})
    return sum(offset - targets[place] for place, offset in reached.items())
