import json

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from streams.cli.commands import backup as commands
from streams.errors import BadRequest, Fatal
from tests.support.backup import dump, restore


@pytest.fixture
def url(backend):
    return backend.settings.database_url.get_secret_value()


def entity_count(url):
    with psycopg.connect(url) as connection:
        return connection.execute("SELECT count(*) FROM entity").fetchone()[0]


def test_a_failed_backup_leaves_the_earlier_one_and_nothing_else(url, tmp_path):
    file = tmp_path / "backup"
    file.write_text("earlier")
    with pytest.raises(Fatal, match='"absent" does not exist'):
        dump(make_conninfo(url, dbname="absent"), file)
    assert list(tmp_path.iterdir()) == [file]
    assert file.read_text() == "earlier"


def test_a_backup_into_a_missing_folder_says_so(url, tmp_path):
    with pytest.raises(BadRequest, match=r"cannot write .*: No such file or directory"):
        dump(url, tmp_path / "absent" / "backup")


def test_a_damaged_or_foreign_dump_leaves_the_database_alone(url, tmp_path):
    before, file = entity_count(url), tmp_path / "backup"

    dump(url, file)
    file.write_bytes(file.read_bytes()[:-200])
    with pytest.raises(Fatal, match="pg_restore: error"):
        restore(url, file)

    dump(make_conninfo(url, dbname="postgres"), file)
    with pytest.raises(BadRequest, match="holds no catalogue"):
        restore(url, file)

    assert entity_count(url) == before > 0


def test_a_dump_from_a_later_release_is_refused_before_anything_stops(
    new_backend, tmp_path, monkeypatch, capsys
):
    backend, file = new_backend(), tmp_path / "backup"
    url = backend.settings.database_url.get_secret_value()
    monkeypatch.setenv("STREAMS_HOME", str(tmp_path))
    # With no state, an attempt to pause the workers would fail in another way.
    monkeypatch.setattr(commands, "_running_stack", lambda: (None, url))
    backend.storage.database.run(
        lambda tx: tx.execute("INSERT INTO migration (name) VALUES ('store/999_later.sql')")
    )
    commands.backup(file, as_json=True)
    assert json.loads(capsys.readouterr().out) == {"file": str(file), "bytes": file.stat().st_size}
    backend.storage.database.run(
        lambda tx: tx.execute("DELETE FROM migration WHERE name = 'store/999_later.sql'")
    )

    with pytest.raises(Fatal, match=r"newer than this program.*store/999_later\.sql"):
        commands.restore(file)
    assert (
        backend.storage.database.run(
            lambda tx: tx.execute("SELECT FROM migration WHERE name ~ '999'").fetchall()
        )
        == []
    )
