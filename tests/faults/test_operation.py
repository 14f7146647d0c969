"""What an operator sees of running workers, and how they bear a slow index and large messages."""

import json
import re
import signal
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from streams.kafka.messages.proposals import origin_headers
from streams.model.pipeline.records import Origin, propose
from streams.service.pipeline.status import pipeline_status
from streams.service.write.proposals import write
from streams.service.write.submit import proposal_message, receipt_of
from tests.faults.checker import check
from tests.faults.rig import lag_of, logged, metric, open_load, probe, site_of, wait_until_consuming
from tests.support.kafka import read_topic, submit
from tests.support.proxy import Proxy
from tests.support.samples import dataset, unique
from tests.support.stack import Stack, drain, eventually, namespace, relay_all

MIB = 1024 * 1024
GROUP_TIMEOUT_SECONDS = 6


@pytest.fixture(scope="module")
def running(services, tmp_path_factory):
    settings = {
        "group_timeout_seconds": GROUP_TIMEOUT_SECONDS,
        "stuck_after_seconds": GROUP_TIMEOUT_SECONDS + 1,
    }
    with (
        Proxy(services["search_url"]) as engine,
        namespace(services, **settings) as backend,
        Stack(backend, tmp_path_factory.mktemp("stack")) as stack,
    ):
        writer = stack.launch("writer")
        search = stack.launch("search", STREAMS_SEARCH_URL=engine.url, STREAMS_BATCH_RECORDS="200")
        wait_until_consuming(backend, writer, search)
        stack.wait()
        yield SimpleNamespace(stack=stack, backend=backend, engine=engine, writer=writer, search=search)


def membership(backend, role):
    """It changes whenever a member is evicted and comes back."""
    group = backend.group(role)
    described = backend.admin.client.describe_consumer_groups([group], request_timeout=60)[group].result()
    return {member.member_id for member in described.members}


def test_a_stuck_then_slow_index_fails_the_probes_and_evicts_no_worker_even_as_one_joins(running):
    backend, engine, search = running.backend, running.engine, running.search
    members, handled = membership(backend, "search"), metric(backend, search, "streams_batch_seconds_count")
    engine.bulk_gate.clear()
    engine.bulk_delay = 1

    with open_load(backend, entities=100) as load:
        load.send(500)
        eventually(lambda: probe(backend, search, "/live").status_code == 503, "the hang to be noticed")
        assert "no progress" in probe(backend, search, "/ready").text
        eventually(lambda: metric(backend, search, "streams_lag") == lag_of(backend, "search") > 0, "the lag")
        joiner = running.stack.launch("search", STREAMS_SEARCH_URL=engine.url, STREAMS_BATCH_RECORDS="200")
        wait_until_consuming(backend, joiner)
        assert len(members := members | membership(backend, "search")) == 2
        assert membership(backend, "search") == members
        engine.bulk_gate.set()
        running.stack.wait()
        engine.bulk_delay = 0
        drain(backend, "graph", "events")
        assert check(site_of(backend), load) == []

    assert membership(backend, "search") == members
    joiner.terminate()
    assert joiner.wait(60) == 0
    assert metric(backend, search, "streams_batch_seconds_count") >= handled + 2
    eventually(lambda: probe(backend, search, "/ready").is_success, "the worker to be ready again")


def test_sigterm_during_a_rebalance_still_ends_a_slow_batch_and_exits_cleanly(running, new_stack):
    stack, engine = new_stack((), group_timeout_seconds=GROUP_TIMEOUT_SECONDS), running.engine
    backend = stack.backend
    write(backend, [propose(dataset(unique()), "status", {"removed": False}) for _ in range(50)], Origin())
    relay_all(backend)
    engine.bulk_gate.clear()
    slow = stack.launch("search", STREAMS_SEARCH_URL=engine.url, STREAMS_SEARCH_BULK_BYTES="1024")
    wait_until_consuming(backend, slow)
    joiner = stack.launch("search", STREAMS_SEARCH_URL=engine.url)
    eventually(lambda: "rebalancing" in slow.log.read_text(), "the rebalance")

    slow.terminate()
    wait_until_consuming(backend, joiner)
    with pytest.raises(subprocess.TimeoutExpired):
        slow.wait(4)
    engine.bulk_gate.set()

    assert slow.wait(60) == 0, slow.log.read_text()


def test_a_worker_that_waits_out_an_outage_is_live_and_not_ready(running):
    backend, search = running.backend, running.search
    running.engine.down = True
    submit(backend, [propose(dataset(unique()), "datasetProperties", {"name": "waiting"})], Origin())

    lasting = re.compile(r"waiting for [1-9]\d* s: the search engine is unavailable")
    eventually(lambda: lasting.match(probe(backend, search, "/ready").text), "the outage and its length")
    eventually(lambda: any(lasting.match(it["problem"] or "") for it in pipeline_status(backend).workers))
    assert probe(backend, search, "/ready").status_code == 503
    assert probe(backend, search, "/live").status_code == 200
    assert metric(backend, search, "streams_outage_retries_total", service="the search engine") > 0
    running.engine.down = False
    eventually(lambda: probe(backend, search, "/ready").is_success, "the outage to end")


def test_metrics_count_each_outcome_and_the_log_places_a_refused_record(running):
    backend, writer, urn = running.backend, running.writer, dataset(unique())
    topic = backend.topics.proposals

    def counts():
        outcomes = [
            metric(backend, writer, "streams_outcomes_total", outcome=it)
            for it in ("applied", "unchanged", "failed")
        ]
        return [it or 0 for it in (*outcomes, metric(backend, writer, "streams_records_total", topic=topic))]

    before = counts()
    submit(backend, [propose(urn, "datasetProperties", {"name": name}) for name in ("a", "a", 5)], Origin())

    eventually(lambda: [now - was for now, was in zip(counts(), before, strict=True)] == [1, 1, 1, 3])
    assert metric(backend, writer, "streams_batch_seconds_sum") > 0
    (entry,) = (it for it in logged(writer, "refused a record") if it["urn"] == urn)
    record = [it for it in read_topic(backend, topic) if it.key == urn.encode()][-1]
    assert (entry["topic"], entry["partition"], entry["offset"]) == (topic, record.partition, record.offset)
    assert (entry["level"], entry["role"], entry["pid"]) == ("WARNING", "writer", writer.pid)


def test_status_watch_repeats_with_rates_until_interrupted(running):
    command = [sys.executable, "-m", "streams", "status", "--watch", "--json"]
    with subprocess.Popen(command, env=running.stack.env, stdout=subprocess.PIPE, text=True) as watch:

        def reading():
            lines = []
            while (line := watch.stdout.readline()) not in ("}\n", ""):
                lines.append(line)
            return json.loads("".join(lines) + line)

        try:
            assert {it["pid"] for it in reading()["workers"]} == {running.writer.pid, running.search.pid}
            submit(running.backend, [propose(dataset(unique()), "status", {"removed": False})], Origin())
            eventually(lambda: reading()["records_per_second"]["writer"] > 0, "a rate")
        finally:
            watch.send_signal(signal.SIGINT)
    assert watch.returncode == 0


def test_a_backlog_of_large_messages_behind_a_small_one_is_read_in_bounded_batches(running):
    """They compress so well that one fetch from Kafka holds all 200 MB."""
    backend, writer, urn = running.backend, running.writer, dataset(unique())
    headers = origin_headers(Origin(submission="large"))
    values = [{"name": "small"}, *({"description": f"{number} " + "x" * 4_000_000} for number in range(50))]
    memory = [psutil.Process(writer.pid).memory_info().rss]

    def is_done():
        memory.append(psutil.Process(writer.pid).memory_info().rss)
        return receipt_of(backend, "large").applied == len(values)

    running.search.kill()  # this is the last test, and indexing is not its subject
    writer.send_signal(signal.SIGSTOP)
    backend.publisher.publish(
        proposal_message(backend, propose(urn, "datasetProperties", it), headers) for it in values
    )
    writer.send_signal(signal.SIGCONT)
    eventually(is_done, "the large messages", 240)

    batches = metric(backend, writer, "streams_batch_bytes_count")
    assert metric(backend, writer, "streams_batch_bytes_sum") > 200_000_000
    assert metric(backend, writer, "streams_batch_bytes_bucket", le="1.6777216e+07") == batches
    assert max(memory) - memory[0] < 300 * MIB
