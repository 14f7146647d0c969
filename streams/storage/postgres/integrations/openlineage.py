"""The state into which OpenLineage events are merged."""

from collections.abc import Collection, Mapping

from streams.storage.postgres.database import Tx

_FORGOTTEN_AT_ONCE = 5000


def lock_states(tx: Tx, keys: Collection[str]) -> dict[str, bytes]:
    """Holds them until the transaction ends. An upsert in key order also locks those that are new."""
    rows = tx.execute(
        """
        INSERT INTO openlineage_state (key) SELECT unnest(%b::text[])
        ON CONFLICT (key) DO UPDATE SET touched_at = now()
        RETURNING key, state
        """,
        [sorted(keys)],
        binary=True,
    )
    return dict(rows.fetchall())


def save_states(tx: Tx, states: Mapping[str, bytes]) -> None:
    if states:
        tx.execute(
            """
            UPDATE openlineage_state SET state = new.state
            FROM unnest(%b::text[], %b::bytea[]) AS new (key, state)
            WHERE openlineage_state.key = new.key
            """,
            [list(states), list(states.values())],
        )


def forget_runs(tx: Tx, idle_days: float) -> int:
    """Skips any that another worker holds, so it never waits."""
    return tx.execute(
        """
        DELETE FROM openlineage_state WHERE key IN (
            SELECT key FROM openlineage_state
            WHERE key LIKE 'urn:li:dataProcessInstance:%%' AND touched_at < now() - %s * interval '1 day'
            LIMIT %s FOR UPDATE SKIP LOCKED
        )
        """,
        [idle_days, _FORGOTTEN_AT_ONCE],
    ).rowcount
