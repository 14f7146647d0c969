"""The agent's service, in this process, on real Kafka and PostgreSQL."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from streams.errors import Fatal
from streams.kafka.messages.message import Message
from streams.model.pipeline.records import Origin, propose
from streams.service.integrations import openlineage_role
from streams.service.pipeline.failures import find_failure, list_failures
from streams.service.pipeline.replay import replay
from streams.service.read.entities import get_entities
from streams.service.write.proposals import write
from streams.service.write.submit import receipt_of
from streams.storage.ports.failures import Selection
from streams.storage.sql.integrations.openlineage import SqlOpenLineageStates
from tests.support.kafka import read_topic
from tests.support.openlineage import (
    RECORDINGS,
    aspects_of,
    dataset,
    dataset_urn,
    event,
    job_urn,
    lineage_in,
    publish,
    recorded_events,
    run_urn,
    send,
    stated_lineage,
    stated_results,
    upstream_of,
)
from tests.support.stack import drain, next_fetch


def rows(backend, query, *values):
    return backend.storage.database.run(lambda tx: tx.execute(query, values).fetchall())


def check_corpus(backend):
    jobs = {job: lineage for name in RECORDINGS for job, lineage in stated_lineage(name).items()}
    assert {urn: lineage_in(it.values()) for urn, it in get_entities(backend, jobs).items()} == jobs
    results = {run: result for name in RECORDINGS for run, result in stated_results(name).items()}
    runs = get_entities(backend, results, ["dataProcessInstanceRunEvent"], latest_points=True)
    ends = {urn: it.values()["dataProcessInstanceRunEvent"].get("result", {}) for urn, it in runs.items()}
    assert {urn: end.get("nativeResultType") for urn, end in ends.items()} == results
    assert list_failures(backend, Selection()).total == 0


def test_the_corpus_in_order_gives_its_lineage_and_a_repeat_changes_nothing(new_backend):
    backend, events = new_backend(), [each for name in RECORDINGS for each in recorded_events(name)]
    send(backend, *events)
    check_corpus(backend)
    before = rows(backend, "SELECT urn, revision FROM entity WHERE present ORDER BY urn")
    send(backend, *events)
    assert rows(backend, "SELECT urn, revision FROM entity WHERE present ORDER BY urn") == before

    drain(backend, "graph")
    upstream = upstream_of(backend, dataset_urn("sales.top", "hive"))
    assert {urn: degree for urn, degree in upstream.items() if urn.startswith("urn:li:dataset:")} == {
        dataset_urn("sales.revenue", "hive"): 2,
        dataset_urn("/data/raw/orders", "file"): 4,
        dataset_urn("/data/raw/customers", "file"): 4,
    }


def test_workers_that_hold_shuffled_and_repeated_events_of_the_same_jobs_agree(new_backend):
    backend, events = new_backend(), [each for name in RECORDINGS for each in recorded_events(name)] * 2
    random.Random(7).shuffle(events)
    topic = backend.topics.openlineage
    backend.publisher.publish(
        Message(topic, b"%d" % n, json.dumps(each).encode()) for n, each in enumerate(events)
    )
    fetch = next_fetch(backend, "openlineage")

    def work(span):
        for start in range(0, len(span.records), 40):
            part = span.records[start : start + 40]
            piece = replace(span, start=part[0].offset, end=part[-1].offset + 1, records=part)
            openlineage_role.handle(backend, replace(fetch, spans=[piece]))

    assert len(fetch.spans) == 3
    with ThreadPoolExecutor(3) as workers:
        list(workers.map(work, fetch.spans))
    check_corpus(backend)


@pytest.mark.parametrize("together", [True, False])
def test_a_failure_that_arrives_after_the_success_takes_its_place(backend, together):
    run = f"late-failure-{together}"
    events = [event("START", 0, run, run), event("COMPLETE", 6, run, run), event("FAIL", 5, run, run)]
    for batch in [events] if together else [[each] for each in events]:
        send(backend, *batch)
    query = "SELECT value FROM timeseries_point JOIN entity ON id = entity_id WHERE urn = %s ORDER BY time"
    points = [json.loads(value) for (value,) in rows(backend, query, run_urn(run))]
    assert [point.get("result", {}).get("type") for point in points] == [None, "FAILURE"]


def test_a_bad_event_is_kept_with_its_reason_and_harms_no_neighbour(new_backend):
    backend = new_backend(max_aspect_bytes=128 * 1024)
    # It is within the limit, and the aspect that it amounts to is not.
    wide = {f"c{n}": {"inputFields": [{"namespace": "db", "name": "a", "field": "x"}]} for n in range(900)}
    too_wide = json.dumps(
        event("RUNNING", 1, outputs=[dataset("wide", columnLineage={"fields": wide})])
    ).encode()
    bad = [b'{"eventTime": ', too_wide]
    publish(backend, [event("START", 0, inputs=["a"]), *bad, event("COMPLETE", 2, outputs=["b"])])
    fetch = next_fetch(backend, "openlineage")
    for _ in range(2):  # as after a commit whose answer was lost
        openlineage_role.handle(backend, fetch)

    lineage = lineage_in(aspects_of(backend, job_urn("app.load")))
    assert lineage == {"inputs": {dataset_urn("a")}, "outputs": {dataset_urn("b")}, "columns": set()}
    failures = [
        find_failure(backend, row.id)
        for row in list_failures(backend, Selection(), newest_first=False).results
    ]
    assert [(each["cause"], each["text"].encode()) for each in failures] == [
        ("undecodable", bad[0]),
        ("over-limit", bad[1]),
    ]
    assert "dataJobInputOutput" in failures[1]["reason"]
    drain(backend, "openlineage")
    published = [record.value for record in read_topic(backend, backend.topics.failed_proposals)]
    assert [sum(data in value for value in published) for data in bad] == [1, 1]


def test_a_refused_event_is_replayed_whole_and_merged_with_the_rest_of_its_run(new_backend, monkeypatch):
    backend = new_backend()
    wide = {f"c{n}": {"inputFields": [{"namespace": "db", "name": "a", "field": "x"}]} for n in range(900)}
    refused = event("RUNNING", 1, outputs=[dataset("wide", columnLineage={"fields": wide})])
    with monkeypatch.context() as strict:
        strict.setattr(backend, "settings", backend.settings.model_copy(update={"max_aspect_bytes": 2**17}))
        send(backend, event("START", 0, inputs=["a"]), refused, b"{", event("COMPLETE", 2, outputs=["b"]))
    before = list_failures(backend, Selection())
    assert {row.cause for row in before.results} == {"over-limit", "undecodable"}

    done = replay(backend, Selection())
    send(backend)
    assert (done.replayed, done.skipped) == (2, [])
    lineage = lineage_in(aspects_of(backend, job_urn("app.load")))
    assert lineage["outputs"] == {dataset_urn("b"), dataset_urn("wide")}
    assert len(lineage["columns"]) == 900
    [again] = list_failures(backend, Selection()).results
    assert again.cause == "undecodable" and again.id not in {row.id for row in before.results}
    assert receipt_of(backend, done.submission).failed == 1


def test_state_offsets_and_aspects_commit_together_or_not_at_all(backend, monkeypatch):
    publish(backend, [event("START", 0, "crash", "crash", inputs=["a"])])
    with monkeypatch.context() as patched, pytest.raises(Fatal, match="ZeroDivisionError"):
        patched.setattr(SqlOpenLineageStates, "forget_runs", lambda *_: 1 / 0)  # the transaction's last step
        openlineage_role.handle(backend, next_fetch(backend, "openlineage"))
    assert get_entities(backend, [job_urn("crash")]) == {}
    send(backend)
    assert lineage_in(aspects_of(backend, job_urn("crash")))["inputs"] == {dataset_urn("a")}


def test_a_schema_is_updated_until_another_writer_gives_one(backend):
    def report_column(second, name):
        send(
            backend,
            event(
                "COMPLETE",
                second,
                name,
                "schemas",
                outputs=[dataset("t", schema={"fields": [{"name": name}]})],
            ),
        )
        return aspects_of(backend, dataset_urn("t"))["schemaMetadata"]

    report_column(0, "first")
    schema = report_column(1, "second")
    assert [field["fieldPath"] for field in schema["fields"]] == ["second"]
    ingested = schema | {"schemaName": "from the connector"}
    write(backend, [propose(dataset_urn("t"), "schemaMetadata", ingested)], Origin())
    assert report_column(2, "third") == ingested


def test_a_jobs_owners_follow_its_events_and_those_that_people_added_stay(backend):
    def report_owner(second, name):
        each = event("START", second, name, "owned")
        each["job"]["facets"] = {
            "ownership": {"owners": [{"name": name}]},
            "tags": {"tags": [{"key": "tier", "value": "1"}]},
        }
        send(backend, each)

    steward = {"owner": "urn:li:corpGroup:stewards", "type": "DATA_STEWARD"}
    write(backend, [propose(job_urn("owned"), "ownership", {"owners": [steward]})], Origin())
    report_owner(0, "user:etl")
    report_owner(1, "team:data/platform")
    aspects = aspects_of(backend, job_urn("owned"))
    assert {it["owner"] for it in aspects["ownership"]["owners"]} == {
        steward["owner"],
        "urn:li:corpGroup:data/platform",
    }
    assert aspects["globalTags"]["tags"] == [{"tag": "urn:li:tag:tier:1"}]


def test_idle_runs_are_forgotten_and_their_jobs_lineage_is_not(backend):
    send(backend, event("COMPLETE", 0, "batch-1", "stream", parent="app", inputs=["a"]))
    aged = "UPDATE openlineage_state SET touched_at = now() - interval '8' day"
    backend.storage.database.run(lambda tx: tx.execute(aged))
    send(backend, event("COMPLETE", 1, "batch-2", "stream", parent="app", inputs=["b"]))
    keys = [key for (key,) in rows(backend, 'SELECT "key" FROM openlineage_state')]
    assert [key.split(" ")[0] for key in keys if "ProcessInstance" in key] == [run_urn("batch-2")]
    assert lineage_in(aspects_of(backend, job_urn("stream")))["inputs"] == {
        dataset_urn("a"),
        dataset_urn("b"),
    }


def test_a_wrong_environment_stops_the_agent_and_fails_no_event(backend, monkeypatch):
    monkeypatch.setattr(backend, "settings", backend.settings.model_copy(update={"openlineage_env": "LIVE"}))
    with pytest.raises(Fatal, match="STREAMS_OPENLINEAGE_ENV"):
        send(backend)
