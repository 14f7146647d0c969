"""The releases, and how to run one. Add each release's commit to RELEASES."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.databases import table_names

RELEASES = ["7b24121e497dc07fe65d3c44c846550469f7986c"]
REPOSITORY = Path(__file__).parents[2]
# The header of a migration that today's code can run after.
COMPATIBLE = "-- compatible with: store/130_processes.sql\n"
COMPATIBLE_ON = {"postgres": COMPATIBLE, "mysql": "-- compatible with: search/001_search.sql\n"}


def install_release(commit, folder):
    """Installs the release beside today's dependencies. Returns the variables that make Python run it."""
    source, installed = folder / "release.tar", folder / "release"
    if subprocess.run(
        ["git", "archive", "--prefix=release/", "-o", source, commit], cwd=REPOSITORY
    ).returncode:
        pytest.skip(f"this checkout's history does not have the release {commit}")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", installed, source], check=True)
    return _variables_to_run(installed)


def next_release(folder, database, migrations, additions):
    """Copies today's package, with more migrations, and with code added to the end of some modules."""
    for name in ("streams", "schemas"):
        shutil.copytree(REPOSITORY / name, folder / name)
    for name, sql in migrations.items():
        (folder / "streams/storage" / database / "migrations" / name).write_text(
            COMPATIBLE_ON[database] + sql
        )
    for name, code in additions.items():
        with (folder / "streams" / name).open("a") as module:
            module.write(code)
    return _variables_to_run(folder)


def widen_tables(backend):
    """Adds columns to every table: of their own names, and in numbers that differ, so that no two match."""
    tables = table_names(backend)
    with backend.storage.database.transaction() as tx:
        for count, table in enumerate(tables, start=1):
            added = ", ".join(f"add later_{table}_{number} text" for number in range(count))
            tx.execute(f"alter table {table} {added}")


def _variables_to_run(installed):
    variables = {"PYTHONPATH": str(installed), "PYTHONSAFEPATH": "1"}
    where = [sys.executable, "-c", "import streams; print(streams.__file__)"]
    assert subprocess.check_output(where, env=variables, text=True).startswith(str(installed))
    return variables
