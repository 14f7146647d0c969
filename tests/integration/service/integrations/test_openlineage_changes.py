"""Drops, overlapping runs and deleted facets in the store, beside what people and other writers gave."""

import json
from pathlib import Path

import pytest
from openlineage.client.facet_v2 import documentation_job, ownership_job, sql_job, tags_job
from openlineage.client.serde import Serde

from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.service.pipeline.failures import list_failures
from streams.service.write.proposals import write
from streams.storage.ports.failures import Selection
from tests.support.openlineage import (
    aspects_of,
    changed,
    dataset,
    dataset_urn,
    event,
    job_urn,
    lineage_in,
    send,
    upstream_of,
    with_job_facets,
)
from tests.support.stack import drain

GONE = {"_deleted": True}


@pytest.fixture(autouse=True)
def no_event_is_refused(backend):
    yield
    assert list_failures(backend, Selection()).results == []


@pytest.fixture(params=["in one batch", "one by one"])
def deliver(request, backend):
    """Sends events. Its `name` keeps the two ways' entities apart."""

    def each_way(*events):
        for batch in [events] if request.param == "in one batch" else [[each] for each in events]:
            send(backend, *batch)

    each_way.name = f"{request.node.originalname[5:30]}-{request.param_index}"
    return each_way


def put(backend, urn, aspect, value, change_type=ChangeType.UPSERT, **metadata):
    write(
        backend, [propose(urn, aspect, value, change_type, metadata or None)], Origin("urn:li:corpuser:ann")
    )


def is_removed(backend, name):
    return aspects_of(backend, dataset_urn(name))["status"]["removed"]


def inputs_of(backend, job):
    return {urn.split(",")[1] for urn in lineage_in(aspects_of(backend, job_urn(job)))["inputs"]}


def done(second, job, *outputs, inputs=()):
    return event("COMPLETE", second, f"{job}-{second}", job, inputs, outputs)


def test_overlapping_runs_keep_each_others_lineage(backend):
    """Case 35."""
    send(
        backend,
        event("START", 0, "o1", "overlap", ["from1"], ["to1"]),
        event("START", 1, "o2", "overlap", ["from2"], ["to2"]),
        event("COMPLETE", 2, "o1", "overlap"),
        event("COMPLETE", 3, "o2", "overlap"),
    )
    drain(backend, "graph")
    assert dataset_urn("from1") in upstream_of(backend, dataset_urn("to1"))
    assert dataset_urn("from2") in upstream_of(backend, dataset_urn("to2"))
    send(backend, done(4, "overlap", "out3", inputs=["in3"]))
    assert inputs_of(backend, "overlap") == {"in3"}


def test_two_names_of_one_scheme_give_one_dataset(backend):
    """Case 36."""
    send(
        backend,
        done(0, "writes", dataset("public.t", "postgres://h:5432"), inputs=["source"]),
        done(1, "reads", "report", inputs=[dataset("public.t", "postgresql://h:5432")]),
    )
    drain(backend, "graph")
    upstream = upstream_of(backend, dataset_urn("report"))
    assert (upstream[dataset_urn("public.t")], upstream[dataset_urn("source")]) == (2, 4)


def test_what_a_person_removed_returns_only_with_a_new_write(backend, deliver):
    table = job = deliver.name
    deliver(done(5, job, table))
    put(backend, dataset_urn(table), "status", {"removed": True})
    deliver(
        done(1, job, changed(table, "CREATE")),
        done(6, job, inputs=[table]),
        event("START", 7, f"{job}-unfinished", job, outputs=[table]),
        done(8, job, changed(table, "DROP")),
        event("FAIL", 8, f"{job}-8", job),
        done(9, job, changed(table, "RENAME", "other")),
    )
    assert is_removed(backend, table)
    deliver(done(10, job, table))
    assert not is_removed(backend, table)


def test_a_late_failure_undoes_a_drop_and_a_read_leaves_a_restored_table(backend, deliver):
    table = job = deliver.name
    put(backend, dataset_urn(table), "status", {"removed": False}, pipelineName="connector")
    deliver(done(1, job, changed(table, "DROP")), event("FAIL", 1, f"{job}-1", job))
    assert not is_removed(backend, table)
    deliver(done(2, job, changed(table, "DROP")), done(3, job, inputs=[table]))
    assert is_removed(backend, table)
    put(backend, dataset_urn(table), "status", {"removed": False})
    deliver(done(4, job, inputs=[table]), done(2, job, changed(table, "DROP")))
    assert not is_removed(backend, table)


def test_a_jobs_deleted_facets_take_only_what_events_gave(backend, deliver):
    def with_facets(second, **mark):
        facets = {
            "documentation": documentation_job.DocumentationJobFacet("Loads", **mark),
            "sql": sql_job.SQLJobFacet("SELECT 1", **mark),
            "ownership": ownership_job.OwnershipJobFacet([ownership_job.Owner("ann")], **mark),
            "tags": tags_job.TagsJobFacet([tags_job.TagsJobFacetFields(key, key) for key in "abc"], **mark),
        }
        return with_job_facets(
            done(second, deliver.name), **{name: Serde.to_dict(it) for name, it in facets.items()}
        )

    job, stamp = job_urn(deliver.name), {"time": 1, "actor": "urn:li:corpuser:bot"}
    tags = [{"tag": "urn:li:tag:a"}, {"tag": "urn:li:tag:b", "attribution": stamp | {"source": job}}]
    owners = [{"owner": "urn:li:corpuser:ann", "type": "DATA_STEWARD"}]
    put(backend, job, "globalTags", {"tags": tags})
    put(backend, job, "ownership", {"owners": owners})
    deliver(with_facets(0))
    assert len(aspects_of(backend, job)["globalTags"]["tags"]) == 4
    deliver(with_facets(1, deleted=True), with_facets(2), with_facets(3, deleted=True))
    aspects = aspects_of(backend, job)
    assert (aspects["globalTags"]["tags"], aspects["ownership"]["owners"]) == (tags, owners)
    assert "dataTransformLogic" not in aspects and "description" not in aspects["dataJobInfo"]

    put(backend, job, "dataJobInfo", aspects["dataJobInfo"] | {"description": "Ann's"})
    put(backend, job, "dataTransformLogic", {"transforms": []})
    deliver(with_facets(4, deleted=True), with_facets(5, deleted=True))
    aspects = aspects_of(backend, job)
    assert "dataTransformLogic" in aspects and aspects["dataJobInfo"]["description"] == "Ann's"


def test_the_state_that_release_7b24121_stored_is_carried_on(backend):
    """The file holds the states and the last proposals that the release's translator made of these runs.

    In `app.overlap`, r1 (from 0 s, in1 to out1, with a description, a query and a tag) has not ended, and r2
    (1 to 2 s, in2 to out2) has. `app.child` wrote `rebuilt` until 50 s. d1 has started to drop `doomed`.
    """
    stored = json.loads(Path(__file__).with_name("openlineage_7b24121.json").read_bytes())
    states = {key: state.encode() for key, state in stored["states"]}
    backend.storage.run(lambda work: (work.openlineage.lock(states), work.openlineage.save(states)))
    proposals = [
        propose(urn, aspect, json.loads(value), ChangeType(change_type), metadata)
        for urn, aspect, change_type, metadata, value in stored["proposals"]
    ]
    write(backend, proposals, Origin())
    assert inputs_of(backend, "app.overlap") == {"in2"}

    third = event("COMPLETE", 3, "r3", "app.overlap", ["in3"])
    send(
        backend,
        with_job_facets(third, documentation=GONE, sql=GONE, tags=GONE),
        event("COMPLETE", 1, "d1", "app.drop"),
        done(20, "late", changed("rebuilt", "DROP")),
        event("START", 60, "c2", "app.child", ["in2"], parent="p2"),
    )
    job = aspects_of(backend, job_urn("app.overlap"))
    assert inputs_of(backend, "app.overlap") == {"in1", "in2", "in3"}
    assert len(lineage_in(job)["columns"]) == 1
    assert job["globalTags"]["tags"] == []
    assert "dataTransformLogic" not in job and "description" not in job["dataJobInfo"]
    assert is_removed(backend, "doomed") and not is_removed(backend, "rebuilt")
    assert inputs_of(backend, "app.child") == {"in2"}
    send(backend, event("COMPLETE", 4, "r1", "app.overlap"), done(5, "app.overlap", inputs=["in4"]))
    assert inputs_of(backend, "app.overlap") == {"in4"}
