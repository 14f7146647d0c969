"""Connections, locks and sessions behind real PgBouncer in transaction mode."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from streams import cancellation
from streams.config import Settings
from streams.errors import Unavailable
from streams.storage.opening import open_storage
from streams.storage.ports.unit_of_work import Contended
from streams.storage.postgres import sessions
from tests.support.database_relay import DatabaseRelay
from tests.support.pgbouncer import pgbouncer
from tests.support.restores import url_of
from tests.support.stack import eventually, namespace

TIMEOUT_SECONDS = 1
SETTINGS = """
    select current_setting('lock_timeout'), current_setting('statement_timeout'),
        current_setting('plan_cache_mode')
"""
OURS, SERVERS = ("1s", "0", "force_custom_plan"), ("0", "1min", "auto")
LEFT_BEHIND = """
    select (select count(*) from pg_prepared_statements), (select count(*) from pg_cursors where name <> ''),
        (select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()),
        (select count(*) from pg_class where relnamespace = pg_my_temp_schema()),
        (select count(*) from pg_listening_channels())
"""


@pytest.fixture(scope="module")
def direct_url(services):
    with namespace(services, create=False) as backend:
        backend.storage.migrate()
        with psycopg.connect(url_of(backend), autocommit=True) as owner:
            owner.execute(f"alter database {owner.info.dbname} set statement_timeout = '1min'")
        yield url_of(backend)


@pytest.fixture
def held():
    with ExitStack() as held:
        yield held


@pytest.fixture
def new_pooler(direct_url, held):
    return lambda size=20, url=direct_url: held.enter_context(pgbouncer(url, default_pool_size=size))


@pytest.fixture
def storage_at(held):
    def make(url, timeout=TIMEOUT_SECONDS):
        settings = Settings(database_url=url, group_timeout_seconds=timeout)
        return held.enter_context(closing(open_storage(settings)))

    return make


@pytest.fixture
def client_at(held):
    """Makes the connection of some other program, which gives no name."""
    return lambda url, **options: held.enter_context(
        closing(psycopg.connect(url, prepare_threshold=None, **options))
    )


def row(connection, query, *parameters):
    return connection.execute(query, parameters or None).fetchone()


def answers(storage):
    with suppress(Unavailable):
        return storage.run(lambda work: work.clock())


def test_a_direct_connection_keeps_its_session_settings_and_prepared_statements(direct_url, storage_at):
    storage = storage_at(direct_url)
    storage.read(lambda work: work.outbox.backlog())
    with storage.database.transaction(autocommit=True) as tx:
        assert (row(tx, SETTINGS), tx.info.transaction_status.name) == (OURS, "IDLE")
        assert row(tx, LEFT_BEHIND)[0] > 0
    assert "pooler" not in storage.check()


def test_each_kind_of_work_has_our_settings_and_leaves_nothing_in_the_session(
    new_pooler, storage_at, client_at
):
    pooler = new_pooler(size=1)
    storage, other = storage_at(pooler.url), client_at(pooler.url, autocommit=True)

    def use(work):
        for _ in range(10):  # the driver would prepare it
            work.clock()
        work.entities.read(["urn:li:tag:a"])
        return row(work.tx, SETTINGS)

    with storage.graph_snapshot() as snapshot:
        assert use(snapshot) == OURS
    assert (storage.run(use), storage.read(use), storage.migrate()) == (OURS, OURS, [])
    assert storage.check().endswith("through a pooler")
    with storage.index_build_lock(wait=False) as lock:
        lock.confirm()

    assert (row(other, SETTINGS), row(other, LEFT_BEHIND)) == (SERVERS, (0, 0, 0, 0, 0))


@pytest.mark.parametrize("setting", [("search_path", ""), ("restrict_nonsystem_relation_kind", "view")])
def test_what_pg_dump_sets_in_a_session_does_no_harm(new_pooler, storage_at, client_at, setting):
    pooler = new_pooler(size=1)
    row(client_at(pooler.url, autocommit=True), "select set_config(%s, %s, false)", *setting)
    assert storage_at(pooler.url).read(lambda work: work.runs.page(0, 1, True)) == []  # it reads a view


def test_startup_options_are_refused_with_the_poolers_reason(new_pooler, storage_at):
    storage = storage_at(make_conninfo(new_pooler().url, options="-c statement_timeout=0"))
    with pytest.raises(Unavailable, match="unsupported startup parameter"):
        storage.check()


def test_the_build_lock_excludes_pooled_and_direct_builders_and_holds_back_no_vacuum(
    direct_url, new_pooler, storage_at, client_at
):
    pooled, direct = storage_at(new_pooler().url, 15), storage_at(direct_url, 15)
    holder = """
        select backend_xid, backend_xmin from pg_stat_activity join pg_locks using (pid)
        where locktype = 'advisory' and datname = current_database()
    """
    for first in (pooled, direct):
        with first.index_build_lock(wait=False) as lock:
            for _ in range(10):
                lock.confirm()
            for second in (pooled, direct):
                with second.index_build_lock(wait=False) as refused:
                    assert refused is None
            assert client_at(direct_url, autocommit=True).execute(holder).fetchall() == [(None, None)]


def test_the_build_lock_outlasts_the_timeouts_of_the_connection_string(direct_url, storage_at):
    options = "-c transaction_timeout=1000 -c idle_in_transaction_session_timeout=1000"
    storage = storage_at(make_conninfo(direct_url, options=options), 15)
    with storage.index_build_lock(wait=True) as lock:
        time.sleep(1.2)
        lock.confirm()
        with storage.index_build_lock(wait=False) as refused:
            assert refused is None


def test_a_frozen_worker_is_ended_and_the_client_that_has_its_earlier_session_is_not(
    new_pooler, storage_at, client_at
):
    pooler = new_pooler()
    frozen, waiting, other = storage_at(pooler.url), storage_at(pooler.url), client_at(pooler.url)
    earlier = frozen.database.run(lambda tx: row(tx, "select pg_backend_pid()"))
    assert row(other, "select pg_backend_pid(), pg_current_xact_id()")[:1] == earlier

    with pytest.raises(Unavailable), frozen.unit_of_work() as work:
        work.entities.lock(["urn:li:tag:frozen"])
        waiting.run(lambda work: work.entities.lock(["urn:li:tag:frozen"]), discard=True)

    assert row(other, "select pg_backend_pid()") == earlier


@pytest.mark.parametrize("fails", [False, True])
def test_a_worker_that_goes_on_while_it_is_being_ended_keeps_its_session_from_other_clients(
    direct_url, new_pooler, storage_at, client_at, fails
):
    storage, ender = storage_at(new_pooler().url, timeout=60), client_at(direct_url)
    pids, goes_on = [], threading.Event()

    def work(tx):
        pids.append(row(tx, "select pg_backend_pid(), pg_current_xact_id()")[0])
        goes_on.wait(60)
        if fails:
            raise KeyError

    def is_pinned():
        ender.rollback()
        return pids and row(ender, sessions.PIN_FROZEN, 0) == (pids[0],)

    with ThreadPoolExecutor() as threads:
        worker = threads.submit(storage.database.run, work)
        eventually(is_pinned)
        goes_on.set()
        eventually(lambda: worker.done() or row(ender, "select pg_blocking_pids(%s)", pids[0])[0])
        assert not worker.done()
        ender.rollback()
        assert isinstance(worker.exception(), KeyError) == fails


def test_a_wait_for_a_lock_ends_and_names_the_holder(new_pooler, storage_at, client_at):
    pooler = new_pooler()
    (pid, _) = row(client_at(pooler.url), "select pg_backend_pid(), pg_advisory_xact_lock(1)")
    database = storage_at(pooler.url).database
    with pytest.raises(Contended, match=f"lock timeout.* session {pid} "), database.transaction() as tx:
        tx.execute("select pg_advisory_xact_lock(1)")


def test_a_long_first_statement_is_not_taken_for_silence(new_pooler, storage_at, client_at):
    pooler = new_pooler()
    storage = storage_at(pooler.url)
    assert answers(storage)
    row(client_at(pooler.url), "select")  # it takes the session that we had
    assert storage.database.run(lambda tx: tx.look_up("select 1 from pg_sleep(2)")) == [(1,)]


def test_a_long_statement_outside_a_transaction_is_not_taken_for_silence(new_pooler, storage_at, client_at):
    pooler = new_pooler()
    with storage_at(pooler.url).database.session() as session:
        row(client_at(pooler.url), "select")
        assert row(session, "select 1 from pg_sleep(2)") == (1,)
        assert session.info.transaction_status.name == "IDLE"


def test_a_connection_that_goes_silent_behind_the_pooler_is_an_outage(direct_url, new_pooler, storage_at):
    with DatabaseRelay(direct_url) as relay:
        storage = storage_at(new_pooler(url=relay.url).url)
        with pytest.raises(Unavailable, match="no answer"), storage.unit_of_work() as work:
            work.clock()
            relay.silence()
            work.clock()
        assert eventually(lambda: answers(storage))


def test_a_cancellation_ends_our_statement_and_no_other(direct_url, new_pooler, storage_at, client_at):
    pooler, watcher = new_pooler(), client_at(direct_url, autocommit=True)
    storage, other, token = storage_at(pooler.url, 60), client_at(pooler.url), cancellation.Cancellation()
    assert answers(storage)
    row(other, "select")
    waiting = "select count(*) from pg_stat_activity where datname = current_database() and wait_event = %s"

    def wait():
        cancellation.current.set(token)
        storage.database.run(lambda tx: tx.execute("select pg_advisory_xact_lock(2)"))

    row(watcher, "select pg_advisory_lock(2)")
    with ThreadPoolExecutor() as threads:
        ours, theirs = threads.submit(wait), threads.submit(row, other, "select pg_advisory_xact_lock(2)")
        eventually(lambda: row(watcher, waiting, "advisory") == (2,))
        token.cancel()
        assert isinstance(ours.exception(), cancellation.Cancelled)
        eventually(lambda: row(watcher, waiting, "advisory") == (1,), timeout=30)
        row(watcher, "select pg_advisory_unlock(2)")
        assert theirs.exception() is None


def test_a_restart_of_the_pooler_fails_only_what_was_under_way(new_pooler, storage_at):
    pooler = new_pooler()
    storage = storage_at(pooler.url, 15)
    with pytest.raises(Unavailable), storage.index_build_lock(wait=False) as lock:
        with pytest.raises(Unavailable), storage.unit_of_work() as work:
            work.entities.lock(["urn:li:tag:cut"])
            pooler.kill()
        pooler.start()
        lock.confirm()
    assert answers(storage)

    pooler.kill()
    pooler.start()
    assert storage.read(lambda work: work.scalar("select count(*) from entity")) == 0
    with storage.index_build_lock(wait=True) as lock:
        assert lock


def test_more_transactions_than_server_connections_take_turns(new_pooler, storage_at):
    storage = storage_at(new_pooler(size=1).url, 60)

    def session(_):
        with storage.unit_of_work() as work:
            time.sleep(0.01)
            return work.scalar("select pg_backend_pid()")

    with ThreadPoolExecutor(10) as threads:
        assert len(set(threads.map(session, range(50)))) == 1


def test_a_pool_that_stays_full_is_an_outage_that_says_so(new_pooler, storage_at, client_at):
    pooler = new_pooler(size=1)
    storage, other = storage_at(pooler.url), client_at(pooler.url)
    row(other, "select")
    with pytest.raises(Unavailable, match="behind a pooler, all of its server connections may be in use"):
        storage.check()
    other.rollback()
    assert eventually(lambda: answers(storage))
