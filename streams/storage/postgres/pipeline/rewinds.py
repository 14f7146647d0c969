"""What a rewind must know and leave behind, so that a record read twice is accounted for once."""

from collections.abc import Iterable, Mapping

from streams.model.pipeline.fetch import Fetch, KafkaRecord, PartitionId
from streams.storage.ports.offsets import Rewinds
from streams.storage.postgres.database import Repository


class PostgresRewinds(Repository, Rewinds):
    def mark_repeats(self, reached: Mapping[PartitionId, int]) -> None:
        self.tx.cursor().executemany(
            """
            insert into rewound_partition values (%s, %s, %s) on conflict (topic_id, partition)
            do update set repeats_until = greatest(rewound_partition.repeats_until, excluded.repeats_until)
            """,
            [(it.topic_id, it.partition, offset) for it, offset in reached.items()],
        )

    def repeats_in(self, fetch: Fetch, records: Iterable[KafkaRecord]) -> list[KafkaRecord]:
        rows = self.tx.execute("select topic_id, partition, repeats_until from rewound_partition")
        marks = {(topic_id, partition): until for topic_id, partition, until in rows}
        limits = {(it.topic, it.partition): marks.get((it.topic_id, it.partition), 0) for it in fetch.spans}
        return [it for it in records if it.offset < limits[it.topic, it.partition]] if marks else []

    def note_growth(self, topic_ids: Iterable[str], millis: int) -> None:
        self.tx.execute(
            "insert into topic_growth select unnest(%s::text[]), %s on conflict do nothing",
            [list(topic_ids), millis],
        )

    def growths_since(self, topic_ids: Iterable[str], millis: int) -> list[int]:
        query = "select distinct grown_at from topic_growth where topic_id = any (%s) and grown_at > %s"
        return sorted(grown_at for (grown_at,) in self.tx.execute(query, [list(topic_ids), millis]))
