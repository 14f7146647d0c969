"""The state into which OpenLineage events are merged."""

from collections.abc import Collection, Mapping

from streams.storage.ports.integrations import OpenLineageStates
from streams.storage.sql.transaction import Repository

_FORGOTTEN_AT_ONCE = 5000


class SqlOpenLineageStates(Repository, OpenLineageStates):
    def lock(self, keys: Collection[str]) -> dict[str, bytes]:
        query = """
            insert into openlineage_state ("key") select urn from unnest(%b::text[]) as given (urn)
            on conflict ("key") do update set touched_at = now()
        """
        self.tx.execute(query, [sorted(keys)])
        query = 'select "key", state from openlineage_state where "key" = any(%b::text[])'
        return dict(self.tx.fetch(query, [list(keys)]))

    def save(self, states: Mapping[str, bytes]) -> None:
        rows = [(state, key) for key, state in states.items()]
        self.tx.execute_many('update openlineage_state set state = %b where "key" = %s', rows)

    def forget_runs(self, idle_days: float) -> int:
        idle = """
            where "key" like 'urn:li:dataProcessInstance:%%'
                and touched_at < now() - make_interval(secs => %s) limit %s
        """
        return len(self.tx.take("openlineage_state", idle, [idle_days * 86_400, _FORGOTTEN_AT_ONCE]))
