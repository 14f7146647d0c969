"""The services, and then every process, with real PgBouncer as their only way to the database."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from streams.local import demo
from streams.local.installer.install import install
from streams.service.admin.setup import set_up
from streams.service.indexing.search_index import serving_index
from tests.support.backup import dump
from tests.support.operations import command, named, names_of, publish, restarted
from tests.support.pgbouncer import pgbouncer
from tests.support.restores import contents_of, url_of
from tests.support.samples import dataset
from tests.support.search import found
from tests.support.stack import Stack, drain, eventually, namespace

WRITING = """
    select pid from pg_stat_activity join pg_locks using (pid)
    where datname = current_database() and relation = 'entity'::regclass and mode = 'RowExclusiveLock'
"""


def test_the_commands_work_with_two_server_connections(services, tmp_path, monkeypatch):
    monkeypatch.setattr("streams.storage.postgres.graph.lineage._WIDE_FRONTIER", 1)
    with (
        pgbouncer(services["database_url"], default_pool_size=2) as pooler,
        namespace(services | {"database_url": pooler.url}) as backend,
    ):
        demo.write(tmp_path / "demo.json")
        assert command(backend, "ingest", tmp_path / "demo.json").exit_code == 0
        drain(backend)
        first = serving_index(backend)

        for arguments in (["migrate"], ["reindex"], ["verify"], ["export", tmp_path / "all.json"]):
            assert command(backend, *arguments).exit_code == 0
        doctor = command(backend, "doctor")
        assert (doctor.exit_code, "through a pooler" in doctor.stdout) == (0, True)
        assert serving_index(backend) != first
        assert demo.SHOWCASE in found(backend, "daily revenue")
        with backend.storage.unit_of_work():  # a wide walk must do with the one connection that is left
            assert demo.DASHBOARD in command(backend, "impact", demo.SHOWCASE, "--json").stdout


def test_a_backup_through_the_pooler_is_restored_and_rolled_forward(services, tmp_path):
    with namespace(services) as direct, pgbouncer(url_of(direct)) as pooler:
        with restarted(direct, database_url=pooler.url) as backend:
            publish(backend, named(dataset("before"), "before"))
            drain(backend)
            dump(pooler.url, tmp_path / "dump")
            publish(backend, named(dataset("after"), "after"))
            drain(backend)
            whole = contents_of(backend)

        address = conninfo_to_dict(pooler.url)
        login = {"PGPASSWORD": address.pop("password")}
        restore = [install().binary("pg_restore"), "--clean", "--single-transaction", tmp_path / "dump"]
        subprocess.run([*restore, f"--dbname={make_conninfo(**address)}"], env=login, check=True)
        with restarted(direct, database_url=pooler.url) as backend:
            assert contents_of(backend) != whole
            set_up(backend)
            assert contents_of(backend) == whole


@pytest.mark.slow
def test_a_stack_outlasts_a_frozen_writer_a_rebuild_and_a_restart_of_the_pooler(services, tmp_path):
    urns = [dataset(f"t{number}") for number in range(3000)]

    def rename_all(name):
        publish(backend, *(named(urn, name) for urn in urns))

    def assert_all_are(name):
        stack.wait()
        assert names_of(backend, urns) == dict.fromkeys(urns, name)
        assert stack.cli("search", name, "--json").json()["total"] == len(urns)
        stack.cli("verify")

    with (
        pgbouncer(services["database_url"], default_pool_size=8) as pooler,
        namespace(services | {"database_url": pooler.url}, create=False, group_timeout_seconds=6) as backend,
        Stack(backend, tmp_path) as stack,
        psycopg.connect(url_of(backend), autocommit=True, prepare_threshold=None) as watcher,
        psycopg.connect(url_of(backend), prepare_threshold=None) as innocent,
    ):
        stack.cli("migrate")
        frozen, *_ = stack.start("writer", "followers", "api")
        rename_all("first")
        assert_all_are("first")

        # The writer is stopped while it waits for this lock, and then gets it.
        with backend.storage.unit_of_work() as work:
            work.entities.lock(urns)
            ours = work.scalar("select pg_backend_pid()")
            rename_all("second")
            eventually(lambda: {it for (it,) in watcher.execute(WRITING)} - {ours}, "the writer to wait")
            frozen.send_signal(signal.SIGSTOP)
        innocent.execute("select pg_current_xact_id()")
        [second] = stack.start("writer")
        assert_all_are("second")
        assert "ended the PostgreSQL session" in second.log.read_text()
        innocent.commit()
        frozen.send_signal(signal.SIGCONT)

        before = serving_index(backend)
        with ThreadPoolExecutor() as threads:
            rebuilds = [threads.submit(stack.cli, "reindex") for _ in range(2)]
            rename_all("third")
            assert [it.result().returncode for it in rebuilds] == [0, 0]
        assert serving_index(backend) != before
        assert_all_are("third")

        rename_all("fourth")
        pooler.kill()
        pooler.start()
        assert_all_are("fourth")
        assert [it.poll() for it in stack.processes] == [None] * 4
