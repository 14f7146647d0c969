"""What is particular to MySQL's backups, which are SQL."""

import gzip
import os
import re
import subprocess
import threading

import pytest
from pydantic import SecretStr

from streams.errors import BadRequest, Fatal
from streams.service.journal.position import keep_once
from streams.storage.mysql.address import Address
from tests.support.backup import dump, programs_for, restore
from tests.support.databases import drop_database, outside_client, table_names, url_of, with_database
from tests.support.operations import restarted
from tests.support.services import REPOSITORY

pytestmark = pytest.mark.mysql

END = b"-- Dump completed"
EVERY_BYTE = bytes(range(256))
AWKWARD_TEXT = 'it\'s \\ "so" \0 \x1a ;\n\\! true\nDELIMITER $$\r\n-- Dump completed\n😀 é e\u0301 \ufeff  '


@pytest.fixture
def url(backend):
    return url_of(backend)


@pytest.fixture(scope="module")
def sql(backend, tmp_path_factory):
    """The text of a whole backup."""
    file = tmp_path_factory.mktemp("backup") / "file"
    dump(url_of(backend), file)
    return gzip.decompress(file.read_bytes())


def rows(url, query):
    with outside_client(url) as client:
        client.execute(query)
        return client.fetchall()


def checksums(backend):
    tables = [f"`{it}`" for it in table_names(backend) if it != "journal_state"]
    return rows(url_of(backend), f"checksum table {', '.join(tables)}")


def test_values_with_any_bytes_and_the_tables_definitions_survive(new_backend, tmp_path):
    backend, file = new_backend(), tmp_path / "backup"
    url, large = url_of(backend), EVERY_BYTE * 20_000
    with outside_client(url) as client:
        for key, packed in (("small", EVERY_BYTE[::-1]), ("empty", b""), ("large", large)):
            client.execute("insert into large_value (digest, packed) values (%s, %s)", [key, packed])
        client.execute("insert into refused_document values (%s, 1, %s)", [EVERY_BYTE, AWKWARD_TEXT])

    def everything():
        definitions = [rows(url, f"show create table `{it}`") for it in table_names(backend)]
        spelt_alike = repr(definitions).replace(" CHARACTER SET utf8mb4 COLLATE", " COLLATE")
        return spelt_alike, rows(url, "table large_value"), rows(url, "table refused_document")

    before = everything()
    dump(url, file)
    rows(url, "delete from large_value")
    rows(url, "create table made_later (id int primary key)")
    restore(url, file)

    assert everything() == before
    assert rows(url, "table refused_document") == ((EVERY_BYTE, 1, AWKWARD_TEXT),)


def test_a_backup_is_one_snapshot_while_a_writer_runs(new_backend, tmp_path):
    url, file, has_written, stop = url_of(new_backend()), tmp_path / "b", threading.Event(), threading.Event()

    def write_to_two_tables():
        with outside_client(url) as client:
            while not stop.is_set():
                client.execute("begin")
                client.execute("insert into alation_job (report, finished_at) values ('', now())")
                client.execute("insert into upgrade (name) values (last_insert_id() + 0)")
                client.execute("commit")
                has_written.set()

    rows(url, "delete from upgrade")
    writer = threading.Thread(target=write_to_two_tables)
    writer.start()
    try:
        assert has_written.wait(60)
        dump(url, file)
    finally:
        stop.set()
        writer.join()
    restore(url, file)

    [(first, last)] = rows(url, "select (select count(*) from alation_job), (select count(*) from upgrade)")
    assert first == last > 0


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("\\! touch {folder}/made", "error in your SQL syntax"),
        ("system touch {folder}/made", "error in your SQL syntax"),
        ("use {live}", "Access denied"),
        ("delete from {live}.entity", "DELETE command denied"),
        ("drop database {live}", "Access denied"),
        ("create table copied select * from {live}.api_token", "SELECT command denied"),
        ("do 1; drop table entity", "error in your SQL syntax"),
        ("create trigger later before insert on entity for each row do 1", "denied|SUPER"),
        ("create event later on schedule every 1 day do do 1", "Access denied"),
        ("load data local infile '{folder}/backup' into table large_value", "local data is disabled"),
    ],
)
def test_a_dump_can_do_nothing_but_fill_its_own_database(backend, url, sql, tmp_path, statement, reason):
    file, before = tmp_path / "backup", checksums(backend)
    added = statement.format(folder=tmp_path, live=Address.parse(url).database)
    file.write_bytes(sql.replace(END, f"{added};\n".encode() + END))

    with pytest.raises(Fatal, match=rf"cannot be loaded, at line \d+: .*({reason})"):
        restore(url, file)

    assert list(tmp_path.iterdir()) == [file]
    assert checksums(backend) == before


def with_wrong_checksum(sql):
    """One letter of a value differs, so every statement still runs."""
    stored = gzip.compress(sql, compresslevel=0)
    assert b"'RELAY'" in stored
    return stored.replace(b"'RELAY'", b"'DELAY'")


@pytest.mark.parametrize(
    ("harm", "reason"),
    [
        (with_wrong_checksum, "is damaged: CRC check failed"),
        (lambda sql: gzip.compress(sql[: sql.rindex(b"UNLOCK TABLES")]), "is cut short"),
        (lambda sql: sql[: sql.rindex(b"UNLOCK TABLES")], "is cut short"),
        (lambda sql: b"", "is not a backup"),
        (lambda sql: gzip.compress(b'[{"entityUrn": "urn:li:tag:a"}]'), "is not a backup"),
    ],
)
def test_a_file_that_is_not_whole_changes_nothing(backend, url, sql, tmp_path, harm, reason):
    file, before = tmp_path / "backup", checksums(backend)
    file.write_bytes(harm(sql))
    with pytest.raises(Fatal, match=reason):
        restore(url, file)
    assert checksums(backend) == before


def test_a_restore_does_not_wait_for_a_transaction_that_was_left_open(new_backend, sql, tmp_path):
    url, file = url_of(new_backend()), tmp_path / "backup"
    file.write_bytes(sql)
    with outside_client(url) as forgotten:
        forgotten.execute("begin")
        forgotten.execute("insert into large_value (digest, packed) values ('open', '')")
        restore(url, file)
    assert rows(url, "table large_value") == ()


def test_a_backup_of_postgresql_is_refused_by_name(url, tmp_path):
    (tmp_path / "backup").write_bytes(b"PGDMP\x01\x10\x00")
    with pytest.raises(BadRequest, match="is a backup of PostgreSQL, and this stack runs MySQL"):
        restore(url, tmp_path / "backup")


def test_no_command_line_has_the_password(url, tmp_path, monkeypatch):
    at, commands, popen = Address.parse(url), [], subprocess.Popen
    user, password = f"{at.database}u", "pass-only-in-the-environment"
    rows(url, f"create user {user} identified by '{password}'")
    try:
        rows(url, f"grant select on {at.database}.* to {user}")
        monkeypatch.setattr(subprocess, "Popen", lambda it, **more: commands.append(it) or popen(it, **more))
        dump(f"mysql://{user}:{password}@{at.host}:{at.port}/{at.database}", tmp_path / "backup")
    finally:
        rows(url, f"drop user {user}")
    assert "mysqldump" in repr(commands)
    assert password not in repr(commands)


def test_the_manuals_commands_give_a_copy_that_waits_to_be_rolled_forward(backend, url, tmp_path):
    at, page = Address.parse(url), (REPOSITORY / "docs" / "recovery.md").read_text()
    script = "".join(it for it in re.findall(r"(?s)```sh\n(.*?)```", page) if "catalogue.sql.gz" in it)
    login = f"[client]\nhost={at.host}\nport={at.port}\nuser={at.user}\npassword={at.password}\n"
    (tmp_path / ".my.cnf").write_text(f"{login}get-server-public-key\n")
    env = {"HOME": str(tmp_path), "PATH": f"{programs_for(url)}:{os.defpath}"}
    keep_once(backend)
    try:
        subprocess.run(
            ["bash", "-ec", script.replace("streams", at.database)], cwd=tmp_path, env=env, check=True
        )
        with restarted(
            backend, database_url=SecretStr(with_database(url, f"{at.database}_restored"))
        ) as copy:
            assert [it[1] for it in checksums(copy)] == [it[1] for it in checksums(backend)]
            states = [it.storage.run(lambda work: work.journal.state()) for it in (backend, copy)]
            assert [it.is_current for it in states] == [True, False]
    finally:
        drop_database(url, f"{at.database}_restored")


def test_a_restore_within_a_second_of_the_tables_creation_is_noticed(new_backend, tmp_path):
    backend, file = new_backend(), tmp_path / "backup"
    url = url_of(backend)
    keep_once(backend)
    dump(url, file)
    created = """
        select unix_timestamp(create_time) from information_schema.tables
        where table_schema = database() and table_name = 'journal_state'
    """
    [(then,)] = rows(url, created)
    first, rest = gzip.decompress(file.read_bytes()).split(b"\n", 1)
    file.write_bytes(b"%b\nset timestamp = %d;\n%b" % (first, then, rest))

    restore(url, file)

    assert rows(url, created) == ((then,),)
    with restarted(backend) as restored:
        assert not restored.storage.run(lambda work: work.journal.state()).is_current
