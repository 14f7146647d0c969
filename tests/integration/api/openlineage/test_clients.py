"""The real openlineage-python client, and plain HTTP, against the running stack."""

import json
import uuid
from datetime import UTC, datetime

import httpx
import pytest
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import (
    DatasetEvent,
    InputDataset,
    Job,
    JobEvent,
    OutputDataset,
    Run,
    RunEvent,
    RunState,
    StaticDataset,
)
from openlineage.client.facet_v2 import column_lineage_dataset as columns
from openlineage.client.facet_v2 import schema_dataset

from streams.service.read.entities import get_entities
from tests.support.openlineage import column_urn, dataset_urn, event, job_urn, run_urn, upstream_of

DATABASE = "postgres://db:5432"


def transports(stack):
    http = {"type": "http", "timeout": 60}
    return {
        "http": http | {"url": stack.url},
        "gzip": http | {"url": f"{stack.url}/openapi/openlineage/", "compression": "gzip"},
        "no_slash": http | {"url": f"{stack.url}/openapi/openlineage"},
        "kafka": {
            "type": "kafka",
            "topic": stack.backend.topics.openlineage,
            "config": {"bootstrap.servers": stack.bootstrap},
        },
    }


def emit_each_kind(client, name, run):
    now, job = datetime.now(UTC).isoformat(), Job("python", f"{name}.copy")
    lineage = columns.ColumnLineageDatasetFacet(
        {"b": columns.Fields([columns.InputField(DATABASE, f"{name}.raw", "a")])}
    )
    inputs = [InputDataset(DATABASE, f"{name}.raw")]
    outputs = [OutputDataset(DATABASE, f"{name}.clean", facets={"columnLineage": lineage})]
    schema = schema_dataset.SchemaDatasetFacet([schema_dataset.SchemaDatasetFacetFields("a", "INT")])
    client.emit(
        RunEvent(
            eventType=RunState.START, eventTime=now, run=Run(run), job=job, inputs=inputs, outputs=outputs
        )
    )
    client.emit(RunEvent(eventType=RunState.COMPLETE, eventTime=now, run=Run(run), job=job))
    client.emit(
        JobEvent(
            eventTime=now, job=Job("python", f"{name}.load"), outputs=[OutputDataset(DATABASE, f"{name}.raw")]
        )
    )
    client.emit(
        DatasetEvent(eventTime=now, dataset=StaticDataset(DATABASE, f"{name}.raw", facets={"schema": schema}))
    )
    client.close()


def test_the_python_client_sends_each_kind_of_event_over_each_transport(stack):
    runs = {name: str(uuid.uuid4()) for name in transports(stack)}
    for name, transport in transports(stack).items():
        emit_each_kind(OpenLineageClient(config={"transport": transport}), name, runs[name])
    stack.wait()

    for name, run in runs.items():
        raw, clean = dataset_urn(f"{name}.raw"), dataset_urn(f"{name}.clean")
        copy, load = (job_urn(f"{name}.{job}", "python", "python") for job in ("copy", "load"))
        assert upstream_of(stack.backend, clean) == {copy: 1, raw: 2, load: 3}
        assert column_urn(raw, "a") in upstream_of(stack.backend, column_urn(clean, "b"))
        stored = get_entities(stack.backend, [raw, run_urn(run)], latest_points=True)
        assert stored[raw].values()["schemaMetadata"]["fields"][0]["nativeDataType"] == "INT"
        assert stored[run_urn(run)].values()["dataProcessInstanceRunEvent"]["result"]["type"] == "SUCCESS"


@pytest.mark.parametrize(
    ("route", "status"), [("/api/v1/lineage", 201), ("/openapi/openlineage/api/v1/lineage", 200)]
)
def test_each_route_answers_as_its_owner_does_and_says_what_is_wrong_with_an_event(stack, route, status):
    def post(content):
        return httpx.post(stack.url + route, content=content, timeout=60)

    good = post(b"\xef\xbb\xbf" + json.dumps(event("START", 0, "routes", "routes")).encode())
    assert (good.status_code, good.content) == (status, b"")
    for body, reason in ((b"{", "truncated"), (json.dumps(event("START", 0) | {"run": {}}), "runId")):
        refused = post(body)
        assert refused.status_code == 400
        assert reason in refused.json()["message"]
    assert (
        post(
            json.dumps(event("START", 0, padding="x" * stack.backend.settings.max_message_bytes))
        ).status_code
        == 413
    )


def test_a_batch_takes_its_good_events_and_names_the_others(stack):
    url = f"{stack.url}/api/v1/lineage/batch"
    events = [
        event("START", 0, "batch", "batched", inputs=["batch.in"]),
        7,
        event("COMPLETE", 1, "batch", "batched", outputs=["batch.out"]),
    ]
    reply = httpx.post(url, json=events, timeout=60).json()
    assert (reply["status"], reply["summary"]) == (
        "partial_success",
        {"received": 3, "successful": 2, "failed": 1},
    )
    assert [(each["index"], each["retriable"]) for each in reply["failed_events"]] == [(1, False)]
    assert httpx.post(url, json=events[0], timeout=60).status_code == 400
    stack.wait()
    assert upstream_of(stack.backend, dataset_urn("batch.out")) == {
        job_urn("batched"): 1,
        dataset_urn("batch.in"): 2,
    }
