"""A local stack on MySQL, through the commands alone. It is a single test because a start takes seconds."""

import json
import os
import signal
from contextlib import suppress

import httpx
import psutil
import pytest

from streams.local import demo
from tests.support.databases import ERRORS, outside_client
from tests.support.local_stack import temporary_home
from tests.support.stack import eventually

pytestmark = pytest.mark.mysql

ORDERS = "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.public.orders,PROD)"
# They differ only in what MySQL's usual collations ignore.
LATE_TAGS = [f"urn:li:tag:{it}" for it in ("latecomer", "Latecomer", "latécomer")]


def test_a_stack_on_mysql_from_first_start_to_restore(tmp_path):
    tmp_path.chmod(0o700)  # when root runs this, the servers' user cannot enter
    with temporary_home(tmp_path / "my home") as home:
        starts_with_the_demo(home)
        home.run("backup", tmp_path / "backup")
        a_killed_server_comes_back(home)
        ingests(home, tmp_path)
        assert "was made with MySQL" in home.error("up", "--database", "postgres")
        restores_and_catches_up(home, tmp_path)
    assert home.processes() == []


def starts_with_the_demo(home):
    started = home.run("up", "--detach", "--demo", "--database", "mysql", *home.ports)
    assert "PostgreSQL" not in started.stdout + started.stderr
    assert home.state()["servers"].keys() == {"Kafka", "MySQL", "OpenSearch"}
    assert "ready for connections" in (home.folder / "logs" / "mysql.log").read_text()
    assert ORDERS in urns(home.json("search", "orders"))
    assert ORDERS in urns(home.json("lineage", demo.SHOWCASE, "--direction", "up", "--depth", 3))
    assert 'streams_service_up{service="MySQL"}' in httpx.get(f"http://127.0.0.1:{home.port}/metrics").text

    sockets = psutil.Process(home.state()["servers"]["MySQL"]["pid"]).net_connections("all")
    assert {it.laddr and it.laddr.ip for it in sockets} == {"127.0.0.1"}


def a_killed_server_comes_back(home):
    os.kill(home.state()["servers"]["MySQL"]["pid"], signal.SIGKILL)
    eventually(lambda: "MySQL exited" in (home.folder / "logs" / "stack.log").read_text())

    def answers():
        with suppress(*ERRORS), outside_client(database_url(home)):
            return True

    eventually(answers, "MySQL to come back")


def ingests(home, tmp_path):
    record = {"entityType": "tag", "changeType": "UPSERT", "aspectName": "tagProperties"}
    records = [record | {"entityUrn": it, "aspect": {"json": {"name": it[11:]}}} for it in LATE_TAGS]
    (tmp_path / "late.json").write_text(json.dumps(records))
    home.run("ingest", "--wait", tmp_path / "late.json")
    assert LATE_TAGS[0] in urns(home.json("search", "latecomer"))


def restores_and_catches_up(home, tmp_path):
    with outside_client(database_url(home)) as client:
        assert client.execute("delete from aspect") > 100  # the bad day

    assert "rolled it forward" in home.run("restore", tmp_path / "backup").stdout
    home.run("wait")
    aspects = home.json("get", ORDERS, *LATE_TAGS)
    assert aspects[ORDERS]["datasetProperties"]["name"] == "orders", "from the backup"
    assert [aspects[it]["tagProperties"]["name"] for it in LATE_TAGS] == [it[11:] for it in LATE_TAGS]
    home.run("verify")


def database_url(home):
    return json.loads((home.folder / "settings.json").read_text())["database_url"]


def urns(page):
    return [result["urn"] for result in page["results"]]
