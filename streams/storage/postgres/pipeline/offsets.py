"""Stored offsets: the only authority on where each consumer group stands."""

from collections.abc import Mapping
from typing import NamedTuple

from streams.errors import PositionLost
from streams.model.pipeline.fetch import Fetch, KafkaRecord
from streams.storage.postgres.database import Tx


class PartitionId(NamedTuple):
    """A recreated topic has a new id, and so starts afresh."""

    topic: str
    topic_id: str
    partition: int


def claim(tx: Tx, fetch: Fetch) -> list[KafkaRecord]:
    """Moves the offsets past the fetch, and returns those of its records that no one has consumed.

    The rows stay locked until the commit, so a worker that was replaced cannot apply a record twice.
    """
    stored = read_offsets(
        tx, fetch.group, lock=[PartitionId(it.topic, it.topic_id, it.partition) for it in fetch.spans]
    )
    fresh: list[KafkaRecord] = []
    moved = {}
    for span in fetch.spans:
        place = PartitionId(span.topic, span.topic_id, span.partition)
        start = stored.get(place)
        if start is None or span.start > start:
            raise PositionLost(
                f"{span.topic}:{span.partition} was fetched from {span.start}, not from {start}"
            )
        fresh += [it for it in span.records if it.offset >= start]
        moved[place] = max(start, span.end)
    set_offsets(tx, fetch.group, moved)
    return fresh


def read_offsets(tx: Tx, group: str, lock: list[PartitionId] | None = None) -> dict[PartitionId, int]:
    """All of the group's offsets, or only the named ones, locked."""
    query = "select topic, topic_id, partition, next_offset from consumed_offset where consumer_group = %s"
    if lock is None:
        rows = tx.execute(query, [group])
    else:
        locking = """
            and (topic_id, partition) in (select * from unnest(%s::text[], %s::int[]))
            order by topic_id, partition for update
        """
        rows = tx.execute(
            query + locking, [group, [it.topic_id for it in lock], [it.partition for it in lock]]
        )
    return {PartitionId(topic, topic_id, partition): offset for topic, topic_id, partition, offset in rows}


def set_offsets(tx: Tx, group: str, offsets: Mapping[PartitionId, int]) -> None:
    _insert(tx, group, offsets, "do update set next_offset = excluded.next_offset")


def start_offsets(tx: Tx, group: str, offsets: Mapping[PartitionId, int]) -> None:
    """Stores those that no other worker has stored first."""
    _insert(tx, group, offsets, "do nothing")


def _insert(tx: Tx, group: str, offsets: Mapping[PartitionId, int], on_conflict: str) -> None:
    if offsets:
        rows = sorted(
            (place.topic_id, place.partition, place.topic, offset) for place, offset in offsets.items()
        )
        tx.execute(
            f"""
            insert into consumed_offset (consumer_group, topic_id, partition, topic, next_offset)
            select %s, * from unnest(%s::text[], %s::int[], %s::text[], %s::bigint[])
            on conflict (consumer_group, topic_id, partition) {on_conflict}
            """,
            [group, *map(list, zip(*rows, strict=True))],
        )
