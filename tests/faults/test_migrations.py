"""Stored formats only move forward."""

import pytest

from streams.db.migrations import migrate
from streams.service.setup import MIGRATED_PACKAGES
from tests.support.stack import Stack


@pytest.fixture
def later_release(tmp_path, monkeypatch, request):
    """The packages of a release that has one more migration."""
    name = f"later_{request.node.name}"
    folder = tmp_path / name / "migrations"
    folder.mkdir(parents=True)
    (folder.parent / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)

    def with_migration(sql):
        (folder / "001_colour.sql").write_text(sql)
        return (*MIGRATED_PACKAGES, name)

    return with_migration


def count(backend, query):
    return backend.db.run(lambda tx: tx.execute(f"select count(*) from {query}").fetchone()[0])


def test_a_new_migration_runs_once_and_the_older_program_is_then_refused(
    new_backend, later_release, tmp_path
):
    backend, packages = new_backend(), later_release("alter table entity add colour text default 'red'")
    entities = count(backend, "entity")

    assert migrate(backend.db, packages) == [f"{packages[-1]}/001_colour.sql"]
    assert migrate(backend.db, packages) == []
    assert count(backend, "entity where colour = 'red'") == entities > 0

    for command in (["status"], ["worker", "writer"]):
        refused = Stack(backend, tmp_path).cli(*command, check=False)
        assert refused.returncode != 0
        assert "the database is newer than this program" in refused.stderr
        assert "001_colour.sql" in refused.stderr
        assert "Traceback" not in refused.stderr


def test_a_migration_that_fails_leaves_nothing_behind(new_backend, later_release):
    backend, packages = new_backend(create=False), later_release("select 1 / 0")

    with pytest.raises(Exception, match="division by zero"):
        migrate(backend.db, packages)

    assert count(backend, "pg_tables where schemaname = 'public'") == 0
