"""The offsets of consumer groups, and the ranges that Kafka lost."""

from collections.abc import Iterable, Mapping

from streams.model.pipeline.fetch import PartitionId
from streams.storage.ports.offsets import LostRange, Offsets
from streams.storage.postgres.database import Repository, Tx


class PostgresOffsets(Repository, Offsets):
    def read(self, group: str, lock: list[PartitionId] | None = None) -> dict[PartitionId, int]:
        query = (
            "select topic, topic_id, partition, next_offset from consumed_offset where consumer_group = %s"
        )
        if lock is None:
            rows = self.tx.execute(query, [group])
        else:
            locking = """
                and (topic_id, partition) in (select * from unnest(%s::text[], %s::int[]))
                order by topic_id, partition for update
            """
            rows = self.tx.execute(
                query + locking, [group, [it.topic_id for it in lock], [it.partition for it in lock]]
            )
        return {PartitionId(*partition): offset for *partition, offset in rows}

    def move(self, group: str, offsets: Mapping[PartitionId, int]) -> None:
        _insert(self.tx, group, offsets, "do update set next_offset = excluded.next_offset")

    def start(self, group: str, offsets: Mapping[PartitionId, int]) -> None:
        _insert(self.tx, group, offsets, "do nothing")

    def add_lost_ranges(self, ranges: Iterable[LostRange]) -> None:
        self.tx.cursor().executemany(
            "insert into lost_range values (%s, %s, %s, %s, %s, %s) on conflict do nothing", ranges
        )

    def recent_lost_ranges(self) -> list[LostRange]:
        rows = self.tx.execute(
            """
            select consumer_group, topic, topic_id, partition, first_offset, last_offset from lost_range
            where noticed_at > now() - interval '30 days'
            order by noticed_at desc, topic, partition limit 1000
            """
        )
        return [LostRange(*row) for row in rows]


def _insert(tx: Tx, group: str, offsets: Mapping[PartitionId, int], on_conflict: str) -> None:
    if offsets:
        rows = sorted((it.topic_id, it.partition, it.topic, offset) for it, offset in offsets.items())
        tx.execute(
            f"""
            insert into consumed_offset (consumer_group, topic_id, partition, topic, next_offset)
            select %s, * from unnest(%s::text[], %s::int[], %s::text[], %s::bigint[])
            on conflict (consumer_group, topic_id, partition) {on_conflict}
            """,
            [group, *map(list, zip(*rows, strict=True))],
        )
