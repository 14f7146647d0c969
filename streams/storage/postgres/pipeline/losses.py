"""Offsets that Kafka removed before a group had read them."""

from collections.abc import Iterable
from typing import NamedTuple

from streams.storage.postgres.database import Tx


class LostRange(NamedTuple):
    group: str
    topic: str
    topic_id: str
    partition: int
    first_offset: int
    last_offset: int


def add_lost_ranges(tx: Tx, ranges: Iterable[LostRange]) -> None:
    tx.cursor().executemany(
        "insert into lost_range values (%s, %s, %s, %s, %s, %s) on conflict do nothing", ranges
    )


def recent_lost_ranges(tx: Tx) -> list[LostRange]:
    rows = tx.execute(
        """
        select consumer_group, topic, topic_id, partition, first_offset, last_offset from lost_range
        where noticed_at > now() - interval '30 days' order by noticed_at desc, topic, partition limit 1000
        """
    )
    return [LostRange(*row) for row in rows]
