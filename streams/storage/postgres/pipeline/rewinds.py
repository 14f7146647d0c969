"""What a rewind must know and leave behind, so that a record read twice is accounted for once."""

from collections.abc import Iterable, Mapping, Sequence

from streams.model.pipeline.failure import Failure
from streams.model.pipeline.fetch import Fetch, KafkaRecord
from streams.storage.postgres.database import Tx
from streams.storage.postgres.pipeline.offsets import PartitionId


def mark_repeats(tx: Tx, reached: Mapping[PartitionId, int]) -> None:
    """A second rewind may come before the first has caught up, so a mark never goes back."""
    tx.cursor().executemany(
        """
        insert into rewound_partition values (%s, %s, %s) on conflict (topic_id, partition)
        do update set repeats_until = greatest(rewound_partition.repeats_until, excluded.repeats_until)
        """,
        [(place.topic_id, place.partition, offset) for place, offset in reached.items()],
    )


def repeats_in(tx: Tx, fetch: Fetch, records: Iterable[KafkaRecord]) -> list[KafkaRecord]:
    """Those of the fetch's records that had an outcome before a rewind. Claim the fetch first."""
    rows = tx.execute("select topic_id, partition, repeats_until from rewound_partition")
    marks = {(topic_id, partition): until for topic_id, partition, until in rows}
    limits = {(it.topic, it.partition): marks.get((it.topic_id, it.partition), 0) for it in fetch.spans}
    return [it for it in records if it.offset < limits[it.topic, it.partition]] if marks else []


def settle_failures(
    tx: Tx, repeats: Iterable[KafkaRecord], failures: Sequence[tuple[Failure, int]]
) -> Sequence[tuple[Failure, int]]:
    """Returns the failures that are new. One that recurs keeps its row; one that does not leaves the list."""
    earlier = _earlier_failures(tx, repeats)
    new, recurring = [], []
    for it, revision in failures:
        if ids := earlier.get((it.topic, it.partition, it.offset, it.urn, it.aspect, it.reason)):
            recurring.append((revision, ids.pop()))
        else:
            new.append((it, revision))
    if recurring:
        tx.cursor().executemany("update failure set revision = %s where id = %s", recurring)
    if cured := [failure_id for ids in earlier.values() for failure_id in ids]:
        tx.execute("delete from failure where id = any (%s::int8[]) and replayed_at is null", [cured])
    return new


def note_growth(tx: Tx, topic_ids: Iterable[str], millis: int) -> None:
    tx.execute(
        "insert into topic_growth select unnest(%s::text[]), %s on conflict do nothing",
        [list(topic_ids), millis],
    )


def growths_since(tx: Tx, topic_ids: Iterable[str], millis: int) -> list[int]:
    rows = tx.execute(
        "select distinct grown_at from topic_growth where topic_id = any (%s) and grown_at > %s order by 1",
        [list(topic_ids), millis],
    )
    return [grown_at for (grown_at,) in rows]


def _earlier_failures(tx: Tx, records: Iterable[KafkaRecord]) -> dict[tuple[object, ...], list[int]]:
    values = {(it.topic, it.partition, it.offset): it.value for it in records}
    found: dict[tuple[object, ...], list[int]] = {}
    if values:
        rows = tx.execute(
            """
            select id, value, topic, partition, source_offset, urn, aspect, reason from failure
            where (topic, partition, source_offset)
                in (select * from unnest(%s::text[], %s::int[], %s::int8[]))
            """,
            [list(column) for column in zip(*values, strict=True)],
            binary=True,
        )
        for failure_id, value, *key in rows:
            # An older topic of the same name had other records at these offsets.
            if value == values[key[0], key[1], key[2]]:
                found.setdefault(tuple(key), []).append(failure_id)
    return found
