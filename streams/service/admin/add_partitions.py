"""Adds partitions. A key then moves to another one, so its new records could overtake its unread ones."""

import time
from collections.abc import Collection, Iterator, Mapping

from msgspec import Struct

from streams.errors import BadRequest
from streams.kafka.admin import TopicInfo
from streams.model.pipeline.fetch import PartitionId
from streams.service.backend import Backend
from streams.service.pipeline.following_datahub import followed_topics
from streams.service.pipeline.roles import configured_roles
from streams.storage.ports.unit_of_work import UnitOfWork

# Our publishers look for new partitions every second. Two that disagreed would split an entity's changes.
_RELAY_PAUSE_SECONDS = 2.5
_LOCK_POLL_SECONDS = 0.02


class Growth(Struct, frozen=True):
    topic: str
    before: int
    after: int


def grow_topics(backend: Backend, count: int, force: bool = False) -> list[Growth]:
    """Brings each of our topics up to `count`, and so finishes a run that was cut short."""
    fixed = {*followed_topics(backend), *backend.topics.ordered()}
    topics = backend.admin.describe(it for it in backend.topics.all() if it not in fixed)
    fewest = min(it.partition_count for it in topics.values())
    if count < fewest:
        raise BadRequest(f"the topics have {fewest} partitions or more, and Kafka cannot take any away")
    if small := [it for it in topics.values() if it.partition_count < count]:
        _grow(backend, small, count, force)
    return [Growth(it.name, it.partition_count, max(it.partition_count, count)) for it in topics.values()]


def _grow(backend: Backend, topics: Collection[TopicInfo], count: int, force: bool) -> None:
    with backend.storage.unit_of_work() as work:
        # With the relay's lock, nothing enters the change log between the check and the growth.
        while not work.outbox.try_relay_lock():
            time.sleep(_LOCK_POLL_SECONDS)
        if not force and (backlogs := list(_backlogs(backend, work, {it.name: it for it in topics}))):
            raise BadRequest(
                f"no partitions were added: {'; '.join(backlogs)}. An entity's new records would go to "
                "another partition and could overtake these. Pause the producers, run `streams wait`, "
                "and try again"
            )
        for topic in topics:
            backend.admin.grow(topic.name, count)
        backend.admin.wait_for_brokers({it.name: count for it in topics})
        time.sleep(_RELAY_PAUSE_SECONDS)


def _backlogs(backend: Backend, work: UnitOfWork, topics: Mapping[str, TopicInfo]) -> Iterator[str]:
    partitions = [it for topic in topics.values() for it in topic.partitions()]
    ends, earliest = backend.admin.high_watermarks(partitions), backend.admin.earliest_offsets(partitions)
    for role in configured_roles(backend.settings):
        stored = work.offsets.read(backend.group(role.name))
        for topic in (topics[name] for name in role.topics(backend) if name in topics):
            unread = sum(
                max(ends[it] - max(stored.get(PartitionId(topic.name, topic.id, it[1]), 0), earliest[it]), 0)
                for it in topic.partitions()
            )
            if unread:
                yield f"the {role.name} role has a backlog of {unread:,} in {topic.name}"
    if waiting := work.outbox.backlog().messages:
        yield f"the outbox has a backlog of {waiting:,}"
