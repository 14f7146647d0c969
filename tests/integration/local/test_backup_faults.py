import gzip
import json
import signal
import subprocess
import sys

import pytest

from streams.cli.commands import backup as commands
from streams.errors import BadRequest, Fatal
from tests.support.backup import dump, restore
from tests.support.databases import outside_client, url_of, with_database
from tests.support.services import REPOSITORY

NAMES_ON_THE_SERVER = {
    "postgres": "select datname from pg_database",
    "mysql": "select user from mysql.user union all select schema_name from information_schema.schemata",
}
KILLED_RESTORE = """
import os, pathlib, signal, sys
from tests.support.backup import staged
with staged(sys.stdin.read(), pathlib.Path(sys.argv[1])):
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def url(backend):
    return url_of(backend)


def entity_count(url):
    with outside_client(url) as client:
        client.execute("SELECT count(*) FROM entity")
        return client.fetchone()[0]


def test_a_backup_is_for_its_owner_alone(url, tmp_path):
    dump(url, tmp_path / "backup")
    assert [it.stat().st_mode & 0o777 for it in tmp_path.iterdir()] == [0o600]


def test_a_failed_backup_leaves_the_earlier_one_and_nothing_else(url, tmp_path):
    file = tmp_path / "backup"
    file.write_text("earlier")
    with pytest.raises(Fatal, match=r'"absent" does not exist|Unknown database .absent'):
        dump(with_database(url, "absent"), file)
    assert list(tmp_path.iterdir()) == [file]
    assert file.read_text() == "earlier"


def test_a_backup_into_a_missing_folder_says_so(url, tmp_path):
    with pytest.raises(BadRequest, match=r"cannot write .*: No such file or directory"):
        dump(url, tmp_path / "absent" / "backup")


def test_a_damaged_or_foreign_dump_leaves_the_database_alone(url, new_backend, tmp_path):
    before, file = entity_count(url), tmp_path / "backup"

    dump(url, file)
    file.write_bytes(file.read_bytes()[:-200])
    with pytest.raises(Fatal, match=r"pg_restore: error|backup is damaged"):
        restore(url, file)

    dump(url_of(new_backend(create=False)), file)
    with pytest.raises(BadRequest, match="holds no catalogue"):
        restore(url, file)

    assert entity_count(url) == before > 0


def test_a_restore_leaves_nothing_behind_and_removes_what_a_killed_one_left(
    new_backend, database_kind, tmp_path
):
    backend, file, cut = new_backend(), tmp_path / "backup", tmp_path / "cut"
    url, own = url_of(backend), backend.settings.search_index

    def left():
        with outside_client(url) as client:
            client.execute(NAMES_ON_THE_SERVER[database_kind])
            return [name for (name,) in client if own in name and name != own]

    dump(url, file)
    is_mysql, whole = database_kind == "mysql", file.read_bytes()
    cut.write_bytes(gzip.decompress(whole)[:-100] if is_mysql else whole[:-200])
    with pytest.raises(Fatal, match="cut short" if is_mysql else "pg_restore: error"):
        restore(url, cut)
    assert left() == []

    killed = subprocess.run([sys.executable, "-c", KILLED_RESTORE, file], input=url.encode(), cwd=REPOSITORY)
    assert killed.returncode == -signal.SIGKILL
    assert left()
    restore(url, file)
    assert left() == []


@pytest.mark.postgres
@pytest.mark.parametrize("pack", [gzip.compress, bytes])
def test_a_backup_of_mysql_is_refused_by_name(url, tmp_path, pack):
    (tmp_path / "backup").write_bytes(pack(b"-- MySQL dump 10.13  Distrib 8.4.2, for Linux (x86_64)\n"))
    with pytest.raises(BadRequest, match="is a backup of MySQL, and this stack runs PostgreSQL"):
        restore(url, tmp_path / "backup")


def test_a_dump_from_a_later_release_is_refused_before_anything_stops(
    new_backend, tmp_path, monkeypatch, capsys
):
    backend, file = new_backend(), tmp_path / "backup"
    url = url_of(backend)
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
            lambda tx: tx.execute("SELECT 1 FROM migration WHERE name LIKE '%999%'").fetchall()
        )
        == []
    )
