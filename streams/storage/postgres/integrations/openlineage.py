"""The state into which OpenLineage events are merged."""

from collections.abc import Collection, Mapping

from streams.storage.ports.integrations import OpenLineageStates
from streams.storage.postgres.database import Repository

_FORGOTTEN_AT_ONCE = 5000


class PostgresOpenLineageStates(Repository, OpenLineageStates):
    def lock(self, keys: Collection[str]) -> dict[str, bytes]:
        query = """
            INSERT INTO openlineage_state (key) SELECT unnest(%b::text[])
            ON CONFLICT (key) DO UPDATE SET touched_at = now()
            RETURNING key, state
        """
        rows = self.tx.execute(query, [sorted(keys)], binary=True)
        return dict(rows.fetchall())

    def save(self, states: Mapping[str, bytes]) -> None:
        if states:
            query = """
                UPDATE openlineage_state SET state = new.state
                FROM unnest(%b::text[], %b::bytea[]) AS new (key, state)
                WHERE openlineage_state.key = new.key
            """
            self.tx.execute(query, [list(states), list(states.values())])

    def forget_runs(self, idle_days: float) -> int:
        query = """
            DELETE FROM openlineage_state WHERE key IN (
                SELECT key FROM openlineage_state
                WHERE key LIKE 'urn:li:dataProcessInstance:%%' AND touched_at < now() - %s * interval '1 day'
                LIMIT %s FOR UPDATE SKIP LOCKED
            )
        """
        return self.tx.execute(query, [idle_days, _FORGOTTEN_AT_ONCE]).rowcount
