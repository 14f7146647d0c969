import dataclasses
import json
import signal
import socket
import sys

import pytest

from streams.cli import local_stack
from streams.errors import Fatal
from streams.local.databases import Database
from streams.local.processes.process import Child
from tests.support.local_stack import temporary_home
from tests.support.services import server_folder
from tests.support.stack import eventually


@pytest.fixture
def home():
    with server_folder() as folder, temporary_home(folder) as home:
        yield home


def test_a_taken_port_is_named_with_the_option_that_moves_it(home):
    with socket.create_server(("127.0.0.1", home.kafka_port)):
        message = home.error("up", *home.ports)
    assert f"127.0.0.1:{home.kafka_port}: address already in use" in message
    assert "--kafka-port" in message
    assert home.processes() == []


def test_a_server_that_will_not_start_is_named_and_the_others_are_stopped(home):
    (home.folder / "data" / "postgres" / "data").mkdir(parents=True)  # not a database
    for folder in home.folder.rglob("*"):
        folder.chmod(0o755)
    message = home.error("up", "--detach", *home.ports)
    assert message.startswith("PostgreSQL did not start")
    assert "postgresql.conf" in message
    assert str(home.folder / "logs" / "postgres.log") in message
    assert home.processes() == []


def test_up_refuses_settings_that_point_at_outside_services(home):
    home.env["STREAMS_SEARCH_URL"] = f"http://127.0.0.1:{home.port}"
    assert home.error("up", *home.ports).startswith("STREAMS_SEARCH_URL names a service outside")


def test_backup_needs_a_running_stack(home):
    assert home.error("backup", home.folder / "dump").startswith("no stack is running")


def test_down_ends_what_a_dead_keeper_left_but_spares_a_stranger_with_a_recorded_pid(home):
    orphan, stranger = children = [Child(name, ["sleep", "600"]) for name in ("orphan", "stranger")]
    for child in children:
        child.launch()
    before_reboot = {"pid": stranger.identity.pid, "started": 1.0, "since_boot": -1.0}
    state = {
        "plan": {"port": home.port, "kafka_port": home.kafka_port, "workers": ["writer"]},
        "keeper": before_reboot,
        "workers": {"writer": dataclasses.asdict(orphan.identity)},
        "servers": {"Kafka": before_reboot},
    }
    (home.folder / "state.json").write_text(json.dumps(state))
    try:
        assert home.run("down").stdout.startswith("Stopped")
        assert (orphan.running, stranger.running) == (False, True)
        assert home.run("down").stdout.startswith("No stack is running")
    finally:
        for child in children:
            child.kill()


def test_ctrl_c_during_the_start_leaves_nothing_running(home):
    with home.spawn("up", "--detach", *home.ports) as up:
        eventually(lambda: (home.folder / "state.json").exists() and home.state()["servers"])
        up.send_signal(signal.SIGINT)
    assert up.returncode == 130
    assert not list(home.folder.glob("data/*/*.jsa")), "an archive of half a start would be kept for good"
    assert home.processes() == []


@pytest.mark.parametrize(
    ("made_with", "asked", "names"),
    [("postgres", "mysql", "PostgreSQL, and cannot change to MySQL"), ("mysql", "postgres", "MySQL, and")],
)
def test_a_home_keeps_its_database_and_says_how_to_move(home, made_with, asked, names):
    (home.folder / "data" / made_with).mkdir(parents=True)
    message = " ".join(home.error("up", "--detach", "--database", asked, *home.ports).split())
    assert f"was made with {names}" in message
    assert f"`streams up --database {asked}` and `streams ingest FILE`" in message
    assert [it.name for it in (home.folder / "data").iterdir()] == [made_with]


@pytest.mark.parametrize("asked", [Database.MYSQL, None])
def test_mysql_without_its_extra_is_refused_before_anything_starts(home, monkeypatch, asked):
    if asked is None:
        (home.folder / "data" / "mysql").mkdir(parents=True)
    monkeypatch.setenv("STREAMS_HOME", str(home.folder))
    monkeypatch.setitem(sys.modules, "pymysql", None)
    options = local_stack.Options(home.port, home.kafka_port, None, database=asked)
    with pytest.raises(Fatal, match=r"a stack on MySQL needs the extra `mysql`"):
        local_stack.up(options, detach=True, with_demo=False, as_json=False)
    assert not (home.folder / "state.json").exists()


@pytest.mark.parametrize(
    ("folders", "started"),
    [((), "postgres"), (("postgres",), "postgres"), (("mysql",), "mysql"), (("mysql", "postgres"), "mysql")],
)
def test_a_plain_up_starts_the_homes_own_database(home, monkeypatch, folders, started):
    for name in folders:
        (home.folder / "data" / name).mkdir(parents=True)
    monkeypatch.setenv("STREAMS_HOME", str(home.folder))
    monkeypatch.setattr(local_stack.stack, "start", lambda plan, *_, **__: sys.exit(plan.database))
    with pytest.raises(SystemExit, match=started):
        local_stack.up(local_stack.Options(None, None, None), detach=True, with_demo=False, as_json=False)
