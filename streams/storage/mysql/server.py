"""Checks that we can work with the MySQL server, as its user."""

import re

import pymysql
from pymysql.constants import ER

from streams.errors import Fatal, Unavailable
from streams.storage.mysql.transaction import MysqlTx
from streams.storage.mysql.watched_socket import SERVICE
from streams.storage.sql.transaction import Repository

# It changes with a restart, a failover, and a dump loaded into a new database or into the same one.
IDENTITY = """concat_ws(' ', @server, (
    select create_time from information_schema.tables
    where table_schema = database() and table_name = 'journal_state'
))"""
_OLDEST = 8, 4
_MIB = 1024 * 1024
_DENIED = (ER.TABLEACCESS_DENIED_ERROR, ER.DBACCESS_DENIED_ERROR)


def refuse_version(version: str) -> None:
    if other := re.search("MariaDB|TiDB|Vitess", version, re.I):
        raise Fatal(f"the database is {other[0]}, and MySQL 8.4 or later is needed")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST:
        raise Fatal(f"MySQL's version is {version}, and 8.4 or later is needed")


def refuse_small_packets(limit: int, max_record_bytes: int) -> None:
    """Raises `Unavailable`, so that workers wait for the setting to be changed."""
    if limit < (needed := min(2 * max_record_bytes, 1024 * _MIB)):  # a statement doubles each apostrophe
        raise Unavailable(
            SERVICE,
            f"its max_allowed_packet is {limit / _MIB:g} MiB, and the largest records need"
            f" {needed / _MIB:g} MiB. Run `SET PERSIST max_allowed_packet = {needed}` there",
        )


def table_exists(tx: MysqlTx, table: str) -> bool:
    query = "select 1 from information_schema.tables where table_schema = database() and table_name = %s"
    return bool(tx.execute(query, [table]))


def check(tx: MysqlTx) -> str:
    """Describes the server, or raises `Fatal` if we cannot work with it."""
    ask = Repository(tx).scalar
    if ask("select @@read_only or @@innodb_read_only or @@transaction_read_only"):
        raise Fatal("the database is read-only, as a replica is")
    if ask("select @@log_bin and @@binlog_format = 'STATEMENT'"):
        raise Fatal("its binlog_format is STATEMENT, and ROW is needed")
    if ask("select @@innodb_page_size < 16384 or @@innodb_default_row_format <> 'dynamic'"):
        raise Fatal("keys as long as a URN need an innodb_page_size of 16 KiB and the row format DYNAMIC")
    if has_tables := table_exists(tx, "migration"):
        _try(tx, "insert into migration (name) select name from migration where false", "write to the")
    else:
        # The privilege is checked before the table that is to be copied is looked for.
        _try(tx, "create table migration like no_such_table", "create")
    tables = "" if has_tables else "; `streams migrate` will make the tables"
    return f"version {tx.version.partition('-')[0]}{tables}"


def _try(tx: MysqlTx, statement: str, verb: str) -> None:
    try:
        tx.execute(statement)
    except pymysql.Error as error:
        if error.args[0] in _DENIED:
            raise Fatal(f"the user may not {verb} tables") from None
        if error.args[0] != ER.NO_SUCH_TABLE:
            raise
