"""Stored formats only move forward."""

import pytest

from streams.storage.postgres.migrate import FOLDERS
from tests.support.stack import Stack


@pytest.fixture
def later_release(tmp_path, monkeypatch):
    """Gives this process one more migration, as a later release would have."""

    def with_migration(sql):
        (folder := tmp_path / "later").mkdir()
        (folder / "001_colour.sql").write_text(sql)
        monkeypatch.setattr("streams.storage.postgres.migrate.FOLDERS", [*FOLDERS, folder])

    return with_migration


def count(backend, query):
    return backend.storage.database.run(lambda tx: tx.execute(f"select count(*) from {query}").fetchone()[0])


def test_a_new_migration_runs_once_and_the_older_program_is_then_refused(
    new_backend, later_release, tmp_path
):
    backend = new_backend()
    later_release("alter table entity add colour text default 'red'")
    entities = count(backend, "entity")

    assert backend.storage.migrate() == ["later/001_colour.sql"]
    assert backend.storage.migrate() == []
    assert count(backend, "entity where colour = 'red'") == entities > 0

    for command in (["status"], ["worker", "writer"]):
        refused = Stack(backend, tmp_path).cli(*command, check=False)
        assert refused.returncode != 0
        assert "the database is newer than this program" in refused.stderr
        assert "001_colour.sql" in refused.stderr
        assert "Traceback" not in refused.stderr


def test_a_migration_that_fails_leaves_nothing_behind(new_backend, later_release):
    backend = new_backend(create=False)
    later_release("select 1 / 0")

    with pytest.raises(Exception, match="division by zero"):
        backend.storage.migrate()

    assert count(backend, "pg_tables where schemaname = 'public'") == 0
