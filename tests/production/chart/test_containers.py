"""The chart's containers, one at a time: what they are given, and what their probes see in an outage."""

import signal
import subprocess
from contextlib import ExitStack

import httpx
import pytest

from tests.production.chart.cluster import pod_templates, render
from tests.production.chart.container import Container, local_image
from tests.production.chart.values import LEAST, SECRET
from tests.support.database_relay import DatabaseRelay
from tests.support.databases import table_names, url_of, with_port
from tests.support.stack import eventually

DAY_SECONDS = 86_400
PROBES = ("startup", "liveness", "readiness")


def env_of(backend):
    own = ("kafka_bootstrap", "search_url", "topic_prefix", "group_prefix", "search_index")
    return {f"STREAMS_{name.upper()}": getattr(backend.settings, name) for name in own}


@pytest.fixture
def start(backend, tmp_path):
    """Starts a component's container. Every Secret holds the database's address."""
    image = local_image(tmp_path / "root")

    def start(component, database_url, **values):
        pod = pod_templates(render(LEAST | {"env": env_of(backend)} | values).values())[component]["spec"]
        container = Container(pod, image, tmp_path / component, lambda kind, name: {"it": database_url})
        running.callback(container.kill)
        return container

    with ExitStack() as running:
        yield start


def test_a_start_during_an_outage_brings_no_restart_and_can_be_stopped(start, backend, dead_port):
    api, worker = (start(it, with_port(url_of(backend), dead_port)) for it in ("api", "writer"))
    for each in (api, worker):
        eventually(lambda each=each: "is unavailable" in each.log.read_text(), "the outage to be met")

    assert [worker.probe(it) for it in PROBES] == [200, 200, 503]
    startup = api.spec["startupProbe"]
    assert (
        api.probe("startup") == 200
        or startup["failureThreshold"] * startup["periodSeconds"] > 7 * DAY_SECONDS
    )
    for each in (api, worker):
        each.signal(signal.SIGTERM)
        assert each.process.wait(30) == 128 + signal.SIGTERM


@pytest.mark.mysql  # on PostgreSQL, the whole installation is tested
def test_the_hook_makes_the_tables_in_the_database_that_the_secret_names(start, new_backend):
    empty = new_backend(create=False)
    hook = start("migrate", url_of(empty), env=env_of(empty))
    assert hook.process.wait(120) == 0, hook.log.read_text()
    assert "aspect" in table_names(empty)


def test_an_outage_leaves_the_api_live_and_not_ready(start, backend):
    with DatabaseRelay(backend.settings.database_url.get_secret_value()) as relay:
        api = start("api", relay.url)
        eventually(lambda: [api.probe(it) for it in PROBES] == [200, 200, 200], "the API to be ready")
    assert [api.probe(it) for it in PROBES] == [200, 200, 503]


def test_an_api_without_tokens_answers_to_its_services_names(start, backend):
    api = start("api", backend.settings.database_url.get_secret_value(), api={"tokens": False})
    eventually(lambda: api.probe("readiness") == 200, "the API to be ready")
    hosts = ("streams-api", "streams-api.streams", "streams-api.streams.svc.cluster.local", "example.com")
    url = f"http://{api.address}:{api.port('http')}/metrics"
    statuses = [httpx.get(url, headers={"Host": f"{it}:8080"}, timeout=60).status_code for it in hosts]
    assert statuses == [200, 200, 200, 403]


def test_a_container_gets_its_files_and_text_as_given_and_can_write_only_to_tmp(start):
    job = start("migrate", "a certificate", registry={"username": "$(HOME)$$", "caFile": SECRET})
    job.kill()

    def run(script):
        command = ["sh", "-c", job.exec_script(), "exec", "sh", "-c", script]
        return subprocess.run(command, capture_output=True, text=True).stdout

    assert run('cat "$STREAMS_REGISTRY_CA_FILE"') == "a certificate"
    assert run('echo "$STREAMS_REGISTRY_USERNAME"') == "$(HOME)$$\n"
    assert run("for it in /tmp ~ /etc/streams; do touch $it/file && echo $it; done") == "/tmp\n"
