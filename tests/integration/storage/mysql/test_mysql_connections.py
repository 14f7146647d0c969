import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import quote

import pytest

from streams import cancellation
from streams.config import Settings
from streams.errors import Fatal, Unavailable
from streams.local.servers import account
from streams.service.admin.doctor.findings import Verdict
from streams.service.admin.doctor.servers import check_database
from streams.service.admin.setup import set_up
from streams.service.backend import Backend
from streams.storage.mysql.address import Address
from streams.storage.opening import open_storage
from streams.storage.ports.unit_of_work import Contended
from tests.support.database_relay import DatabaseRelay
from tests.support.databases import outside_client, url_of, with_database
from tests.support.services import database_server, server_folder
from tests.support.stack import eventually
from tests.support.tls import self_signed

pytestmark = pytest.mark.mysql

URN = "urn:li:tag:held"
# Those that docs/mysql.md grants.
PRIVILEGES = "select, insert, update, delete, create, alter, drop, index"


def settings_at(url, **more):
    return Settings(database_url=url, database_connections=2, group_timeout_seconds=1, **more)


def storage_at(url, **more):
    return closing(open_storage(settings_at(url, **more)))


def clock(storage):
    return storage.run(lambda work: work.clock())


def lock(work):
    return work.entities.lock([URN])


@pytest.fixture
def own_url(new_backend):
    return url_of(new_backend(create=False))


@pytest.fixture
def url_for(own_url):
    """Makes a user with some privileges on an empty database, and none on the server."""
    at, user, password = Address.parse(own_url), f"u{secrets.token_hex(5)}", "p@ss/wörd?#%'"

    def with_privileges(privileges):
        with outside_client(own_url) as server:
            server.execute(f"create user if not exists {user} identified by %s", [password])
            server.execute(f"revoke all, grant option from {user}")
            server.execute(f"grant {privileges} on {at.database}.* to {user}")
        return f"mysql://{user}:{quote(password, safe='')}@{at.host}:{at.port}/{at.database}"

    yield with_privileges
    with outside_client(own_url) as server:
        server.execute(f"drop user if exists {user}")


@pytest.fixture(scope="module")
def own_server():
    """It has TLS, and a test may change its settings."""
    with server_folder() as folder:
        identity, files = self_signed(), (folder / "certificate.pem", folder / "key.pem")
        for file, text in zip(files, identity, strict=True):
            account.write_file(file, text)
        tls = {"tls_version": "TLSv1.2,TLSv1.3", "ssl_cert": str(files[0]), "ssl_key": str(files[1])}
        server = database_server("mysql", folder / "mysql", short_lived=True, settings=tls)
        server.start()
        try:
            yield server
        finally:
            server.kill()


@pytest.fixture
def set_global(own_server):
    with outside_client(own_server.url) as client, ExitStack() as changes:

        def change(name, value):
            client.execute(f"select @@global.{name}")
            changes.callback(client.execute, f"set global {name} = %s", client.fetchone())
            client.execute(f"set global {name} = %s", [value])

        yield change


def test_a_failure_to_connect_is_an_outage_with_its_cause_and_no_password(own_url, dead_port):
    at = Address.parse(own_url)
    for url, cause in [
        (own_url.replace(f":{at.password}@", ":wrong-secret@"), "Access denied"),
        (with_database(own_url, "absent"), "Unknown database 'absent'"),
        (own_url.replace(f":{at.port}/", f":{dead_port}/"), "refused"),
    ]:
        with storage_at(url) as storage, pytest.raises(Unavailable, match=cause) as outage:
            clock(storage)
        assert "wrong-secret" not in str(outage.value)


def test_the_privileges_of_the_manual_are_enough_and_a_missing_one_is_named(url_for):
    with storage_at(url_for("select")) as storage, pytest.raises(Fatal, match="may not create tables"):
        storage.check()
    with storage_at(url_for(PRIVILEGES)) as storage:
        assert "`streams migrate` will make the tables" in storage.check()
        assert storage.migrate()
        with storage.unit_of_work(discard=True) as work:
            lock(work)
            assert work.journal.state().store_id and work.retention.sizes()
    with storage_at(url_for("select")) as storage:
        with pytest.raises(Fatal, match="may not write to the tables"):
            storage.check()
        with pytest.raises(Unavailable, match="command denied"):
            storage.run(lock)


def test_a_user_with_no_global_privilege_ends_only_a_silent_session_of_ours_that_holds_locks(url_for, caplog):
    url = url_for(PRIVILEGES)
    with storage_at(url) as waiting, storage_at(url) as silent, outside_client(url) as other:
        waiting.migrate()
        other.execute("begin")
        other.execute("insert into entity (urn) values ('urn:li:tag:zzz')")
        with silent.unit_of_work() as reading:
            reading.clock()
            with pytest.raises(Unavailable), silent.unit_of_work() as frozen:
                lock(frozen)
                waiting.run(lock)
            assert reading.clock()
        other.execute("commit")
    assert sum("ended the MySQL session" in it.message for it in caplog.records) == 1


def test_a_session_that_has_just_run_a_long_statement_is_not_taken_for_frozen(own_url):
    with storage_at(own_url) as storage, storage_at(own_url) as other:
        storage.migrate()
        clock(other)
        with storage.unit_of_work() as work:
            lock(work)
            work.scalar("select sleep(3)")
            other.end_frozen_sessions()
        assert storage.run(lambda work: work.scalar("select count(*) from entity")) == 1


def test_a_lock_of_another_program_is_contention_and_its_session_is_left_alone(own_url):
    with storage_at(own_url) as storage, outside_client(own_url) as other:
        storage.migrate()
        other.execute("begin")
        other.execute("insert into entity (urn) values (%s)", [URN])
        with pytest.raises(Contended, match="Lock wait timeout"):
            storage.run(lock)
        other.execute("commit")


def test_cancelled_work_stops_waiting_and_frees_its_locks(own_url):
    stop = cancellation.Cancellation()

    def wait_for_both(storage):
        cancellation.current.set(stop)
        with pytest.raises(cancellation.Cancelled):
            storage.run(lambda work: work.entities.lock(["urn:li:tag:first", URN]))

    settings = Settings(database_url=own_url, group_timeout_seconds=300)
    with closing(open_storage(settings)) as storage, ThreadPoolExecutor(1) as thread:
        storage.migrate()
        with storage.unit_of_work() as holder:
            lock(holder)
            waiting = thread.submit(wait_for_both, storage)
            eventually(lambda: stop.waiting_for == "MySQL" and not stop.is_idle)
            stop.cancel()
            waiting.result()
            with storage_at(own_url) as impatient:
                impatient.run(lambda work: work.entities.lock(["urn:li:tag:first"]))


def test_after_the_server_ends_its_idle_sessions_no_transaction_fails(own_url):
    with storage_at(own_url) as storage, outside_client(own_url) as other:
        with storage.unit_of_work() as first, storage.unit_of_work() as second:
            sessions = [it.scalar("select connection_id()") for it in (first, second)]
        for session in sessions:
            other.execute(f"kill {session}")
        query = "select id from information_schema.processlist where id in %s"
        eventually(lambda: not other.execute(query, [sessions]))
        assert all(clock(storage) for _ in range(3))


@pytest.mark.parametrize("partitioned", [False, True])
def test_a_connection_that_goes_silent_is_an_outage(own_url, partitioned):
    with DatabaseRelay(own_url) as relay, storage_at(relay.url) as storage:
        with pytest.raises(Unavailable, match="no answer"), storage.unit_of_work() as work:
            relay.partitioned = partitioned
            relay.silence()
            try:
                work.clock()
            finally:
                relay.partitioned = False
        assert clock(storage)


def test_a_small_packet_limit_is_named_by_the_doctor_and_at_start_until_it_is_raised(own_server, set_global):
    set_global("max_allowed_packet", 4 * 2**20)
    named = "max_allowed_packet is 4 MiB, and the largest records need 64 MiB"
    with closing(Backend(settings_at(own_server.url))) as backend:
        finding = check_database(backend)
        assert (finding.check, finding.verdict, named in finding.detail) == ("MySQL", Verdict.FAILED, True)
        with pytest.raises(Unavailable, match=named) as outage:
            set_up(backend)

        with outside_client(own_server.url) as client:
            client.execute(str(outage.value).split("`")[1].replace("PERSIST", "GLOBAL"))
        assert check_database(backend).verdict is Verdict.OK


def test_a_statement_beyond_the_packet_limit_names_the_setting_and_changes_nothing(own_server, set_global):
    set_global("max_allowed_packet", 4 * 2**20)
    with storage_at(own_server.url, max_message_bytes=2**20, max_aspect_bytes=2**20) as storage:
        storage.migrate()
        with pytest.raises(Unavailable, match="raise max_allowed_packet"):
            storage.run(lambda work: work.large_values.put({"a": b"small", "b": bytes(5 * 2**20)}))
        assert storage.run(lambda work: work.large_values.get("a")) is None


def test_the_servers_defaults_do_not_change_what_is_stored_or_read(own_server, set_global):
    for name, value in {
        "sql_mode": "",
        "time_zone": "+09:00",
        "transaction_isolation": "SERIALIZABLE",
        "max_execution_time": 50,
        "wait_timeout": 1,
        "sql_safe_updates": 1,
        "sql_select_limit": 1,
        "autocommit": 0,
        "completion_type": "RELEASE",
        "default_storage_engine": "MyISAM",
        "sql_require_primary_key": 1,
        "auto_increment_increment": 7,
        "innodb_strict_mode": 0,
    }.items():
        set_global(name, value)
    with outside_client(own_server.url) as client:
        client.execute("create database odd character set latin1")
    urns = ["urn:li:tag:e\\'", "urn:li:tag:É", "urn:li:tag:é"]

    with storage_at(with_database(own_server.url, "odd")) as storage:
        storage.migrate()
        with storage.unit_of_work(discard=True) as work:
            work.entities.lock(["urn:li:tag:discarded"])
        with storage.unit_of_work() as work:
            assert sorted(work.entities.lock(urns)[0].entities) == urns
            time.sleep(2)
            assert work.scalar("select sleep(0.2)") == 0
            assert abs(work.clock() / 1e6 - time.time()) < 600
            reports = [work.alation.add_report({"number": it}) for it in range(2)]
            assert [work.alation.find_report(it) for it in reports] == [{"number": 0}, {"number": 1}]
            work.sessions.end_all()
        assert storage.run(lambda work: work.scalar("select count(*) from entity")) == 3


def test_a_read_only_server_is_named_and_is_an_outage_until_it_takes_writes(own_server, set_global):
    with storage_at(own_server.url) as storage:
        storage.migrate()
        set_global("read_only", 1)
        set_global("super_read_only", 1)
        with pytest.raises(Fatal, match="read-only"):
            storage.check()
        with pytest.raises(Unavailable, match="read-only"):
            storage.run(lock)
        assert storage.read(lambda work: work.entities.read([URN])) == {}
        set_global("read_only", 0)
        storage.run(lock)


def test_tls_is_used_and_verified_as_the_url_says(own_server, tmp_path):
    (other := tmp_path / "other.pem").write_text(self_signed().certificate)
    ours, by_name = own_server.settings["ssl_cert"], own_server.url.replace("127.0.0.1", "localhost")
    cipher = "select variable_value from performance_schema.session_status where variable_name = 'Ssl_cipher'"

    def is_encrypted(url):
        with storage_at(url) as storage:
            return bool(storage.run(lambda work: work.scalar(cipher)))

    assert not is_encrypted(f"{own_server.url}?ssl-mode=DISABLED")
    for options in ("", "ssl-mode=REQUIRED", f"ssl-ca={ours}"):
        assert is_encrypted(f"{own_server.url}?{options}")
    assert is_encrypted(f"{by_name}?ssl-mode=VERIFY_CA&ssl-ca={ours}")
    for url in (
        f"{by_name}?ssl-ca={ours}",
        f"{own_server.url}?ssl-ca={other}",
        f"{own_server.url}?ssl-mode=VERIFY_CA",
    ):
        with pytest.raises(Unavailable, match="certificate verify failed"):
            is_encrypted(url)


def test_a_url_that_requires_tls_does_not_fall_back(own_server):
    with outside_client(own_server.url) as client, ExitStack() as undo:
        undo.callback(client.execute, "alter instance reload tls")
        undo.callback(client.execute, "set global ssl_cert = %s", [own_server.settings["ssl_cert"]])
        client.execute("set global ssl_cert = 'none'")
        client.execute("alter instance reload tls no rollback on error")

        with storage_at(own_server.url) as storage:
            assert clock(storage)
        with (
            storage_at(f"{own_server.url}?ssl-mode=REQUIRED") as storage,
            pytest.raises(Unavailable, match="SSL"),
        ):
            clock(storage)


def test_a_long_statement_over_tls_is_not_taken_for_silence(own_server):
    with storage_at(f"{own_server.url}?ssl-mode=REQUIRED") as storage:
        text = "x" * 8 * 2**20
        assert storage.run(lambda work: work.tx.execute("select sleep(2), %s", [text])) == [(0, text)]
