"""One process plays search, graph and events, and none of them holds back the others."""

import pytest

from streams.model.pipeline.records import Origin, propose
from streams.search.index import indexes
from streams.service.indexing.verify import verify
from streams.service.pipeline.progress import wait_until_idle
from streams.service.pipeline.status import pipeline_status
from streams.service.write.proposals import write
from tests.faults.rig import lag_of, metric, probe
from tests.support.kafka import read_topic
from tests.support.proxy import Proxy
from tests.support.samples import dataset, unique
from tests.support.stack import drain, eventually, relay_all


@pytest.fixture
def engine(services):
    with Proxy(services["search_url"]) as proxy:
        yield proxy


def change(backend, count=30):
    """Publishes changes that each give a document, an edge and events."""
    tags = {"tags": [{"tag": "urn:li:tag:pii"}]}
    write(backend, [propose(dataset(unique()), "globalTags", tags) for _ in range(count)], Origin())
    relay_all(backend)


def problems(backend):
    return {it["role"]: it["problem"] for it in pipeline_status(backend).workers}


def partitions(backend):
    return {it["role"]: it["partitions"] for it in pipeline_status(backend).workers}


def group_lag(backend):
    topic = backend.admin.describe([backend.topics.changes])[backend.topics.changes]
    committed = backend.admin.group_offsets(backend.group("followers"))
    return sum(
        end - committed.get(it, 0) for it, end in backend.admin.end_offsets(topic.partitions()).items()
    )


def test_edges_and_events_go_on_while_the_search_engine_is_down_or_hangs(new_stack, engine):
    stack = new_stack(["relay"], batch_records=20)
    backend, engine.down = stack.backend, True
    worker = stack.launch("followers", STREAMS_SEARCH_URL=engine.url)

    def pass_the_search_role():
        change(backend)
        wait_until_idle(backend, 120, ["graph", "events"])
        assert lag_of(backend, "search") >= 30

    pass_the_search_role()
    eventually(lambda: "search engine" in (problems(backend).get("search") or ""), "the outage to show")
    eventually(lambda: problems(backend)["graph"] is problems(backend)["events"] is None, "the others")
    assert "search engine" in probe(backend, worker, "/ready").text
    assert probe(backend, worker, "/live").is_success
    engine.down = False
    stack.wait()

    engine.bulk_gate.clear()
    pass_the_search_role()
    pass_the_search_role()
    assert group_lag(backend) >= 60, "Kafka's own tools show the slowest role's lag"
    engine.bulk_gate.set()
    stack.wait()

    assert list(verify(backend)) == []
    events = [(it.key, it.value) for it in read_topic(backend, backend.topics.events)]
    assert len(set(events)) == len(events) >= 90
    eventually(lambda: group_lag(backend) == 0, "the group's offsets")
    eventually(lambda: probe(backend, worker, "/ready").is_success, "the worker to be ready")


def test_a_search_role_that_waits_to_start_holds_back_neither_a_restore_nor_a_stop(new_stack):
    stack = new_stack(())
    backend, group = stack.backend, stack.backend.group("graph")
    change(backend)
    drain(backend, "graph", "events")
    indexes.drop(backend.search, indexes.existing(backend.search))

    with backend.storage.index_build_lock(wait=True):  # as if another process were building the index
        worker = stack.launch("followers")
        eventually(lambda: partitions(backend).get("graph"), "the graph role to find its offsets")
        backend.storage.run(lambda work: work.offsets.move(group, dict.fromkeys(work.offsets.read(group), 0)))
        wait_until_idle(backend, 60, ["graph"])

        worker.terminate()
        assert worker.wait(60) == 0
    assert problems(backend) == {}


def test_each_role_goes_on_from_where_its_own_worker_stopped(new_stack):
    stack = new_stack(())
    backend = stack.backend
    change(backend)
    drain(backend, "events", "graph")
    change(backend)
    drain(backend, "graph")
    change(backend)
    lags = {role: lag_of(backend, role) for role in ("search", "events", "graph")}

    worker, _ = stack.start("followers", "relay")
    stack.wait()

    assert lags["search"] > lags["events"] > lags["graph"] > 0
    eventually(lambda: {it: metric(backend, worker, "streams_records_total", role=it) for it in lags} == lags)
    assert list(verify(backend)) == []
    worker.terminate()
    assert worker.wait(60) == 0
    assert problems(backend) == {"relay": None}
