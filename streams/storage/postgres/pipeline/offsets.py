"""The offsets of consumer groups, the ranges that Kafka lost, and the marks that rewinds leave."""

from collections.abc import Iterable, Mapping

from streams.model.pipeline.fetch import Fetch, KafkaRecord, PartitionId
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
        query = "insert into lost_range values (%s, %s, %s, %s, %s, %s) on conflict do nothing"
        self.tx.cursor().executemany(query, ranges)

    def recent_lost_ranges(self) -> list[LostRange]:
        query = """
            select consumer_group, topic, topic_id, partition, first_offset, last_offset from lost_range
            where noticed_at > now() - interval '30 days'
            order by noticed_at desc, topic, partition limit 1000
        """
        rows = self.tx.execute(query)
        return [LostRange(*row) for row in rows]

    def mark_repeats(self, reached: Mapping[PartitionId, int]) -> None:
        query = """
            insert into rewound_partition values (%s, %s, %s) on conflict (topic_id, partition)
            do update set repeats_until = greatest(rewound_partition.repeats_until, excluded.repeats_until)
        """
        self.tx.cursor().executemany(
            query, [(it.topic_id, it.partition, offset) for it, offset in reached.items()]
        )

    def repeats_in(self, fetch: Fetch, records: Iterable[KafkaRecord]) -> list[KafkaRecord]:
        rows = self.tx.execute("select topic_id, partition, repeats_until from rewound_partition")
        marks = {(topic_id, partition): until for topic_id, partition, until in rows}
        limits = {(it.topic, it.partition): marks.get((it.topic_id, it.partition), 0) for it in fetch.spans}
        return [it for it in records if it.offset < limits[it.topic, it.partition]] if marks else []

    def note_growth(self, topic_ids: Iterable[str], millis: int) -> None:
        query = "insert into topic_growth select unnest(%s::text[]), %s on conflict do nothing"
        self.tx.execute(query, [list(topic_ids), millis])

    def growths_since(self, topic_ids: Iterable[str], millis: int) -> list[int]:
        query = "select distinct grown_at from topic_growth where topic_id = any (%s) and grown_at > %s"
        return sorted(grown_at for (grown_at,) in self.tx.execute(query, [list(topic_ids), millis]))


def _insert(tx: Tx, group: str, offsets: Mapping[PartitionId, int], on_conflict: str) -> None:
    if offsets:
        rows = sorted((it.topic_id, it.partition, it.topic, offset) for it, offset in offsets.items())
        query = f"""
            insert into consumed_offset (consumer_group, topic_id, partition, topic, next_offset)
            select %s, * from unnest(%s::text[], %s::int[], %s::text[], %s::bigint[])
            on conflict (consumer_group, topic_id, partition) {on_conflict}
        """
        tx.execute(query, [group, *map(list, zip(*rows, strict=True))])
