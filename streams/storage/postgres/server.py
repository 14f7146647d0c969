"""Checks that we can work with the PostgreSQL server, as its user."""

from typing import NamedTuple

from psycopg import errors

from streams.errors import Fatal
from streams.storage.postgres.transaction import PostgresTx

# It changes with a restart, a failover, and a dump loaded into a new database or into the same one.
IDENTITY = """
    concat_ws(' ', extract(epoch from pg_postmaster_start_time()), pg_relation_filepath('journal_state'))
"""
_OLDEST = 14  # the first that lets a column choose its compression


class DatabaseServer(NamedTuple):
    major_version: int
    encoding: str
    read_only: bool
    has_tables: bool
    may_create: bool
    may_write: bool
    is_full: bool
    is_pooled: bool


def describe_server(tx: PostgresTx) -> DatabaseServer:
    query = """
        select current_setting('server_version_num')::int / 10000, current_setting('server_encoding'),
               current_setting('transaction_read_only')::bool, to_regclass('migration') is not null,
               coalesce(has_schema_privilege(current_schema(), 'create'), false),
               coalesce(has_table_privilege(to_regclass('migration'), 'insert'), false)
    """
    return DatabaseServer._make((*tx.execute(query).fetchall()[0], _is_full(tx), tx.is_pooled))


def _is_full(tx: PostgresTx) -> bool:
    """Tries to write a megabyte to a temporary table, and takes it back. No query tells the free space."""
    try:
        with tx.transaction(force_rollback=True):
            tx.execute(
                "create temporary table probe as select repeat('x', 1000) from generate_series(1, 1000)"
            )
    except errors.DiskFull:
        return True
    except (errors.InsufficientPrivilege, errors.ReadOnlySqlTransaction):
        pass
    return False


def judge(server: DatabaseServer) -> str:
    """Describes the server, or raises `Fatal` if we cannot work with it."""
    if server.major_version < _OLDEST:
        raise Fatal(f"it is version {server.major_version}, and {_OLDEST} or later is needed")
    if server.encoding != "UTF8":
        raise Fatal(f"the database's encoding is {server.encoding}, and UTF8 is needed")
    if server.read_only:
        raise Fatal("the database is read-only, as a standby is")
    if server.is_full:
        raise Fatal("its disk is full. Free some space, or enlarge the disk")
    if not (server.may_write if server.has_tables else server.may_create):
        raise Fatal(f"the user may not {'write to the' if server.has_tables else 'create'} tables")
    tables = "" if server.has_tables else "; `streams migrate` will make the tables"
    pooler = ", through a pooler" if server.is_pooled else ""
    return f"version {server.major_version}{pooler}{tables}"
