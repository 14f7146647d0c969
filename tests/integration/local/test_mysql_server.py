import pytest

from streams.errors import Fatal
from streams.local.servers import account
from streams.local.servers.mysql import Mysql
from tests.support.databases import outside_client
from tests.support.services import database_server, server_folder

pytestmark = pytest.mark.mysql


@pytest.fixture(scope="module")
def server():
    """One whose first start was cut short after its files had been made."""
    with server_folder() as folder, pytest.MonkeyPatch.context() as patch:
        server, run_tool = database_server("mysql", folder / "mysql"), Mysql._run_tool

        def cut_short(self, command):
            run_tool(self, command)
            account.write_file(self.folder / "draft" / "ibdata1", "half")
            raise KeyboardInterrupt

        patch.setattr(Mysql, "_run_tool", cut_short)
        with pytest.raises(KeyboardInterrupt):
            server.start()
        patch.undo()
        try:
            server.start()
            yield server
        finally:
            server.kill()


def rows(server, query):
    with outside_client(server.url) as client:
        client.execute(query)
        return client.fetchall()


def test_an_interrupted_first_start_begins_again(server):
    assert {it.name for it in server.folder.iterdir()} == {"data", "password"}
    assert rows(server, "select database()") == (("streams",),)


def test_the_one_account_that_can_log_in_has_a_password_that_no_other_user_can_read(server):
    unlocked = "select user, authentication_string <> '' from mysql.user where account_locked = 'N'"
    assert rows(server, unlocked) == (("streams", 1),)
    password = server.folder / "password"
    assert password.stat().st_mode & 0o777 == 0o600
    assert password.read_text() not in server.log.read_text()


def test_a_commit_is_flushed_to_disk(server):
    settings = "select @@innodb_flush_log_at_trx_commit, @@innodb_doublewrite, @@innodb_flush_method"
    [(at_commit, doublewrite, method)] = rows(server, settings)
    assert (at_commit, doublewrite, method in ("O_DIRECT", "fsync")) == (1, "ON", True)


def test_a_server_that_cannot_start_is_named_with_the_cause():
    with server_folder() as folder:
        for name in ("mysql", "mysql/data"):  # not a database
            account.make_folder(folder / name)
        with pytest.raises(Fatal, match=r"(?s)MySQL did not start.*cannot find the path.*mysql.log"):
            database_server("mysql", folder / "mysql").start()
