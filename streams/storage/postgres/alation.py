"""Finds Alation's paths by an array of the keys that each touches."""

from collections.abc import Sequence

from streams.storage.sql.integrations.alation import SqlDataflows


class PostgresDataflows(SqlDataflows):
    _TOUCHES = "touches && %s::text[]"

    def _put_paths(self, rows: Sequence[tuple[bytes, bytes, list[str]]]) -> None:
        query = """
            INSERT INTO alation_path (digest, submitted, touches) VALUES (%s, %s, %s)
            ON CONFLICT (digest) DO UPDATE SET touches = excluded.touches
        """
        self.tx.execute_many(query, rows)
