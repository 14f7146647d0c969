"""`streams serve --processes`."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from streams.local.processes.ports import free_port
from streams.local.processes.process import wait_until_gone
from tests.support.databases import table_locked, waiting_for_locks
from tests.support.http import ingest, restli_proposal
from tests.support.samples import dataset, unique
from tests.support.stack import Stack, eventually

SERVE = [sys.executable, "-m", "streams", "serve", "--processes", "2"]
APPLIED = {"outcome": "applied"}


@contextmanager
def paused(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def write(url):
    with httpx.Client(base_url=url, timeout=120) as http:
        return ingest(http, restli_proposal(dataset(unique()), "status", {})).status_code


def counted_writes(url):
    """By the histogram of requests, and by the counter of outcomes."""
    families = text_string_to_metric_families(httpx.get(f"{url}/metrics", timeout=120).text)
    samples = [sample for family in families for sample in family.samples]
    assert not any("pid" in it.labels for it in samples)
    requests = [it for it in samples if it.name == "streams_http_request_seconds_count"]
    return (
        [it.value for it in requests if "ingest" in it.labels["route"]],
        [it.value for it in samples if it.name == "streams_outcomes_total" and it.labels == APPLIED],
    )


def is_refused(port):
    with suppress(ConnectionResetError):
        try:
            socket.create_connection(("127.0.0.1", port), timeout=60).close()
        except ConnectionRefusedError:
            return True
    return False


def test_processes_share_the_ports_and_the_metrics_are_replaced_and_stop_cleanly(backend, tmp_path):
    port, second_port, folder = free_port(), free_port(), tmp_path / "temporary"
    url = f"http://127.0.0.1:{port}"
    folder.mkdir()
    with Stack(backend, tmp_path) as stack, ThreadPoolExecutor() as threads:
        env = stack.env | {"STREAMS_API_FRONTEND_PORT": str(second_port), "TMPDIR": str(folder)}
        parent = subprocess.Popen([*SERVE, "--port", str(port)], env=env)
        stack.processes.append(parent)
        children = psutil.Process(parent.pid).children
        eventually(lambda: sum("--inherited" in " ".join(it.cmdline()) for it in children()) == 2)
        first, second = children()

        # Connections wait for whichever process can accept them.
        with paused(first):
            assert write(url) == 200
        with paused(second):
            assert write(f"http://127.0.0.1:{second_port}") == 200
            assert counted_writes(url) == ([2], [2])

        first.kill()
        with paused(second):
            assert write(url) == 200
        assert counted_writes(url) == ([3], [3])

        running = children()
        with table_locked(backend, "outbox"):
            under_way = threads.submit(write, url)
            eventually(lambda: waiting_for_locks(backend))
            parent.terminate()
            eventually(lambda: is_refused(port))
        assert (under_way.result(), parent.wait(60)) == (200, 0)
        assert (wait_until_gone(running, 0), list(folder.iterdir())) == ([], [])


@pytest.mark.parametrize(("host", "fault"), [("127.0.0.1", "cannot listen"), ("0.0.0.0", "API_TOKENS")])
def test_a_wrong_address_is_refused_before_any_process_starts(backend, tmp_path, host, fault):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [*SERVE, "--host", host, "--port", str(taken.getsockname()[1])]
        done = subprocess.run(command, env=Stack(backend, tmp_path).env, capture_output=True, timeout=120)
    assert (done.returncode != 0, fault in done.stderr.decode()) == (True, True)
