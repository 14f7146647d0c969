from contextlib import ExitStack, closing

import pytest
from psycopg.conninfo import make_conninfo

from streams.config import Settings
from streams.errors import Fatal, Unavailable
from streams.storage.postgres.database import Database


def database_at(url, **changed):
    return closing(Database(Settings(database_url=make_conninfo(url, **changed), database_connections=2)))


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
        Database(Settings(database_url="postgres:/user:secret@host"))
    assert "secret" not in str(refusal.value)


def test_no_more_connections_are_open_than_the_setting_allows(services):
    with database_at(services["database_url"]) as database, ExitStack() as busy:
        for _ in range(2):
            busy.enter_context(database.transaction())
        with pytest.raises(Unavailable, match="STREAMS_DATABASE_CONNECTIONS"), database.transaction(wait=0.2):
            pass
        busy.close()
        assert database.run(one) == 1


def test_after_the_server_ends_its_sessions_only_one_transaction_fails(services):
    with database_at(services["database_url"]) as database:
        with database.transaction() as first, database.transaction() as second:
            pids = [first.info.backend_pid, second.info.backend_pid]
        with database.session() as other:
            other.execute("select pg_terminate_backend(pid, 60000) from unnest(%s::int[]) pid", [pids])
        with pytest.raises(Unavailable):
            database.run(one)
        assert [database.run(one) for _ in range(3)] == [1, 1, 1]


def test_a_failure_after_the_login_is_raised_with_its_cause(services, monkeypatch):
    ended = "select pg_terminate_backend(pg_backend_pid()), %s"
    monkeypatch.setattr("streams.storage.postgres.database._SESSION_SETTINGS", ended)
    with database_at(services["database_url"]) as database, pytest.raises(Unavailable, match="terminating"):
        database.run(one)
