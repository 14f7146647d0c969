"""The values of messages that go to Kafka by reference."""

from collections.abc import Mapping

from streams.storage.ports.large_values import LargeValues
from streams.storage.postgres.database import Repository


class PostgresLargeValues(Repository, LargeValues):
    def put(self, values: Mapping[str, bytes]) -> None:
        query = "insert into large_value values (%s, %b) on conflict (digest) do update set kept_at = now()"
        for each in sorted(values.items()):
            self.tx.execute(query, each)

    def get(self, digest: str) -> bytes | None:
        row = self.tx.execute(
            "select packed from large_value where digest = %s", [digest], binary=True
        ).fetchone()
        return row[0] if row else None

    def remove_before(self, micros: int, limit: int) -> int:
        query = """
            delete from large_value where digest = any(array(
                select digest from large_value where kept_at < to_timestamp(%s / 1e6) and not exists (
                    select from failure where replayed_at is null and proposal is null
                        and position(convert_to(digest, 'utf8') in coalesce(headers, value)) > 0
                )
                limit %s for update skip locked
            ))
        """
        return self.tx.execute(query, [micros, limit]).rowcount
