"""Applies migrations on PostgreSQL, where each is one transaction, or one index that is built beside it."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from streams import liveness
from streams.storage.postgres.transaction import PostgresTx
from streams.storage.sql.migrate import Migrator, record
from streams.storage.sql.migration_files import Migration
from streams.storage.sql.transaction import Lock, Repository

CONCURRENT_INDEX = re.compile(r"^(create (?:unique )?index) concurrently (\w+)", re.I | re.M)


class PostgresMigrator(Migrator[PostgresTx]):
    package = "streams.storage.postgres"

    def _exists(self, tx: PostgresTx, table: str) -> bool:
        return bool(Repository(tx).scalar("select to_regclass(%s)", [table]))

    def _applied(self, tx: PostgresTx) -> dict[str, str]:
        # Release 0.1.0's table lacks the column.
        query = "select name, coalesce(to_jsonb(migration) ->> 'compatible_with', name) from migration"
        return dict(tx.execute(query).fetchall())

    def _try_lock(self, tx: PostgresTx) -> bool:
        return bool(Repository(tx).scalar("select pg_try_advisory_xact_lock(%s)", [int(Lock.MIGRATION)]))

    def _apply_together(self, tx: PostgresTx, migrations: Sequence[Migration]) -> None:
        """Applies all or none, so that after a failure the release that was stopped can start again."""
        tx.execute(
            "create table if not exists migration (name text primary key, at timestamptz default now())"
        )
        for it in migrations:
            tx.execute(CONCURRENT_INDEX.sub(r"\1 \2", it.sql).encode())
            tx.execute("insert into migration (name) values (%s)", [it.name])
        # Last, because its lock keeps every command and process from reading the table.
        tx.execute("alter table migration add column if not exists compatible_with text")
        declared = [(it.compatible_with, it.name) for it in migrations]
        tx.execute_many("update migration set compatible_with = %s where name = %s", declared)

    def _apply_beside_others(self, tx: PostgresTx, migration: Migration, lock_wait: float) -> None:
        tx.execute("select set_config('lock_timeout', %s, true)", [f"{lock_wait}s"])
        if index := CONCURRENT_INDEX.search(migration.sql):
            self._build_index(tx, index[2], migration.sql)
        else:
            tx.execute(migration.sql.encode())
        record(tx, [migration])

    def _build_index(self, locking: PostgresTx, index: str, sql: str) -> None:
        """Builds an index on a second connection, while the first holds the migrations' lock."""

        def build() -> None:
            with self._db.session() as own:
                query = "select indisvalid from pg_index where indexrelid = to_regclass(%s)"
                if not Repository(own).scalar(query, [index]):
                    # A failed build leaves it.
                    own.execute(f"drop index concurrently if exists {index}".encode())
                    own.execute(sql.encode())

        def keep_lock() -> None:
            # A silent holder is taken for frozen. A prepared statement's snapshot would bar the build.
            locking.execute("select", prepare=False)
            liveness.note_progress()

        keep_lock()
        with ThreadPoolExecutor(1) as thread:
            building = thread.submit(build)
            while wait([building], timeout=1).not_done:
                keep_lock()
            building.result()
