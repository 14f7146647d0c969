"""What the strikes do differently on PostgreSQL and on MySQL."""

import subprocess
from contextlib import suppress
from typing import ClassVar

import pymysql

from streams.local.servers import account
from tests.support.databases import is_mysql


class Postgres:
    # Each gives a session, and the port from which it has come.
    _HOLDERS = """
        select pid, client_port from pg_stat_activity join pg_locks using (pid)
        where datname = current_database() and granted and {}
    """
    HOLDERS: ClassVar = {
        "entity locks": _HOLDERS.format("relation = 'entity'::regclass and mode = 'RowExclusiveLock'"),
        "the relay lock": _HOLDERS.format(
            "locktype = 'advisory' and objid = x'53540002'::int and exists (table outbox)"
        ),
    }
    IN_TRANSACTION = "select pid, client_port from pg_stat_activity where xact_start is not null"

    # Every transaction that was acknowledged before this time, in µs, has left the outbox.
    RELAYED_UNTIL = """
        select extract(epoch from least(statement_timestamp(), min(created_at))) * 1000000 from outbox
    """

    def try_relay_lock(self, client):
        return client.execute("select pg_try_advisory_lock(x'53540002'::int)").fetchone()[0]

    def end_session(self, client, session):
        client.execute("select pg_terminate_backend(%s)", [session])
        return client.fetchone()[0]

    def set_read_only(self, client, is_on):
        client.execute(f"alter system set default_transaction_read_only = {is_on}")
        client.execute("select pg_reload_conf()")

    def copy(self, server, folder):
        options = ["--checkpoint=fast", "--no-sync", "--no-manifest", "-d", server.url, "-D", folder]
        command = [server.programs.binary("pg_basebackup"), *options]
        subprocess.run(command, check=True, cwd="/", **account.as_server())


class Mysql:
    _HOLDERS = """
        select id, cast(substring_index(host, ':', -1) as signed) from information_schema.processlist
        where id in (
            select processlist_id from performance_schema.data_locks
            join performance_schema.threads using (thread_id)
            where object_schema = database() and lock_status = 'GRANTED' and {}
        )
    """
    HOLDERS: ClassVar = {
        "entity locks": _HOLDERS.format("object_name = 'entity' and lock_mode = 'IX'"),
        "the relay lock": _HOLDERS.format(
            "object_name = 'advisory_lock' and instr(lock_data, 'RELAY') and exists (table outbox)"
        ),
    }
    IN_TRANSACTION = _HOLDERS.format("lock_type = 'TABLE'")

    RELAYED_UNTIL = """
        select timestampdiff(microsecond, '1970-01-01', coalesce(min(created_at), utc_timestamp(6)))
        from outbox
    """

    def try_relay_lock(self, client):
        client.execute("begin")
        return client.execute(
            "select 1 from advisory_lock where name = 'RELAY' and part = 0 for update skip locked"
        )

    def end_session(self, client, session):
        with suppress(pymysql.OperationalError):  # it has ended by itself
            client.execute(f"kill {session}")
            return True
        return False

    def set_read_only(self, client, is_on):
        client.execute(f"set global super_read_only = {is_on}, global read_only = {is_on}")

    def copy(self, server, folder):
        """Makes what a snapshot of its disk would be. The copy has the same `server_uuid`."""
        process = server.identity.find()
        process.suspend()
        try:
            subprocess.run(["cp", "-a", server.folder / "data", folder], check=True)
        finally:
            process.resume()


def kind_of(url):
    return Mysql() if is_mysql(url) else Postgres()
