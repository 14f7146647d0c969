from concurrent.futures import ThreadPoolExecutor

import psycopg

from streams.storage.sql import migrate
from streams.storage.sql.migration_files import Migration, read_migrations
from tests.support.pgbouncer import pgbouncer
from tests.support.releases import COMPATIBLE
from tests.support.restores import url_of
from tests.support.stack import eventually, namespace

LATER = [
    Migration("later/1.sql", f"{COMPATIBLE}alter table hook add colour text"),
    Migration("later/2.sql", f"{COMPATIBLE}create index concurrently by_colour on hook (colour)"),
]


def test_two_processes_add_a_column_and_an_index_once_behind_a_long_reader(services, monkeypatch, caplog):
    with (
        pgbouncer(services["database_url"], server_round_robin=1) as pooler,
        namespace(services | {"database_url": pooler.url}, create=False) as backend,
        ThreadPoolExecutor(2) as threads,
        psycopg.connect(url_of(backend), prepare_threshold=None) as reader,
    ):
        backend.storage.migrate()
        monkeypatch.setattr(
            migrate, "read_migrations", lambda _: [*read_migrations("streams.storage.postgres"), *LATER]
        )
        reader.execute("select from hook")
        migrations = [threads.submit(backend.storage.migrate) for _ in range(2)]
        eventually(lambda: "waiting for a table" in caplog.text, "a lock's timeout")
        reader.rollback()

        assert sorted(name for it in migrations for name in it.result()) == ["later/1.sql", "later/2.sql"]
        query = "select indisvalid from pg_index where indexrelid = 'by_colour'::regclass"
        assert reader.execute(query).fetchall() == [(True,)]
