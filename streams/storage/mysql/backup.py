"""Backup of the local stack's database with mysqldump, and its restore.

A dump is SQL, and may have come from anywhere. So the driver sends it, which has none of the `mysql`
client's own commands, as a user who can reach nothing but the new database.
"""

import gzip
import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import pymysql
from pymysql.cursors import Cursor

from streams.errors import Fatal
from streams.storage.mysql.address import Address
from streams.storage.mysql.dump_file import statements

_DUMP_OPTIONS = (
    *("--no-defaults", "--no-login-paths"),  # the user's own files are for other servers; these come first
    "--single-transaction",
    "--hex-blob",
    "--default-character-set=utf8mb4",
    "--max-allowed-packet=1G",
    "--no-tablespaces",
    "--set-gtid-purged=OFF",
    "--protocol=TCP",
    "--get-server-public-key",
)
_NEEDED_TO_LOAD = "create, drop, alter, select, insert, lock tables"


def dump(programs: Path, database_url: str, file: Path) -> None:
    at = Address.parse(database_url)
    login = (f"--host={at.host}", f"--port={at.port}", f"--user={at.user}")
    command = [str(programs / "mysqldump"), *_DUMP_OPTIONS, *login, at.database]
    # The password goes in the environment, because any user can read a command line.
    env = os.environ | {"MYSQL_PWD": at.password}
    with tempfile.TemporaryFile("w+", errors="replace") as errors, file.open("wb") as output:
        with (
            subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=errors) as tool,
            gzip.GzipFile("", "wb", compresslevel=3, fileobj=output) as packed,  # its checksum shows damage
        ):
            assert tool.stdout
            shutil.copyfileobj(tool.stdout, packed)
        if tool.returncode:
            errors.seek(0)
            raise Fatal(errors.read().strip() or f"mysqldump exited with code {tool.returncode}")
        output.flush()
        os.fsync(output.fileno())


@contextmanager
def staged(programs: Path, database_url: str, file: Path) -> Iterator[str]:
    admin = Address.parse(database_url)
    draft = f"restoring{admin.database}"  # with no `_`, which in a grant stands for any character
    _discard(admin, draft)
    try:
        with _session(admin) as server:
            server.execute(f"create database {_quoted(draft)}")
        _load(_confined_user(admin, draft), file)
        with _session(admin) as server:
            for table in _tables(server, draft):
                server.execute(f"analyze table {table}")
        yield urlsplit(database_url)._replace(path=f"/{draft}").geturl()
    finally:
        _discard(admin, draft)


def holds_catalogue(database_url: str) -> bool:
    at = Address.parse(database_url)
    with _session(at) as server:
        return f"{_quoted(at.database)}.`consumed_offset`" in _tables(server, at.database)


def swap_in(database_url: str, staged_url: str) -> None:
    """Exchanges the two databases' tables, in one atomic statement. MySQL cannot rename a database."""
    at, staged_name = Address.parse(database_url), Address.parse(staged_url).database
    live, draft = _quoted(at.database), _quoted(staged_name)
    with _session(at) as server:
        # The server's identity has a table's time of creation, in whole seconds, and so might not change.
        server.execute(f"update {draft}.journal_state set checked_on = null")
        _end_sessions(server, at.database)
        server.execute(f"create database if not exists {live}")
        moves = [f"{it} to {draft}.replaced{secrets.token_hex(6)}" for it in _tables(server, at.database)]
        moves += [f"{it} to {live}{it.removeprefix(draft)}" for it in _tables(server, staged_name)]
        server.execute(f"rename table {', '.join(moves)}")


def _confined_user(admin: Address, database: str) -> Address:
    """Makes a user of the database's name, who may fill it with tables and do nothing else."""
    user = replace(admin, database=database, user=database, password=secrets.token_hex(16))
    with _session(admin) as server:
        server.execute("create user %s identified by %s", [user.user, user.password])
        server.execute(f"grant {_NEEDED_TO_LOAD} on {_quoted(database)}.* to %s", [user.user])
    return user


def _discard(admin: Address, draft: str) -> None:
    with _session(admin) as server:
        server.execute("drop user if exists %s", [draft])
        _end_sessions(server, draft)
        server.execute(f"drop database if exists {_quoted(draft)}")


def _load(loader: Address, file: Path) -> None:
    with _session(loader) as server:
        server.execute(f"use {_quoted(loader.database)}")
        for line, statement in statements(file):
            try:
                server.execute(statement)  # type: ignore[call-overload]  # its values need not be UTF-8
            except pymysql.Error as error:
                raise Fatal(f"{file} cannot be loaded, at line {line}: {error.args[-1]}") from None


def _tables(server: Cursor, database: str) -> list[str]:
    query = "select table_name from information_schema.tables where table_schema = %s and table_type = %s"
    server.execute(query, [database, "BASE TABLE"])
    return [f"{_quoted(database)}.{_quoted(name)}" for (name,) in server.fetchall()]


def _end_sessions(server: Cursor, database: str) -> None:
    """Ends those that use the database, for whose transactions a change to its tables would wait."""
    server.execute("select id from information_schema.processlist where db = %s", [database])
    for (session,) in server.fetchall():
        with suppress(pymysql.OperationalError):  # it has ended by itself
            server.execute("kill %s", [session])


def _quoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


@contextmanager
def _session(at: Address) -> Iterator[Cursor]:
    """Logs in, to no database."""
    try:
        with pymysql.connect(
            host=at.host,
            port=at.port,
            user=at.user,
            password=at.password,
            autocommit=True,
            init_command="set lock_wait_timeout = 60",  # the default is a year
        ) as connection:
            yield connection.cursor()
    except pymysql.Error as error:
        raise Fatal(f"MySQL: {error.args[-1]}") from None
