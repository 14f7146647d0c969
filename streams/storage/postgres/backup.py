"""Backup and restore of one database, with PostgreSQL's own tools."""

import os
import secrets
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.sql import SQL, Identifier

from streams.errors import BadRequest, Fatal

# Gives the path of one of PostgreSQL's programs.
Programs = Callable[[str], str]
CREATE_DATABASE = "CREATE DATABASE {}"


def dump(programs: Programs, database_url: str, file: Path) -> None:
    """Write one consistent snapshot, while writers run. The file appears only once it is whole."""
    try:
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=f".{file.name}.partial-") as folder:
            draft = Path(folder, "dump")
            draft.touch(mode=0o600)
            _run(programs("pg_dump"), database_url, "--format=custom", "--compress=zstd", f"--file={draft}")
            draft.replace(file)
    except OSError as error:
        raise BadRequest(f"cannot write {file}: {error.strerror}") from None


@contextmanager
def staged(programs: Programs, database_url: str, file: Path) -> Iterator[str]:
    """Load a dump into a new database and yield its address, so that a damaged file harms nothing."""
    if not file.is_file():
        raise BadRequest(f"cannot read {file}: there is no such file")
    draft = f"restoring_{secrets.token_hex(6)}"
    _administer(database_url, CREATE_DATABASE + " TEMPLATE template0", draft)
    try:
        target = make_conninfo(database_url, dbname=draft)
        _run(
            programs("pg_restore"), target, "--no-owner", "--no-acl", "--exit-on-error", str(file.absolute())
        )
        _administer(target, "ANALYZE", on=draft)  # a dump holds no statistics for the planner
        _require_ours(target, file)
        yield target
    finally:
        _administer(database_url, "DROP DATABASE IF EXISTS {} WITH (FORCE)", draft)


def swap_in(database_url: str, staged_url: str) -> None:
    """Give the staged database the place of the one that the URL names."""
    name, draft = (str(conninfo_to_dict(url)["dbname"]) for url in (database_url, staged_url))
    _administer(database_url, "DROP DATABASE IF EXISTS {} WITH (FORCE)", name)
    _administer(database_url, "ALTER DATABASE {} RENAME TO {}", draft, name)


def _require_ours(database_url: str, file: Path) -> None:
    with psycopg.connect(database_url) as connection:
        if connection.execute("SELECT to_regclass('consumed_offset')").fetchone() == (None,):
            raise BadRequest(f"{file} is a dump of some other database: it holds no catalogue")


def _administer(database_url: str, statement: str, *names: str, on: str = "postgres") -> None:
    try:
        with psycopg.connect(database_url, dbname=on, autocommit=True) as connection:
            connection.execute(SQL(statement).format(*map(Identifier, names)))
    except psycopg.Error as error:
        raise Fatal(f"PostgreSQL: {error}") from None


def _run(tool: str, database_url: str, *arguments: str) -> None:
    # The password goes in the environment, because any user can read a command line.
    address = {name: str(value) for name, value in conninfo_to_dict(database_url).items()}
    password = {"PGPASSWORD": address.pop("password")} if "password" in address else {}
    command = [tool, "--no-password", f"--dbname={make_conninfo(**address)}", *arguments]
    result = subprocess.run(
        command, env=os.environ | password, capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        raise Fatal(result.stderr.strip() or f"{Path(tool).name} exited with code {result.returncode}")
