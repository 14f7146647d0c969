import pytest
from psycopg import errors

from streams.errors import Unavailable
from streams.storage.opening import open_storage
from streams.storage.postgres import pipelining
from streams.storage.sql.transaction import FEW_ROWS
from tests.support.stack import namespace

pytestmark = pytest.mark.postgres

ADD = "insert into note (id) values (%s)"
FIND = "select id from note where id = %s"


@pytest.fixture(scope="module")
def settings(services):
    with namespace(services, create=False) as backend:
        yield backend.settings


@pytest.fixture
def database(settings):
    """It has one connection for as long as its transactions follow each other."""
    database = open_storage(settings).database
    with database.transaction() as tx:
        tx.execute("drop table if exists note")
        tx.execute("""
            create table note (id int8 primary key, text text, json text, raw bytea, flag bool, ids int8[])
            with (autovacuum_enabled = false)
        """)
    yield database
    database.close()


def ids(database):
    return database.run(lambda tx: [it for (it,) in tx.execute("select id from note order by id")])


def test_what_is_deferred_runs_in_order_before_the_next_statement_or_the_commit(database):
    with database.transaction() as tx:
        tx.defer(ADD, [1])
        tx.defer("update note set id = id + %s", [1])
        assert tx.execute("select id from note").fetchall() == [(2,)]
        tx.defer(ADD, [3])
        assert tx.look_up(FIND, [3]) == [(3,)]
        tx.defer(ADD, [4])
    assert ids(database) == [2, 3, 4]


@pytest.mark.parametrize("discard", [False, True])
def test_a_deferred_error_undoes_its_transaction_and_leaves_the_connection_usable(database, discard):
    with pytest.raises(errors.UniqueViolation), database.transaction(discard) as failed:
        failed.defer(ADD, [1])
        failed.defer(ADD, [1])
        failed.defer(FIND, [1])  # never prepared
    with database.transaction() as tx:
        assert (tx, tx.look_up(FIND, [1])) == (failed, [])


def test_what_a_failed_block_deferred_is_never_sent(database):
    with pytest.raises(KeyError), database.transaction() as tx:
        tx.defer(ADD, [1])
        raise KeyError
    assert ids(database) == []


def test_a_session_that_is_ended_among_deferred_statements_is_an_outage(database):
    with pytest.raises(Unavailable, match="terminating"), database.transaction() as tx:
        tx.defer(ADD, [1])
        tx.defer("select pg_terminate_backend(pg_backend_pid())")
        tx.defer(ADD, [2])
    assert ids(database) == []


def test_statements_are_prepared_again_after_the_driver_has_dropped_them(database):
    with database.transaction() as tx:
        tx.look_up(FIND, [1])
        tx.execute("select 1", prepare=True)
        tx.execute("alter table note add other text")
        assert tx.look_up(FIND, [1]) == []


def test_a_look_up_after_a_streamed_query_gives_all_its_rows(database):
    numbers = "select generate_series(1, 3)"
    with database.transaction() as tx:
        tx.look_up(numbers)
        for size in (1, 2):
            assert list(tx.cursor().stream(numbers, size=size)) == tx.look_up(numbers) == [(1,), (2,), (3,)]


def test_large_parameters_and_results_can_cross(database):
    large = bytes(4 * 2**20)
    with database.transaction() as tx:
        tx.defer("select %s::bytea", [large])
        assert tx.look_up("select %s::bytea", [large]) == [(large,)]


def test_a_plan_from_when_a_table_was_small_ends(database, monkeypatch):
    def scans(tx):
        counted = "select seq_scan from pg_stat_xact_user_tables where relname = 'note'"
        [(before,)] = tx.execute(counted)
        tx.look_up(FIND, [1])
        return tx.execute(counted).fetchone()[0] - before

    monkeypatch.setattr(pipelining, "_PLAN_SECONDS", 600)
    with database.transaction() as tx:
        tx.execute("insert into note (id) values (0); analyze note")
        tx.look_up(FIND, [1])
        tx.execute("insert into note (id) select generate_series(1, 10000)")
        assert scans(tx) == 1
        monkeypatch.setattr(pipelining, "_PLAN_SECONDS", 0)
        assert scans(tx) == 0
        assert tx.execute("show plan_cache_mode").fetchone() == ("force_custom_plan",)


def test_few_rows_are_stored_as_many_are(database):
    columns = {"id": "int8", "text": "text", "json": "bytea", "raw": "bytea", "flag": "bool", "ids": "int8[]"}
    rows = [("é\\'%s", '"\U0001f600\\n"'.encode(), b"\0\xff\\x", True, [1, 2**62]), ("", b"", b"", None, [])]
    stored = []
    for count in (FEW_ROWS, FEW_ROWS + 1):
        with database.transaction(discard=True) as tx:
            tx.insert_rows("note", columns, ((number, *rows[number % 2]) for number in range(count)))
            stored.append(tx.execute("select * from note order by id").fetchall())
    assert (len(stored[1]), stored[0]) == (FEW_ROWS + 1, stored[1][:-1])
