"""The table of running processes."""

from functools import cache

from msgspec.structs import astuple

from streams.storage.ports.processes import SILENT_SECONDS, Process, Processes
from streams.storage.sql.migration_files import read_migrations
from streams.storage.sql.transaction import Repository, Tx


class SqlProcesses(Repository, Processes):
    """`package` has this release's migrations."""

    def __init__(self, tx: Tx, package: str) -> None:
        super().__init__(tx)
        self._package = package

    def save(self, process: Process) -> None:
        query = """
            insert into process (host, pid, kind, upgrades, search_format, migrations, seen_at)
            values (%s, %s, %s, %s, %s, %s, now())
            on conflict (host, pid) do update set kind = excluded.kind, upgrades = excluded.upgrades,
                search_format = excluded.search_format, migrations = excluded.migrations, seen_at = now()
        """
        self.tx.execute(query, [*astuple(process), _migrations_of(self._package)])

    def remove(self, process: Process) -> None:
        self.tx.execute("delete from process where (host, pid) = (%s, %s)", [process.host, process.pid])

    def live(self, lacking_migration: str | None = None) -> list[Process]:
        query = """
            select host, pid, kind, upgrades, search_format, case when %s then migrations end from process
            where seen_at > now() - make_interval(secs => %s) order by host, pid
        """
        rows = self.tx.execute(query, [lacking_migration is not None, SILENT_SECONDS])
        return [Process(*row) for *row, migrations in rows if lacking_migration not in (migrations or ())]


@cache
def _migrations_of(package: str) -> list[str]:
    return [it.name for it in read_migrations(package)]
