import time
from contextlib import ExitStack, closing, suppress

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from streams.config import Settings
from streams.errors import Fatal, Unavailable
from streams.storage.opening import open_storage
from tests.support.database_relay import DatabaseRelay
from tests.support.stack import eventually, namespace

pytestmark = pytest.mark.postgres


def database_at(url, **changed):
    url = make_conninfo(url, **changed)
    settings = Settings(database_url=url, database_connections=2, group_timeout_seconds=1)
    return closing(open_storage(settings).database)


@pytest.fixture
def own_url(services):
    with namespace(services, create=False) as backend:
        yield backend.settings.database_url.get_secret_value()


def set_default(url, setting, value):
    with psycopg.connect(url, autocommit=True, options="-c default_transaction_read_only=off") as owner:
        owner.execute(f"alter database {owner.info.dbname} set {setting} = {value}")


def one(tx):
    return tx.execute("select 1").fetchone()[0]


@pytest.mark.parametrize(
    ("changed", "cause"),
    [({"password": "wrong"}, "password authentication failed"), ({"dbname": "absent"}, "absent")],
)
def test_a_failure_to_connect_is_raised_with_its_cause_each_time(services, caplog, changed, cause):
    with database_at(services["database_url"], **changed) as database:
        for _ in range(2):
            with pytest.raises(Unavailable, match=cause):
                database.run(one)
    assert caplog.records == []


def test_a_malformed_address_is_refused_without_being_shown():
    with pytest.raises(Fatal) as refusal:
        open_storage(Settings(database_url="postgres:/user:secret@host"))
    assert "secret" not in str(refusal.value)


def test_no_more_connections_are_open_than_the_setting_allows(services):
    with database_at(services["database_url"]) as database, ExitStack() as busy:
        for _ in range(2):
            busy.enter_context(database.transaction())
        blames_the_pool = "^the connection pool .* STREAMS_DATABASE_CONNECTIONS"
        with pytest.raises(Unavailable, match=blames_the_pool), database.transaction(wait=0.2):
            pass
        busy.close()
        assert database.run(one) == 1


def test_after_the_server_ends_its_idle_sessions_no_transaction_fails(services):
    with database_at(services["database_url"]) as database:
        with database.transaction() as first, database.transaction() as second:
            pids = [first.info.backend_pid, second.info.backend_pid]
        with database.session() as other:
            other.execute("select pg_terminate_backend(pid, 60000) from unnest(%s::int[]) pid", [pids])
        assert [database.run(one) for _ in range(3)] == [1, 1, 1]


def test_a_failure_after_the_login_is_raised_with_its_cause(services, monkeypatch):
    ended = "select pg_terminate_backend(pg_backend_pid())"
    monkeypatch.setattr("streams.storage.postgres.sessions.SET_UP", ended)
    with database_at(services["database_url"]) as database, pytest.raises(Unavailable, match="terminating"):
        database.run(one)


def test_the_servers_timeouts_do_not_cut_work_short(own_url):
    with psycopg.connect(own_url, autocommit=True) as owner:
        for name in ("idle_session", "idle_in_transaction_session", "transaction", "statement"):
            owner.execute(f"alter database {owner.info.dbname} set {name}_timeout = 600")
    with database_at(own_url) as database, database.session() as idle:
        with database.transaction() as tx:
            one(tx)
            time.sleep(0.7)
            tx.execute("select pg_sleep(0.7)")
        assert one(idle) == 1


@pytest.mark.parametrize("name", ["idle_in_transaction_session", "transaction", "statement"])
def test_a_timeout_in_the_connection_string_holds_and_is_an_outage(services, name):
    limited = database_at(services["database_url"], options=f"-c {name}_timeout=300")
    with limited as database, pytest.raises(Unavailable), database.transaction() as tx:
        one(tx)
        time.sleep(0.5)
        tx.execute("select pg_sleep(60)")


@pytest.mark.parametrize("condition", ["disk_full", "io_error", "insufficient_privilege"])
def test_a_fault_of_the_servers_disk_is_an_outage(services, condition):
    """The last is what PostgreSQL makes of a file system that has turned read-only."""
    with database_at(services["database_url"]) as database, pytest.raises(Unavailable, match=condition):
        database.run(lambda tx: tx.execute(f"do $$ begin raise {condition}; end $$"))


def test_a_read_only_server_is_an_outage_until_it_takes_writes(own_url):
    set_default(own_url, "default_transaction_read_only", "on")
    with database_at(own_url) as database:
        with pytest.raises(Unavailable, match="read-only"):
            database.run(lambda tx: tx.execute("create table made ()"))
        set_default(own_url, "default_transaction_read_only", "off")
        eventually(lambda: succeeds(database, "create table made ()"))


def succeeds(database, statement):
    with suppress(Unavailable):
        return database.run(lambda tx: tx.execute(statement))


def test_of_several_hosts_a_read_only_one_is_passed_over(own_url):
    set_default(own_url, "default_transaction_read_only", "on")
    address = conninfo_to_dict(own_url)
    twice = {name: f"{address[name]},{address[name]}" for name in ("host", "port")}
    with database_at(own_url, **twice) as database, pytest.raises(Unavailable, match="session is read-only"):
        database.run(one)


@pytest.mark.parametrize("partitioned", [False, True])
def test_a_connection_that_goes_silent_is_an_outage(services, partitioned):
    with (
        DatabaseRelay(services["database_url"]) as relay,
        database_at(relay.url, connect_timeout=2) as database,
    ):
        with pytest.raises(Unavailable, match="no answer"), database.transaction() as tx:
            relay.partitioned = partitioned
            relay.silence()
            try:
                one(tx)
            finally:
                relay.partitioned = False
        assert eventually(lambda: succeeds(database, "select 1"))


def test_a_long_statement_is_not_taken_for_silence(services):
    with database_at(services["database_url"]) as database:
        assert database.run(lambda tx: tx.execute("select 1, pg_sleep(2)").fetchone()[0]) == 1


@pytest.mark.timeout(60)
def test_contention_that_lasts_is_an_outage_that_names_the_other_session(own_url, caplog):
    lock = "select pg_advisory_xact_lock(1)"
    with database_at(own_url) as database, psycopg.connect(own_url, application_name="psql") as other:
        other.execute(lock)
        with pytest.raises(Unavailable, match=rf"lock timeout.* session {other.info.backend_pid} \(psql\)"):
            database.run(lambda tx: tx.execute(lock))
    assert [it.levelname for it in caplog.records] == ["WARNING", "WARNING"]
