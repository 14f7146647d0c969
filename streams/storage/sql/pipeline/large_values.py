"""The values of messages that go to Kafka by reference."""

from collections.abc import Mapping

from streams.storage.ports.large_values import LargeValues
from streams.storage.sql.transaction import Repository


class SqlLargeValues(Repository, LargeValues):
    def put(self, values: Mapping[str, bytes]) -> None:
        query = """
            insert into large_value (digest, packed) values (%s, %b)
            on conflict (digest) do update set kept_at = now()
        """
        for each in sorted(values.items()):
            self.tx.execute(query, each)

    def get(self, digest: str) -> bytes | None:
        rows = self.tx.fetch("select packed from large_value where digest = %s", [digest])
        return rows[0][0] if rows else None

    def remove_before(self, micros: int, limit: int) -> int:
        unneeded = """
            where kept_at < to_timestamp(%s / 1e6) and not exists (
                select 1 from failure where replayed_at is null and proposal is null
                    and position(textsend(digest) in coalesce(headers, value)) > 0
            ) limit %s
        """
        return len(self.tx.take("large_value", unneeded, [micros, limit]))
