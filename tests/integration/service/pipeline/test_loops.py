"""`streams status` and the metric name an aspect that is rewritten in a loop, and nothing else."""

import json

import pytest
from prometheus_client import REGISTRY

from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.service.pipeline import loops
from streams.service.pipeline.roles import ROLES
from streams.service.write.proposals import write
from tests.support import openlineage
from tests.support.aspects import owners
from tests.support.operations import command, restarted
from tests.support.samples import dataset
from tests.support.stack import drain, eventually

ORDERS = dataset("orders")


@pytest.fixture
def backend(new_backend):
    return new_backend(partitions=1, unused_roles=",".join(ROLES))


def causes(backend):
    done = command(backend, "status", "--json")
    found = [it["cause"] for it in done.json()["problems"]]
    assert done.exit_code == bool(found)
    return found


def metric(aspect):
    return REGISTRY.get_sample_value("streams_rewrite_loops", {"aspect": aspect})


def test_loops_are_named_until_they_stop(backend, monkeypatch):
    with restarted(backend) as other:
        for n in range(12):
            name, writer = (("dbt", backend), ("hive\x1b[2J", other))[n % 2]
            value = owners(name[:3]) | {"lastModified": {"time": n, "actor": "urn:li:corpuser:ingestion"}}
            metadata = {"pipelineName": name, "runId": f"run{n}"}
            write(writer, [propose(ORDERS, "ownership", value, system_metadata=metadata)], Origin())
    # The values come back, but for their stamps, so the pace does not matter.
    with monkeypatch.context() as slowly:
        slowly.setattr("streams.projections.views.loops._FAST", 0)
        (cause,) = causes(backend)
    assert cause.startswith(f"The aspect ownership of {ORDERS} is being rewritten in a loop, ")
    assert " times a minute, by the pipeline dbt as " in cause
    assert r" and the pipeline hive\x1b[2J as " in cause

    for n in range(12):
        answers = [propose(dataset(f"t{it}"), "datasetProperties", {"name": "!" * n}) for it in range(11)]
        write(backend, answers, Origin("urn:li:corpuser:action"))
    *named, rest = causes(backend)
    assert len(named) == 10 and rest.startswith("There are more such loops: at least ")
    assert any(it.endswith("by urn:li:corpuser:action.") for it in named)
    shown = loops.measure(backend, set())
    assert (metric("ownership"), metric("datasetProperties")) == (1, 11)

    monkeypatch.setattr(loops, "QUIET", 0)
    eventually(lambda: causes(backend) == [], "the end of the loops")
    assert loops.measure(backend, shown) == set()
    assert metric("ownership") is None


def test_a_load_a_script_the_events_of_runs_and_points_are_no_loop(backend, tmp_path):
    records = [
        {"entityType": "dataset", "entityUrn": ORDERS, "changeType": "UPSERT", "aspectName": "ownership"}
        | {"aspect": {"json": owners("ab"[n % 2])}}
        for n in range(30)
    ]
    (file := tmp_path / "load.json").write_text(json.dumps(records))
    assert command(backend, "ingest", file).exit_code == 0
    drain(backend, "writer")
    for n in range(12):
        tag = [{"op": "add", "path": f"/tags/urn:li:tag:t{n}", "value": {"tag": f"urn:li:tag:t{n}"}}]
        point = propose(ORDERS, "datasetProfile", {"timestampMillis": 1, "rowCount": n % 2})
        write(backend, [propose(ORDERS, "globalTags", tag, ChangeType.PATCH), point], Origin())
        event = openlineage.event("COMPLETE", n, f"r{n}", outputs=[f"part{n}"])
        openlineage.send(backend, event)

    busy = backend.storage.read(lambda work: work.activity.rewritten(10, loops.WINDOW, loops.QUIET, 10))
    assert {aspect for _, aspect in busy} >= {"ownership", "globalTags", "dataJobInputOutput"}
    assert causes(backend) == []
