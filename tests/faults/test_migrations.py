"""Migrations beside running processes, and which programs run on which tables."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest

from streams.errors import Fatal, Unavailable
from streams.service.admin.presence import Presence
from streams.storage.sql import migrate
from streams.storage.sql.migration_files import Migration, read_migrations
from tests.faults.rig import site_of
from tests.support.databases import outside_client, table_names
from tests.support.releases import COMPATIBLE_ON
from tests.support.samples import dataset
from tests.support.search import put
from tests.support.stack import Stack, eventually

COLOUR = "alter table entity add colour varchar(20) default 'red'"
INDEX = {
    "postgres": "create unique index concurrently by_name on colours (name)",
    "mysql": "create unique index by_name on colours (name) lock none",
}
# These follow `from`.
FINISHED_INDEX = {
    "postgres": "pg_index where indexrelid = to_regclass('by_name') and indisvalid",
    "mysql": """
        information_schema.statistics
        where table_schema = database() and table_name = 'colours' and index_name = 'by_name'
    """,
}
WAITING_FOR_A_TABLE = {
    "postgres": "pg_locks where relation = 'entity'::regclass and not granted",
    "mysql": """
        information_schema.processlist where db = database() and state = 'Waiting for table metadata lock'
    """,
}


@pytest.fixture
def compatible(database_kind):
    return COMPATIBLE_ON[database_kind]


@pytest.fixture
def later_release(monkeypatch):
    """Gives this process more migrations, as a later release would have: `later/1.sql` and so on."""

    def with_migrations(*texts):
        later = [Migration(f"later/{number}.sql", sql) for number, sql in enumerate(texts, start=1)]
        monkeypatch.setattr(migrate, "read_migrations", lambda package: [*read_migrations(package), *later])

    return with_migrations


@pytest.fixture
def tables(new_backend):
    backend = new_backend(create=False, group_timeout_seconds=2)
    backend.storage.migrate()
    run(backend, "create table colours (name varchar(20))", "insert into colours values ('red')")
    return backend


def run(backend, *statements):
    backend.storage.database.run(lambda tx: list(map(tx.execute, statements)))


def count(backend, query):
    return backend.storage.database.run(lambda tx: tx.execute(f"select count(*) from {query}").fetchone()[0])


@contextmanager
def migrating_behind(backend, statement, processes=1):
    """Migrates in threads, while another session's transaction stays open until the block ends."""
    with ThreadPoolExecutor(processes) as threads, outside_client(site_of(backend).database) as other:
        other.execute("begin")
        other.execute(statement)
        yield [threads.submit(backend.storage.migrate) for _ in range(processes)]
        other.execute("commit")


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


@pytest.mark.postgres
def test_a_migration_that_fails_leaves_nothing_behind(new_backend, later_release):
    backend = new_backend(create=False)
    later_release("select 1 / 0")

    with pytest.raises(Exception, match="division by zero"):
        backend.storage.migrate()

    assert count(backend, "pg_tables where schemaname = 'public'") == 0


def definitions(backend):
    with outside_client(site_of(backend).database) as client:
        return [
            client.execute(f"show create table `{it}`") and client.fetchone() for it in table_names(backend)
        ]


@pytest.mark.mysql
def test_first_migrations_that_are_cut_short_after_any_statement_run_again(new_backend, monkeypatch):
    """MySQL commits each statement that makes a table. Each attempt gets one statement further."""
    whole, cut = new_backend(create=False), new_backend(create=False)
    names = whole.storage.migrate()
    text = "\n".join(it.sql for it in read_migrations("streams.storage.mysql"))
    statements = re.sub("--.*", "", text).split(";")

    with monkeypatch.context() as patched:
        for done in range(len(statements)):
            first = Migration(names[0], ";".join([*statements[:done], "kill connection_id()"]))
            patched.setattr(migrate, "read_migrations", lambda _, first=first: [first])
            with pytest.raises(Unavailable):
                cut.storage.migrate()
            cut.storage.refuse_older()

    assert cut.storage.migrate() == names
    assert definitions(cut) == definitions(whole)
    counts = [[count(it, f"`{name}`") for name in table_names(it)] for it in (cut, whole)]
    assert counts[0] == counts[1]


@pytest.mark.mysql
@pytest.mark.parametrize(
    "change",
    [
        COLOUR,
        INDEX["mysql"],
        "create table shades (name varchar(20) primary key)",
        "alter table colours add primary key (name)",
        "alter table colours add constraint is_named check (name <> '')",
        "alter table colours add shade int; alter table colours drop shade",
        "drop table colours",
    ],
)
def test_a_later_migration_that_was_done_and_not_recorded_runs_again(
    tables, later_release, compatible, change
):
    later_release(f"{compatible}{change}; kill connection_id()")
    with pytest.raises(Unavailable):
        tables.storage.migrate()
    changed = definitions(tables)

    later_release(compatible + change)

    assert tables.storage.migrate() == ["later/1.sql"]
    assert definitions(tables) == changed


def test_a_program_runs_on_later_tables_until_a_migration_needs_one_that_it_lacks(
    tables, later_release, compatible
):
    releases = [compatible + COLOUR, "-- compatible with: later/1.sql\ndrop table colours"]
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


def test_a_command_refuses_tables_that_are_too_old_and_migrate_takes_them(tables, tmp_path, database_kind):
    lacking = {"postgres": "store/131_verification.sql", "mysql": "store/003_pipeline.sql"}[database_kind]
    run(tables, "drop table verification", f"delete from migration where name = '{lacking}'")
    stack = Stack(tables, tmp_path)

    refused = stack.cli("runs", check=False)
    assert refused.returncode == 1
    assert f"older than this program: it lacks the migration {lacking}" in refused.stderr
    stack.cli("migrate")
    tables.storage.refuse_older()


@pytest.mark.parametrize("header", ["", "-- compatible with: later/1.sql\n"])
def test_no_migration_runs_while_one_of_them_would_break_a_running_process(
    tables, later_release, compatible, header
):
    running = Presence(tables, "writer")
    later_release(compatible + COLOUR, f"{header}drop table colours")

    with pytest.raises(Fatal, match=r"later/2.sql would break 1 running processes, such as the writer"):
        tables.storage.migrate()
    assert count(tables, "migration where name like 'later/%'") == 0

    running.leave()
    assert tables.storage.migrate() == ["later/1.sql", "later/2.sql"]


def test_writes_go_on_while_a_migration_waits_for_a_long_reader(
    new_backend, later_release, caplog, compatible, database_kind
):
    backend = new_backend(group_timeout_seconds=600)  # so that a write would outlast the test, if it queued
    later_release(compatible + COLOUR)

    with migrating_behind(backend, "select 1 from entity") as [migration]:
        for number in range(3):
            eventually(partial(count, backend, WAITING_FOR_A_TABLE[database_kind]))
            write = threading.Thread(target=put, args=[backend, {dataset(f"t{number}"): {"status": {}}}])
            write.start()
            write.join(120)
            assert not write.is_alive()
        assert (migration.done(), count(backend, "entity where type = 'dataset'")) == (False, 3)

    assert migration.result() == ["later/1.sql"]
    assert "a migration is waiting for a table" in caplog.text


def test_an_index_is_built_once_beside_writes_and_again_if_its_build_failed(
    tables, later_release, caplog, compatible, database_kind
):
    later_release(compatible + INDEX[database_kind])
    building = {
        "postgres": "pg_index where indexrelid = to_regclass('by_name') and not indisvalid",
        "mysql": WAITING_FOR_A_TABLE["mysql"],
    }

    with migrating_behind(tables, "insert into colours values ('green')", processes=2) as migrations:
        eventually(lambda: count(tables, building[database_kind]), "the build")
        run(tables, "insert into colours values ('blue')")
        eventually(lambda: "waiting for a table" in caplog.text, "the build to time out")
        later_release()
        assert tables.storage.migrate() == []  # today's processes start meanwhile

    assert sorted(it.result() for it in migrations) == [[], ["later/1.sql"]]
    assert count(tables, FINISHED_INDEX[database_kind]) == 1


def test_an_index_that_cannot_be_built_is_not_recorded(tables, later_release, compatible, database_kind):
    later_release(compatible + INDEX[database_kind])
    run(tables, "insert into colours values ('red')")

    with pytest.raises(Exception, match=r"could not create unique index|Duplicate entry"):
        tables.storage.migrate()

    run(tables, "delete from colours")
    assert tables.storage.migrate() == ["later/1.sql"]
    assert count(tables, FINISHED_INDEX[database_kind]) == 1
