"""Backup and restore of one database, with PostgreSQL's own tools."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.sql import SQL, Identifier

from streams.errors import Fatal

CREATE_DATABASE = "CREATE DATABASE {}"
_DROP_DATABASE = "DROP DATABASE IF EXISTS {} WITH (FORCE)"


def dump(programs: Path, database_url: str, file: Path) -> None:
    _run(programs / "pg_dump", database_url, "--format=custom", "--compress=zstd", f"--file={file}")


@contextmanager
def staged(programs: Path, database_url: str, file: Path) -> Iterator[str]:
    draft = f"restoring_{conninfo_to_dict(database_url)['dbname']}"
    _administer(database_url, _DROP_DATABASE, draft)
    _administer(database_url, CREATE_DATABASE + " TEMPLATE template0", draft)
    try:
        target = make_conninfo(database_url, dbname=draft)
        _run(
            programs / "pg_restore", target, "--no-owner", "--no-acl", "--exit-on-error", str(file.absolute())
        )
        _administer(target, "ANALYZE", on=draft)  # a dump holds no statistics for the planner
        yield target
    finally:
        _administer(database_url, _DROP_DATABASE, draft)


def holds_catalogue(database_url: str) -> bool:
    with psycopg.connect(database_url) as connection:
        return connection.execute("SELECT to_regclass('consumed_offset')").fetchone() != (None,)


def swap_in(database_url: str, staged_url: str) -> None:
    name, draft = (str(conninfo_to_dict(url)["dbname"]) for url in (database_url, staged_url))
    _administer(database_url, _DROP_DATABASE, name)
    _administer(database_url, "ALTER DATABASE {} RENAME TO {}", draft, name)


def _administer(database_url: str, statement: str, *names: str, on: str = "postgres") -> None:
    try:
        with psycopg.connect(database_url, dbname=on, autocommit=True) as connection:
            connection.execute(SQL(statement).format(*map(Identifier, names)))
    except psycopg.Error as error:
        raise Fatal(f"PostgreSQL: {error}") from None


def _run(tool: Path, database_url: str, *arguments: str) -> None:
    # The password goes in the environment, because any user can read a command line.
    address = {name: str(value) for name, value in conninfo_to_dict(database_url).items()}
    password = {"PGPASSWORD": address.pop("password")} if "password" in address else {}
    command = [str(tool), "--no-password", f"--dbname={make_conninfo(**address)}", *arguments]
    result = subprocess.run(
        command, env=os.environ | password, capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        raise Fatal(result.stderr.strip() or f"{tool.name} exited with code {result.returncode}")
