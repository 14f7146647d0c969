"""The progress of each upgrade of stored data."""

from collections.abc import Sequence

from streams.storage.ports.queues import Upgrades
from streams.storage.sql.transaction import Repository


class SqlUpgrades(Repository, Upgrades):
    def finished(self) -> set[str]:
        return {name for (name,) in self.tx.execute("select name from upgrade where finished")}

    def begin(self, name: str) -> None:
        self.tx.execute("insert into upgrade (name) values (%s) on conflict do nothing", [name])

    def finish(self, name: str) -> None:
        self.tx.execute("update upgrade set finished = true where name = %s", [name])

    def forget_all_but(self, names: Sequence[str]) -> None:
        self.tx.execute("delete from upgrade where name <> all(%s)", [list(names)])

    def take_entities(self, name: str, aspects: Sequence[str], limit: int) -> list[str]:
        self.begin(name)
        progress = "select last_entity_id, finished from upgrade where name = %s for update"
        # With no row, it was forgotten this moment, and is left for later.
        after, is_finished = self.tx.execute(progress, [name]).fetchone() or (0, True)
        if is_finished:
            return []
        query = """
            select id, urn from (
                select distinct entity_id from aspect where entity_id > %s and name = any(%s)
                order by 1 limit %s
            ) page join entity on id = entity_id
        """
        urns: dict[int, str] = dict(self.tx.execute(query, [after, list(aspects), limit]).fetchall())
        query = "update upgrade set last_entity_id = %s, finished = %s where name = %s"
        self.tx.execute(query, [max(urns, default=after), len(urns) < limit, name])
        return list(urns.values())
