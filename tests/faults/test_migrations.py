"""Migrations beside running processes, and which programs run on which tables."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

from streams.errors import Fatal
from streams.service.admin.presence import Presence
from streams.storage.sql import migrate
from streams.storage.sql.migration_files import Migration, read_migrations
from tests.faults.rig import site_of
from tests.support.releases import COMPATIBLE
from tests.support.samples import dataset
from tests.support.search import put
from tests.support.stack import Stack, eventually

COLOUR = "alter table entity add colour text default 'red'"
INDEX = f"{COMPATIBLE}create unique index concurrently by_name on colours (name)"


@pytest.fixture
def later_release(monkeypatch):
    """Gives this process more migrations, as a later release would have: `later/1.sql` and so on."""

    def with_migrations(*texts):
        later = [Migration(f"later/{number}.sql", sql) for number, sql in enumerate(texts, start=1)]
        monkeypatch.setattr(
            migrate, "read_migrations", lambda _: [*read_migrations("streams.storage.postgres"), *later]
        )

    return with_migrations


@pytest.fixture
def tables(new_backend):
    backend = new_backend(create=False, group_timeout_seconds=2)
    backend.storage.migrate()
    backend.storage.database.run(lambda tx: tx.execute("create table colours as select 'red' as name"))
    return backend


def count(backend, query):
    return backend.storage.database.run(lambda tx: tx.execute(f"select count(*) from {query}").fetchone()[0])


@contextmanager
def migrating_behind(backend, statement, processes=1):
    """Migrates in threads, while another session's transaction stays open until the block ends."""
    with ThreadPoolExecutor(processes) as threads, psycopg.connect(site_of(backend).database) as other:
        other.execute(statement)
        yield [threads.submit(backend.storage.migrate) for _ in range(processes)]


def test_a_new_migration_runs_once_and_the_older_program_is_then_refused(
    new_backend, later_release, tmp_path
):
    backend = new_backend()
    later_release(COLOUR)
    entities = count(backend, "entity")

    assert backend.storage.migrate() == ["later/1.sql"]
    assert backend.storage.migrate() == []
    assert count(backend, "entity where colour = 'red'") == entities > 0

    for command in (["status"], ["worker", "writer"]):
        refused = Stack(backend, tmp_path).cli(*command, check=False)
        assert refused.returncode != 0
        assert "the database is newer than this program" in refused.stderr
        assert "later/1.sql" in refused.stderr
        assert "Traceback" not in refused.stderr


def test_a_migration_that_fails_leaves_nothing_behind(new_backend, later_release):
    backend = new_backend(create=False)
    later_release("select 1 / 0")

    with pytest.raises(Exception, match="division by zero"):
        backend.storage.migrate()

    assert count(backend, "pg_tables where schemaname = 'public'") == 0


def test_a_program_runs_on_later_tables_until_a_migration_needs_one_that_it_lacks(tables, later_release):
    releases = [COMPATIBLE + COLOUR, "-- compatible with: later/1.sql\ndrop table colours"]
    later_release(releases[0])
    tables.storage.migrate()
    later_release()
    tables.storage.refuse_older()
    assert tables.storage.migrate() == []

    later_release(*releases)
    tables.storage.migrate()
    later_release(releases[0])
    tables.storage.refuse_older()
    later_release()
    with pytest.raises(Fatal, match=r"has the migration later/2.sql. Upgrade to a release that has later/1"):
        tables.storage.migrate()


def test_a_command_refuses_tables_that_are_too_old_and_migrate_takes_them(tables, tmp_path):
    undo = "drop table verification; delete from migration where name = 'store/131_verification.sql'"
    tables.storage.database.run(lambda tx: tx.execute(undo))
    stack = Stack(tables, tmp_path)

    refused = stack.cli("runs", check=False)
    assert refused.returncode == 1
    assert "older than this program: it lacks the migration store/131_verification.sql" in refused.stderr
    stack.cli("migrate")
    tables.storage.refuse_older()


@pytest.mark.parametrize("header", ["", "-- compatible with: later/1.sql\n"])
def test_no_migration_runs_while_one_of_them_would_break_a_running_process(tables, later_release, header):
    running = Presence(tables, "writer")
    later_release(COMPATIBLE + COLOUR, f"{header}drop table colours")

    with pytest.raises(Fatal, match=r"later/2.sql would break 1 running processes, such as the writer"):
        tables.storage.migrate()
    assert count(tables, "migration where name like 'later/%'") == 0

    running.leave()
    assert tables.storage.migrate() == ["later/1.sql", "later/2.sql"]


def test_writes_go_on_while_a_migration_waits_for_a_long_reader(new_backend, later_release, caplog):
    backend = new_backend(group_timeout_seconds=600)  # so that a write would outlast the test, if it queued
    later_release(COMPATIBLE + COLOUR)

    with migrating_behind(backend, "select from entity") as [migration]:
        for number in range(3):
            eventually(lambda: count(backend, "pg_locks where relation = 'entity'::regclass and not granted"))
            write = threading.Thread(target=put, args=[backend, {dataset(f"t{number}"): {"status": {}}}])
            write.start()
            write.join(120)
            assert not write.is_alive()
        assert (migration.done(), count(backend, "entity where type = 'dataset'")) == (False, 3)

    assert migration.result() == ["later/1.sql"]
    assert "a migration is waiting for a table" in caplog.text


def test_an_index_is_built_once_beside_writes_and_again_if_its_build_failed(tables, later_release, caplog):
    later_release(INDEX)
    index = "pg_index where indexrelid = to_regclass('by_name')"

    with migrating_behind(tables, "insert into colours values ('green')", processes=2) as migrations:
        eventually(lambda: count(tables, f"{index} and not indisvalid"), "the build")
        tables.storage.database.run(lambda tx: tx.execute("insert into colours values ('blue')"))
        eventually(lambda: "waiting for a table" in caplog.text, "the build to time out")
        later_release()
        assert tables.storage.migrate() == []  # today's processes start meanwhile

    assert sorted(it.result() for it in migrations) == [[], ["later/1.sql"]]
    assert count(tables, f"{index} and indisvalid") == 1


def test_an_index_that_cannot_be_built_is_not_recorded(tables, later_release):
    later_release(INDEX)
    tables.storage.database.run(lambda tx: tx.execute("insert into colours values ('red')"))

    with pytest.raises(Exception, match="could not create unique index"):
        tables.storage.migrate()

    tables.storage.database.run(lambda tx: tx.execute("delete from colours"))
    assert tables.storage.migrate() == ["later/1.sql"]
    assert count(tables, "pg_index where indexrelid = to_regclass('by_name') and indisvalid") == 1
