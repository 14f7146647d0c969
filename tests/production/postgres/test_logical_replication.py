"""A database as a managed server gives it: its owner is no superuser, and its tables can be published."""

import subprocess
from contextlib import closing

import psycopg
import pytest
from psycopg.conninfo import make_conninfo
from psycopg.sql import SQL

from streams.config import Settings
from streams.local import demo
from streams.local.installer.install import install
from streams.local.processes.ports import free_port
from streams.local.servers.postgres import Postgres
from streams.model.pipeline.records import Origin
from streams.service.lifecycle.delete import hard_delete, soft_delete
from streams.storage.opening import open_storage
from streams.storage.ports.pipeline import Hold
from tests.support.operations import command, named, publish
from tests.support.restores import url_of
from tests.support.samples import dataset, upstreams
from tests.support.search import found, put
from tests.support.services import server_folder
from tests.support.stack import drain, eventually, namespace

# Each table, with a column that may be assigned to.
TABLES = """
    select oid::regclass::text, (
        select quote_ident(attname) from pg_attribute
        where attrelid = c.oid and attnum > 0 and not attisdropped and attidentity = '' and attgenerated = ''
        limit 1
    ) from pg_class c where relnamespace = 'public'::regnamespace and relkind in ('r', 'p')
"""
# An unlogged table is never published. A deferrable key is no identity. With a whole row as its identity,
# a table's generated columns would have to be published, and by default they are not.
UNFIT = """
    select relname from pg_class c where relnamespace = 'public'::regnamespace and relkind in ('r', 'p')
    and (relpersistence <> 'p' or not case relreplident
        when 'd' then exists (select from pg_index where indrelid = c.oid and indisprimary and indimmediate)
        when 'i' then exists (select from pg_index where indrelid = c.oid and indisreplident)
        when 'f' then not exists (select from pg_attribute where attrelid = c.oid and attgenerated <> '')
        else false
    end)
"""
SEQUENCES = "select sequencename, last_value from pg_sequences order by 1"
SET_SEQUENCES = """
    SELECT format('SELECT setval(%L, %s);', sequencename, last_value)
    FROM pg_sequences WHERE last_value IS NOT NULL
"""
KEYLESS = {"deletion", "edge", "outbox_hold", "past_edge", "receipt", "run_count_change", "run_entity"}


@pytest.fixture(scope="module")
def server():
    with server_folder() as folder:
        settings = {"wal_level": "logical", "fsync": "off", "wal_retrieve_retry_interval": "10ms"}
        server = Postgres(install(), folder / "postgres", free_port(), settings=settings)
        try:
            server.start()
            with connect(server.url) as superuser:
                superuser.execute("create role owner login password 'owner'")
            yield server
        finally:
            server.stop()


def connect(url, **changed):
    return psycopg.connect(url, autocommit=True, **changed)


def new_database(server, name):
    """Gives the URL for its owner."""
    with connect(server.url) as superuser:
        superuser.execute(f"create database {name} owner owner")
    return make_conninfo(server.url, dbname=name, user="owner", password="owner")


def contents(connection):
    tables = [table for table, _ in connection.execute(TABLES)]
    return {it: sorted(connection.execute(f"select t::text from {it} t")) for it in tables}


def test_every_table_has_a_replica_identity(services):
    with namespace(services, create=False) as backend, connect(url_of(backend)) as connection:
        backend.storage.migrate()
        assert connection.execute(UNFIT).fetchall() == []

        connection.execute("""
            create table keyed (a int primary key);
            create table keyless (a int);
            create unlogged table unlogged (a int primary key);
            create table generated (a int generated always as (1) stored);
            alter table generated replica identity full;
            create table parted (a int) partition by list (a);
            alter table parted replica identity full;
            create table part partition of parted default
        """)
        assert {it for (it,) in connection.execute(UNFIT)} == {"keyless", "unlogged", "generated", "part"}


def test_an_owner_that_is_no_superuser_can_end_a_frozen_session(server):
    settings = Settings(database_url=new_database(server, "frozen"), group_timeout_seconds=1)
    with closing(open_storage(settings)) as storage:
        storage.migrate()
        with closing(storage.database.connect()) as frozen:
            frozen.execute("begin; insert into entity (urn) values ('urn:li:tag:a')")
            storage.run(lambda work: work.entities.lock(["urn:li:tag:a"]))
            assert frozen.was_ended()


def test_a_subscriber_to_all_tables_holds_what_their_owner_wrote(server, services, tmp_path):
    published, copy = new_database(server, "published"), new_database(server, "subscribed")
    with (
        namespace(services, database_url=published) as backend,
        connect(published) as source,
        connect(server.url, dbname="subscribed") as subscriber,
    ):
        demo.write(tmp_path / "demo.json")
        assert command(backend, "ingest", tmp_path / "demo.json").exit_code == 0
        drain(backend)
        subscribe(server, published, copy)

        def has_caught_up():
            return contents(subscriber) == contents(source)

        change_things(backend)
        assert found(backend, "second") == [dataset("kept")]
        assert command(backend, "doctor").exit_code == command(backend, "verify").exit_code == 0
        assert {table for table, rows in contents(source).items() if rows} >= KEYLESS
        eventually(has_caught_up, "the subscriber to catch up")
        pipe_into(copy, "psql", "-Atc", SET_SEQUENCES, published)
        assert subscriber.execute(SEQUENCES).fetchall() == source.execute(SEQUENCES).fetchall()

        for table, column in sorted(source.execute(TABLES), reverse=True):  # a foreign key needs this order
            source.execute(f"update {table} set {column} = {column}; delete from {table}")
        eventually(has_caught_up, "the subscriber to find and delete every row")
        errors = "select apply_error_count + sync_error_count from pg_stat_subscription_stats"
        assert subscriber.execute(errors).fetchall() == [(0,)]


def pipe_into(url, program, *arguments):
    dump = subprocess.check_output([install().binary(program), *arguments])
    subprocess.run([install().binary("psql"), "-qv", "ON_ERROR_STOP=1", url], input=dump, check=True)


def subscribe(server, published, copy):
    """Follows the steps in docs/managed-services.md."""
    pipe_into(copy, "pg_dump", "--schema-only", published)
    source = make_conninfo(server.url, dbname="published")
    with connect(source) as publisher, connect(server.url, dbname="subscribed") as subscriber:
        publisher.execute("create publication streams for all tables")
        # On the publisher's own server, a subscription cannot make its slot.
        publisher.execute("select pg_create_logical_replication_slot('streams', 'pgoutput')")
        create = "create subscription streams connection {} publication streams with (create_slot = false)"
        subscriber.execute(SQL(create).format(source))
        copying = "select from pg_subscription_rel where srsubstate <> 'r'"
        eventually(lambda: not subscriber.execute(copying).rowcount, "the first copy of the tables")


def change_things(backend):
    kept, hidden, erased = map(dataset, ("kept", "hidden", "erased"))
    for name, sources in (("first", [hidden, erased]), ("second", [hidden])):
        put(backend, {it: {"upstreamLineage": upstreams(demo.SHOWCASE)} for it in (hidden, erased)})
        put(backend, {kept: {"upstreamLineage": upstreams(*sources)}})
        publish(backend, named(kept, name), submission=name)
        drain(backend)
    hard_delete(backend, [erased, demo.SHOWCASE], Origin())
    for undo in (False, True):
        soft_delete(backend, [hidden], Origin(), undo=undo)
        drain(backend)
    holds = [Hold("elsewhere", key, False, 1, "cause", "cure") for key in (None, b"key")]
    backend.storage.run(lambda work: work.outbox.set_holds("elsewhere", holds))
