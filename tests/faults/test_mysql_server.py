"""The storage alone, on a MySQL of its own that is restarted and filled."""

from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from streams.config import Settings
from streams.errors import Unavailable
from streams.storage.mysql import database
from streams.storage.opening import open_storage
from tests.faults.disks import mounted
from tests.support.databases import create_database, outside_client
from tests.support.samples import unique
from tests.support.services import database_server, server_folder
from tests.support.stack import eventually

pytestmark = pytest.mark.mysql

MILLION_ROWS = """
    with recursive numbers (n) as (select 1 union all select n + 1 from numbers where n < 1000000)
    select n, sha2(n, 512) as digest from numbers
"""


@pytest.fixture(scope="module")
def own():
    with server_folder() as folder, mounted(folder / "disk") as disk:
        # Managed services often have the performance schema off.
        settings = {"performance_schema": "OFF", "innodb_redo_log_capacity": "64M"}
        settings["tmpdir"] = str(disk.folder / "mysql")
        server = database_server("mysql", disk.folder / "mysql", log=folder / "log", settings=settings)
        try:
            server.start()
            yield SimpleNamespace(server=server, disk=disk)
        finally:
            server.kill()


@pytest.fixture
def url(own):
    return create_database(own.server.url, unique())


@pytest.fixture
def storage(url):
    with closing(open_storage(Settings(database_url=url, group_timeout_seconds=1))) as storage:
        storage.migrate()
        with storage.unit_of_work() as work:
            state = work.journal.state(lock=True)
            state.is_current = True
            work.journal.save(state)
        yield storage


def is_current(storage):
    return storage.run(lambda work: work.journal.state()).is_current


def run(storage, statement):
    return storage.database.run(lambda tx: tx.execute(statement))


@contextmanager
def global_setting(url, name, value):
    with outside_client(url) as client:
        client.execute(f"set global {name} = {value}")
        try:
            yield
        finally:
            client.execute(f"set global {name} = default")


def test_the_journal_notices_a_restart_and_nothing_less(own, url, storage):
    with outside_client(url) as client:
        for statement in ("flush status", "flush tables", "analyze table journal_state"):
            client.execute(statement)
    with global_setting(url, "time_zone", "'+05:30'"):
        for _ in range(100):
            storage.close()
            assert is_current(storage)

    own.server.kill()
    own.server.start()

    assert not is_current(storage)


def test_the_journal_notices_a_dump_that_is_loaded_into_the_same_database(url, storage):
    age = "select timestampdiff(second, create_time, now()) from information_schema.tables"
    eventually(lambda: run(storage, f"{age} where table_schema = database() order by 1 limit 1")[0][0])
    with outside_client(url) as client:
        client.execute("create table dumped like journal_state")
        client.execute("insert into dumped table journal_state")
        client.execute("drop table journal_state")
        client.execute("create table journal_state like dumped")
        client.execute("insert into journal_state table dumped")

    assert not is_current(storage)


@pytest.mark.parametrize(
    "statement",
    [
        "create table more (id int primary key)",
        f"insert into large_value (digest, packed) select n, digest from ({MILLION_ROWS}) many",
        f"select count(distinct digest) from ({MILLION_ROWS}) many",
        "create index by_digest on filled (digest(100))",
    ],
    ids=["a new table", "new rows", "a temporary table", "a new index"],
)
def test_a_full_disk_is_an_outage(own, url, storage, statement):
    if own.disk.refusal:
        pytest.skip(own.disk.refusal)
    run(storage, f"create table filled as {MILLION_ROWS.replace('1000000', '50000')}")
    with global_setting(url, "temptable_max_ram", 2**21):
        own.disk.fill()
        try:
            with pytest.raises(Unavailable):
                run(storage, statement)
        finally:
            own.disk.enlarge()
    assert is_current(storage)


def test_a_holder_of_locks_that_freezes_while_rows_are_sent_to_it_is_ended(storage):
    many = "select repeat('x', 1000000) from advisory_lock"
    with pytest.raises(Unavailable), storage.database.transaction() as frozen:
        frozen.execute("select 1 from journal_state for update")
        rows = frozen.stream(many, [])
        next(rows)
        assert storage.run(lambda work: work.journal.state(lock=True)).is_current
        list(rows)


def test_a_holder_of_locks_is_not_ended_just_as_its_long_statement_has(storage, monkeypatch):
    with storage.database.transaction() as holder:
        holder.execute("select 1 from journal_state for update")
        list(holder.stream("select sleep(2)", []))
        # Its next statement comes while the other session pauses.
        monkeypatch.setattr(database, "time", SimpleNamespace(sleep=lambda _: holder.execute("do 0")))
        storage.end_frozen_sessions()
        assert holder.execute("select 1") == [(1,)]
