"""The search role refreshes the index itself, and puts that off only while there is a backlog."""

import math
import threading

import pytest

from streams.model.pipeline.records import Origin, propose
from streams.retry import longest_wait
from streams.service.indexing import refreshes, search_role
from streams.service.write.proposals import write
from tests.support.kafka import submit
from tests.support.samples import dataset, unique
from tests.support.stack import drain, eventually, next_fetch, relay_all


def proposals(count):
    return [propose(dataset(unique()), "status", {"removed": False}) for _ in range(count)]


def index(backend, count=0):
    write(backend, proposals(count), Origin())
    relay_all(backend)
    search_role.handle(backend, next_fetch(backend, "search"))


def found(backend):
    query = {"query": {"term": {"type": "dataset"}}}
    return backend.search.request("POST", f"/{backend.search.alias}/_count", query)["count"]


@pytest.fixture
def refreshing(new_backend, monkeypatch):
    backend, stopping = new_backend(batch_records=5, search_refresh_ms=50), threading.Event()
    backend.search.request("PUT", f"/{backend.search.alias}/_settings", {"refresh_interval": "-1"})
    monkeypatch.setattr(refreshes, "_BACKLOG_PAUSE_SECONDS", math.inf)
    (thread := threading.Thread(target=refreshes.refresh_until, args=[backend, stopping])).start()
    yield backend
    stopping.set()
    thread.join()


def test_many_documents_wait_for_the_end_of_a_backlog_and_a_few_do_not(refreshing, monkeypatch):
    backend, looks, has_backlog = refreshing, [], refreshes.has_backlog
    index(backend)
    submit(backend, proposals(50), Origin())
    eventually(lambda: has_backlog(backend))
    monkeypatch.setattr(refreshes, "has_backlog", lambda it: looks.append(it) or has_backlog(it))
    monkeypatch.setattr(refreshes, "_FEW_DOCUMENTS", math.inf)
    index(backend, 5)
    eventually(lambda: found(backend) == 5, "a few documents")

    monkeypatch.setattr(refreshes, "_FEW_DOCUMENTS", 100)
    index(backend, 150)
    eventually(lambda: len(looks) > 2, "several turns")
    assert found(backend) == 5

    drain(backend, "writer")
    index(backend)
    eventually(lambda: found(backend) == 205, "the rest")


def test_a_refresh_that_fails_is_reported_and_tried_again(refreshing):
    backend, alias = refreshing, refreshing.search.alias
    backend.search.request("POST", f"/{alias}/_close")
    refreshes.note_written(backend, 1)
    eventually(lambda: "index_closed" in (longest_wait() or ""), "the failure to show", 30)

    backend.search.request("POST", f"/{alias}/_open")
    eventually(lambda: longest_wait() is None, "the refresh")
