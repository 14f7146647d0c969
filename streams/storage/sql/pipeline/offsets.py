"""The offsets of consumer groups, the ranges that Kafka lost, and the marks that rewinds leave."""

from collections.abc import Iterable, Mapping

from streams.model.pipeline.fetch import Fetch, KafkaRecord, PartitionId
from streams.storage.ports.offsets import LostRange, Offsets, Position
from streams.storage.sql.transaction import Repository, arrays_of

_KEY = {"consumer_group": "text", "topic_id": "text", "partition": "int4"}
_POSITION = 'topic, topic_id, "partition", next_offset, leader_epoch, merge_until'


class SqlOffsets(Repository, Offsets):
    def positions(self, group: str, lock: list[PartitionId] | None = None) -> dict[PartitionId, Position]:
        if lock is None:
            rows = self.tx.look_up(
                f"select {_POSITION} from consumed_offset where consumer_group = %s", [group]
            )
        else:
            keys = sorted({(group, it.topic_id, it.partition) for it in lock})
            rows = self.tx.lock_rows("consumed_offset", _KEY, keys, _POSITION)
        return {PartitionId(*row[:3]): Position(*row[3:]) for row in rows}

    def move(
        self,
        group: str,
        offsets: Mapping[PartitionId, int],
        epochs: Mapping[PartitionId, int | None] | None = None,
    ) -> None:
        update = "do update set next_offset = excluded.next_offset, leader_epoch = excluded.leader_epoch"
        self._insert(group, offsets, epochs or {}, update)

    def start(self, group: str, offsets: Mapping[PartitionId, int]) -> None:
        self._insert(group, offsets, {}, "do nothing")

    def add_lost_ranges(self, ranges: Iterable[LostRange]) -> None:
        query = """
            insert into lost_range (consumer_group, topic, topic_id, "partition", first_offset, last_offset)
            values (%s, %s, %s, %s, %s, %s) on conflict do nothing
        """
        self.tx.execute_many(query, ranges)

    def recent_lost_ranges(self) -> list[LostRange]:
        query = """
            select consumer_group, topic, topic_id, "partition", first_offset, last_offset from lost_range
            where noticed_at > now() - interval '30' day
            order by noticed_at desc, topic, "partition" limit 1000
        """
        rows = self.tx.execute(query)
        return [LostRange(*row) for row in rows]

    def mark_repeats(self, reached: Mapping[PartitionId, int]) -> None:
        query = """
            insert into rewound_partition (topic_id, "partition", repeats_until) values (%s, %s, %s)
            on conflict (topic_id, "partition")
            do update set repeats_until = greatest(rewound_partition.repeats_until, excluded.repeats_until)
        """
        self.tx.execute_many(query, [(it.topic_id, it.partition, offset) for it, offset in reached.items()])

    def repeats_in(self, fetch: Fetch, records: Iterable[KafkaRecord]) -> list[KafkaRecord]:
        rows = self.tx.look_up('select topic_id, "partition", repeats_until from rewound_partition')
        marks = {(topic_id, partition): until for topic_id, partition, until in rows}
        limits = {(it.topic, it.partition): marks.get((it.topic_id, it.partition), 0) for it in fetch.spans}
        return [it for it in records if it.offset < limits[it.topic, it.partition]] if marks else []

    def cut_repeats(self, ends: Mapping[PartitionId, int]) -> None:
        query = """
            update rewound_partition set repeats_until = least(repeats_until, %s)
            where topic_id = %s and "partition" = %s
        """
        self.tx.execute_many(query, [(end, it.topic_id, it.partition) for it, end in ends.items()])

    def begin_merge(self, group: str, ends: Mapping[PartitionId, int]) -> None:
        query = """
            update consumed_offset set merge_until = greatest(coalesce(merge_until, 0), %s)
            where consumer_group = %s and topic_id = %s and "partition" = %s
        """
        stored = self.positions(group, lock=list(self.positions(group)))
        self.tx.execute_many(query, [(ends.get(it, 0), group, it.topic_id, it.partition) for it in stored])

    def end_merge(self, group: str) -> None:
        self.tx.execute("update consumed_offset set merge_until = null where consumer_group = %s", [group])

    def _insert(
        self,
        group: str,
        offsets: Mapping[PartitionId, int],
        epochs: Mapping[PartitionId, int | None],
        on_conflict: str,
    ) -> None:
        if offsets:
            rows = sorted(
                (it.topic_id, it.partition, it.topic, at, epochs.get(it)) for it, at in offsets.items()
            )
            query = f"""
                insert into consumed_offset
                    (consumer_group, merge_until, topic_id, "partition", topic, next_offset, leader_epoch)
                select * from (
                    select %s::text as consumer_group, (
                        select 0 from consumed_offset
                        where consumer_group = %s and merge_until is not null limit 1
                    ) as merge_until, given.*
                    from unnest(%s::text[], %s::int4[], %s::text[], %s::int8[], %s::int4[])
                        as given (topic_id, "partition", topic, next_offset, leader_epoch)
                ) as excluded on conflict (consumer_group, topic_id, "partition") {on_conflict}
            """
            self.tx.look_up(query, [group, group, *arrays_of(self.tx, rows)])
