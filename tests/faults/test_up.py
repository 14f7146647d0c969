"""One stack's life, as a user meets it. It is a single test because each start takes many seconds."""

import json
import os
import signal
import socket
import stat
from contextlib import ExitStack, suppress

import psutil
import psycopg
import pytest

from streams.local import demo
from streams.local.daemon import FRONTEND_PORT
from streams.local.processes.ports import answers
from tests.support.local_stack import temporary_home
from tests.support.stack import eventually

pytestmark = pytest.mark.postgres

ORDERS = "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.public.orders,PROD)"
LATE_TAG = "urn:li:tag:latecomer"


def test_the_local_stack_from_first_start_to_restore(tmp_path):
    tmp_path.chmod(0o700)  # when root runs this, the servers' user cannot enter
    with temporary_home(tmp_path / "my home") as home:
        starts_with_the_demo(home)
        a_second_up_joins_the_first(home)
        home.run("backup", tmp_path / "backup")
        killed_processes_come_back(home, tmp_path)
        the_api_comes_back_although_the_second_port_is_taken(home)
        home.run("down")
        assert home.processes() == []
        [cut_short] = home.folder.glob("data/kafka/*.jsa")
        cut_short.chmod(0o644)
        os.truncate(cut_short, cut_short.stat().st_size // 2)

        with home.spawn("up", *home.ports) as up:
            try:
                starts_although_the_second_port_is_taken_meanwhile(home, up)
                assert servers_with_archived_classes(home) == {"OpenSearch"}
                assert LATE_TAG in urns(home.json("search", "latecomer")), "the data is kept"
                restores_and_catches_up(home, tmp_path)
            finally:
                up.send_signal(signal.SIGINT)
        assert up.returncode == 0
        assert home.processes() == []


def starts_with_the_demo(home):
    printed = home.run("up", "--detach", "--demo", "--writers", 2, *home.ports).stdout
    assert f"http://127.0.0.1:{home.port}/schema-registry/api/" in printed
    assert ORDERS in urns(home.json("search", "orders"))
    assert ORDERS in urns(home.json("lineage", demo.SHOWCASE, "--direction", "up", "--depth", 3))
    [cause] = home.json("diagnose", demo.DASHBOARD)["findings"]
    assert (cause["kind"], cause["entity"], len(cause["consequences"])) == ("COLUMN_RENAMED", ORDERS, 2)
    assert {"writer-1", "writer-2"} <= home.state()["workers"].keys()
    assert stat.S_IMODE((home.folder / "settings.json").stat().st_mode) == 0o600
    listening = {
        connection.laddr.ip.removeprefix("::ffff:")
        for process in home.processes()
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening == {"127.0.0.1"}


def a_second_up_joins_the_first(home):
    assert home.json("up", "--detach")["kafka"] == f"127.0.0.1:{home.kafka_port}"
    assert "already running with other options" in home.error("up", "--writers", 3)


def killed_processes_come_back(home, tmp_path):
    state = home.state()
    victims = {state["workers"]["followers"]["pid"], state["servers"]["PostgreSQL"]["pid"]}
    for pid in victims:
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: "PostgreSQL exited" in (home.folder / "logs" / "stack.log").read_text())
    database_url = json.loads((home.folder / "settings.json").read_text())["database_url"]
    eventually(lambda: accepts_connections(database_url))

    record = {
        "entityType": "tag",
        "entityUrn": LATE_TAG,
        "changeType": "UPSERT",
        "aspectName": "tagProperties",
    }
    (tmp_path / "late.json").write_text(json.dumps([record | {"aspect": {"json": {"name": "latecomer"}}}]))
    home.run("ingest", "--wait", tmp_path / "late.json")
    assert LATE_TAG in urns(home.json("search", "latecomer"))


def the_api_comes_back_although_the_second_port_is_taken(home):
    api = psutil.Process(home.state()["workers"]["api"]["pid"])
    api.kill()
    eventually(lambda: not api.is_running(), "the API to end")
    with ExitStack() as rival:
        with suppress(OSError):  # another stack on this machine is the rival
            rival.enter_context(socket.create_server(("127.0.0.1", FRONTEND_PORT)))
        eventually(lambda: answers(home.state()["plan"]["port"], "/health"), "the API to come back")


def starts_although_the_second_port_is_taken_meanwhile(home, up):
    eventually((home.folder / "settings.json").exists, "the ports to be chosen", 300)
    rival = None
    with suppress(OSError):  # another stack on this machine is the rival
        rival = socket.create_server(("127.0.0.1", FRONTEND_PORT))
    assert any(b"Ctrl-C" in line for line in up.stdout)
    if rival:
        with rival:
            assert "frontend" not in home.json("up", "--detach")


def restores_and_catches_up(home, tmp_path):
    database_url = json.loads((home.folder / "settings.json").read_text())["database_url"]
    with psycopg.connect(database_url) as connection:
        connection.execute("DELETE FROM aspect")  # the bad day

    assert "rolled it forward" in home.run("restore", tmp_path / "backup").stdout
    home.run("wait")
    aspects = home.json("get", ORDERS, LATE_TAG)
    assert aspects[ORDERS]["datasetProperties"]["name"] == "orders", "from the backup"
    assert aspects[LATE_TAG]["tagProperties"]["name"] == "latecomer", "from Kafka"


def servers_with_archived_classes(home):
    data = str((home.folder / "data").resolve())
    return {
        name
        for name, server in home.state()["servers"].items()
        for mapped in psutil.Process(server["pid"]).memory_maps()
        if mapped.path.startswith(data) and mapped.path.endswith(".jsa")
    }


def accepts_connections(database_url):
    try:
        psycopg.connect(database_url).close()
    except psycopg.OperationalError:
        return False
    return True


def urns(page):
    return [result["urn"] for result in page["results"]]
