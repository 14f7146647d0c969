"""The state into which OpenLineage events are merged."""

from collections.abc import Collection, Mapping

from streams.storage.ports.integrations import OpenLineageStates
from streams.storage.postgres.database import Repository

_FORGOTTEN_AT_ONCE = 5000


class PostgresOpenLineageStates(Repository, OpenLineageStates):
    def lock(self, keys: Collection[str]) -> dict[str, bytes]:
        rows = self.tx.execute(
            """
            INSERT INTO openlineage_state (key) SELECT unnest(%b::text[])
            ON CONFLICT (key) DO UPDATE SET touched_at = now()
            RETURNING key, state
            """,
            [sorted(keys)],
            binary=True,
        )
        return dict(rows.fetchall())

    def save(self, states: Mapping[str, bytes]) -> None:
        if states:
            self.tx.execute(
                """
                UPDATE openlineage_state SET state = new.state
                FROM unnest(%b::text[], %b::bytea[]) AS new (key, state)
                WHERE openlineage_state.key = new.key
                """,
                [list(states), list(states.values())],
            )

    def forget_runs(self, idle_days: float) -> int:
        return self.tx.execute(
            """
            DELETE FROM openlineage_state WHERE key IN (
                SELECT key FROM openlineage_state
                WHERE key LIKE 'urn:li:dataProcessInstance:%%' AND touched_at < now() - %s * interval '1 day'
                LIMIT %s FOR UPDATE SKIP LOCKED
            )
            """,
            [idle_days, _FORGOTTEN_AT_ONCE],
        ).rowcount
