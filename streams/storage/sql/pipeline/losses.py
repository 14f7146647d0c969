"""The ids that topics have had, and the acknowledgement of losses."""

from collections.abc import Mapping

from streams.storage.ports.losses import Losses
from streams.storage.sql.transaction import Repository, Row

_KEY = {"topic": "text", "topic_id": "text"}


class SqlLosses(Repository, Losses):
    def lost_offsets(self) -> dict[str, int]:
        # Each range counts from where the ranges before it have ended.
        query = """
            select topic, sum(greatest(last_offset - greatest(first_offset - 1, coalesce(reached, -1)), 0))
            from (
                select topic, first_offset, last_offset, max(last_offset) over (
                    partition by topic, topic_id, "partition" order by first_offset
                    rows between unbounded preceding and 1 preceding
                ) as reached from lost_range
            ) lost group by topic
        """
        return {topic: int(count) for topic, count in self.tx.execute(query)}

    def note_topics(self, ids: Mapping[str, str]) -> None:
        query = "insert into known_topic (topic, topic_id) values (%s, %s) on conflict do nothing"
        self.tx.execute_many(query, sorted(ids.items()))

    def recreated_topics(self, ids: Mapping[str, str]) -> list[str]:
        return sorted({topic for topic, _ in self._former(ids)})

    def acknowledge(self, ids: Mapping[str, str]) -> None:
        self.note_topics(ids)
        self.tx.delete_rows("known_topic", _KEY, self._former(ids))
        self.tx.execute("delete from lost_range")

    def _former(self, ids: Mapping[str, str]) -> list[Row]:
        query = "select topic, topic_id from known_topic where topic = any(%s::text[])"
        return [(topic, its) for topic, its in self.tx.execute(query, [list(ids)]) if its != ids[topic]]
