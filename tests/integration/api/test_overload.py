"""Deadlines, cancellation and lanes. A request is made slow by a lock that the test holds."""

import gzip
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from itertools import islice
from urllib.parse import urlsplit

import httpx
import pytest
from pydantic import SecretStr

from streams.api.http import bodies, scheduler
from streams.model.privileges import EVERY_URN, Privilege
from streams.service.auth.tokens import create_token
from streams.service.backend import Backend
from tests.support.clients import graph_at
from tests.support.databases import table_locked, waiting_for_locks
from tests.support.graphql import served
from tests.support.http import ingest, restli_proposal
from tests.support.proxy import Proxy
from tests.support.samples import dataset
from tests.support.stack import eventually

POINTS = "/aspects?action=getTimeseriesAspectValues"
INGEST = "/aspects?action=ingestProposalBatch"
OF_ORDERS = {"urn": dataset("orders"), "aspect": "operation"}


@pytest.fixture
def api(backend):
    """Starts an API with tokens on, and gives a client of it."""
    _, secret = create_token(backend, f"t{time.time_ns()}", "tester", {Privilege.ADMIN: (EVERY_URN,)})
    with ExitStack() as made:

        def start(**settings):
            # No wait for a lock ends by itself.
            settings = {
                "api_tokens": True,
                "group_timeout_seconds": 600,
                "api_read_timeout_seconds": 600,
            } | settings
            own = made.enter_context(closing(Backend(backend.settings.model_copy(update=settings))))
            url = made.enter_context(served(own))
            return made.enter_context(httpx.Client(base_url=url, headers={"Token": secret}, timeout=60))

        yield start


@pytest.fixture
def threads():
    with ThreadPoolExecutor(64) as threads:
        yield threads


def abandoned(http, path, body):
    """Sends a request on a socket, whose closing is the client's leaving."""
    address, content = urlsplit(str(http.base_url)), json.dumps(body)
    client = socket.create_connection((address.hostname, address.port))
    headers = f"Host: localhost\r\nToken: {http.headers['Token']}\r\nContent-Length: {len(content)}"
    client.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n{content}".encode())
    return client


def describing(*urns):
    return [restli_proposal(urn, "datasetProperties", {"description": "text"}) for urn in urns]


def exists(http, urn):
    return http.post("/entities?action=exists", json={"urn": urn}).raise_for_status().json()["value"]


def test_slow_reads_starve_nothing_and_too_many_are_refused(backend, api, threads):
    http, urn = api(), dataset("served meanwhile")
    with table_locked(backend, "timeseries_point"):
        slow = [threads.submit(http.post, POINTS, json=OF_ORDERS) for _ in range(40)]
        # Two run and sixteen queue.
        refused = [it.result() for it in islice(as_completed(slow, 60), 40 - 18)]
        assert {(it.status_code, it.headers["Retry-After"]) for it in refused} == {(503, "2")}
        assert any("overloaded with slow reads" in it.json()["message"] for it in refused)
        eventually(lambda: waiting_for_locks(backend) == 2, "the queued reads to give up their connections")

        assert ingest(http, *describing(urn)).status_code == 200
        assert exists(http, urn)
        assert [http.get(path).status_code for path in ("/metrics", "/health", "/ready")] == [200] * 3
    assert [it.result().status_code for it in slow].count(200) == 18


def test_metrics_and_probes_wait_behind_no_read(backend, api, threads, monkeypatch):
    monkeypatch.setattr(scheduler, "QUICK_SECONDS", 600)  # so the reads keep their slots
    http = api(database_connections=5)
    with table_locked(backend, "timeseries_point"):
        reads = [threads.submit(http.post, POINTS, json=OF_ORDERS) for _ in range(2)]
        eventually(lambda: waiting_for_locks(backend) == 2, "the reads to take both slots")
        assert [http.get(path).status_code for path in ("/metrics", "/health", "/ready")] == [200] * 3
    assert {it.result().status_code for it in reads} == {200}


def test_blocked_writes_starve_no_read(backend, api, threads):
    http, urns = api(), [dataset(f"queued {number}") for number in range(12)]
    with table_locked(backend, "outbox"):
        writes = [threads.submit(ingest, http, *describing(urn)) for urn in urns]
        eventually(lambda: waiting_for_locks(backend) >= 3)
        assert not any(exists(http, urn) for urn in urns)
        assert waiting_for_locks(backend) == 3
    assert {it.result().status_code for it in writes} == {200}


@pytest.mark.parametrize("is_packed", [False, True])
def test_few_large_bodies_are_held_at_once(backend, api, threads, monkeypatch, is_packed):
    monkeypatch.setattr(bodies, "_WAIT_SECONDS", 1)
    http = api()

    def send(number):
        large = restli_proposal(dataset(f"large {number}"), "datasetProperties", {"description": "x" * 2**20})
        body = json.dumps({"proposals": [large], "async": "false"}).encode()
        headers = {"Content-Encoding": "gzip" if is_packed else "identity"}
        return http.post(INGEST, content=gzip.compress(body) if is_packed else body, headers=headers)

    with table_locked(backend, "entity"):
        writes = [threads.submit(send, number) for number in range(7)]
        refused = [it.result() for it in islice(as_completed(writes, 60), 3)]
        assert {(it.status_code, it.headers["Retry-After"]) for it in refused} == {(503, "2")}
        assert "large requests" in refused[0].json()["message"]
    assert [it.result().status_code for it in writes].count(200) == 4
    assert send(7).status_code == 200


def test_a_read_is_cancelled_with_its_statement_at_its_deadline(backend, api):
    http = api(api_read_timeout_seconds=1.5, api_tokens=False)
    with table_locked(backend, "timeseries_point"):
        reply = http.post(POINTS, json=OF_ORDERS)
        assert reply.status_code == 504
        assert "1.5 s (STREAMS_API_READ_TIMEOUT_SECONDS)" in reply.json()["message"]
        eventually(lambda: not waiting_for_locks(backend), "the statement to be cancelled", 30)


@pytest.mark.parametrize(
    ("table", "path", "body"),
    [
        ("timeseries_point", POINTS, OF_ORDERS),
        ("entity", "/api/graphql", {"query": '{ tag(urn: "urn:li:tag:a") { properties { name } } }'}),
    ],
)
def test_a_read_is_cancelled_with_its_statement_when_its_client_leaves(backend, api, table, path, body):
    http = api()
    with table_locked(backend, table):
        with abandoned(http, path, body):
            eventually(lambda: waiting_for_locks(backend))
        eventually(lambda: not waiting_for_locks(backend), "the statement to be cancelled", 30)
    assert http.post(path, json=body).status_code == 200


def test_a_write_that_is_cancelled_before_its_commit_is_absent(backend, api):
    http, urns = api(), [dataset("left 1"), dataset("left 2")]
    with table_locked(backend, "outbox"):  # the aspects are saved before it
        with abandoned(http, INGEST, {"proposals": describing(*urns)}):
            eventually(lambda: waiting_for_locks(backend))
        eventually(lambda: not waiting_for_locks(backend), "the statement to be cancelled", 30)
        late = ingest(api(api_write_timeout_seconds=1), *describing(*urns))
        assert late.status_code == 504
        assert "STREAMS_API_WRITE_TIMEOUT_SECONDS" in late.json()["message"]
    assert [exists(http, urn) for urn in urns] == [False, False]


def test_a_write_that_has_committed_is_not_cancelled_and_holds_no_slot(backend, api, threads):
    urn = dataset("indexed late")
    with Proxy(backend.settings.search_url) as search:
        http = api(search_url=search.url, api_write_timeout_seconds=3, database_connections=2)
        search.bulk_gate.clear()
        waiting = threads.submit(
            ingest, http, *describing(urn), headers={"X-DataHub-Sync-Index-Update": "true"}
        )
        eventually(lambda: exists(http, urn))
        past_its_deadline = time.monotonic() + 3.5
        assert ingest(http, *describing(dataset("not held up"))).status_code == 200
        time.sleep(max(past_its_deadline - time.monotonic(), 0))
        search.bulk_gate.set()
        assert waiting.result().status_code == 200


def test_a_write_that_is_on_its_way_to_kafka_is_not_said_to_be_cancelled(api, dead_port, monkeypatch):
    monkeypatch.setattr("streams.kafka.producer._STALL_SECONDS", 3)
    http = api(kafka_bootstrap=f"127.0.0.1:{dead_port}", api_write_timeout_seconds=2, api_tokens=False)
    reply = ingest(http, *describing(dataset("queued")), asynchronous=True)
    assert (reply.status_code, "Kafka" in reply.json()["message"]) == (503, True)


def test_a_delete_outlasts_every_deadline_and_its_client(backend, api):
    urn = dataset("deleted slowly")
    ingest(patient := api(), *describing(urn)).raise_for_status()
    http = api(api_tokens=False, api_read_timeout_seconds=0.1, api_write_timeout_seconds=0.1)
    with table_locked(backend, "outbox"), graph_at(str(http.base_url), timeout_sec=1) as graph:
        with pytest.raises(Exception, match="timed out"):
            graph.hard_delete_entity(urn)
        time.sleep(0.7)
        eventually(lambda: waiting_for_locks(backend), "the delete to be still waiting", 30)
    eventually(lambda: not exists(patient, urn))


def test_the_api_is_not_ready_without_its_database_and_does_not_say_where_that_is(api, dead_port):
    http = api(database_url=SecretStr(f"postgresql://127.0.0.1:{dead_port}/none"))
    reply = http.get("/ready")
    assert (reply.status_code, str(dead_port) in reply.text) == (503, False)
