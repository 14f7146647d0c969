"""A job's lineage from events, beside that of other pipelines and of people."""

from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.model.queries.lineage import Link
from streams.service.admin.upgrades import run_upgrades
from streams.service.curation.lineage_edits import edit_lineage
from streams.service.write.proposals import write
from tests.support.openlineage import (
    aspects_of,
    copied,
    dataset,
    dataset_urn,
    event,
    job_urn,
    lineage_in,
    send,
)

ASPECT = "dataJobInputOutput"
WRITERS = ("none", "pipeline", "person", "patch")


def run_all(backend, second, source):
    """Each job copies a column of the source."""
    outputs = [dataset("out", columnLineage=copied("x", source=source))]
    send(backend, *(event("COMPLETE", second, f"{job}-{second}", job, [source], outputs) for job in WRITERS))


def add_others(backend):
    """Gives each job the input `theirs`, by the kind of writer that it is named for."""
    edge = {"destinationUrn": (theirs := dataset_urn("theirs"))}
    whole = {"inputDatasets": [], "outputDatasets": [], "inputDatasetEdges": [edge]}
    patch = [{"op": "add", "path": f"/inputDatasetEdges/{theirs}", "value": edge}]
    proposals = [
        propose(theirs, "status", {"removed": False}),
        propose(job_urn("pipeline"), ASPECT, whole, system_metadata={"pipelineName": "scheduler"}),
        propose(job_urn("patch"), ASPECT, patch, ChangeType.PATCH),
    ]
    write(backend, proposals, Origin())
    edit_lineage(backend, [Link(theirs, job_urn("person"))], [], Origin("urn:li:corpuser:ann"))


def check_only_new_and_theirs(backend):
    for job in WRITERS:
        lineage = lineage_in(aspects_of(backend, job_urn(job)))
        expected = {"new"} if job == "none" else {"new", "theirs"}
        assert {urn.split(",")[1] for urn in lineage["inputs"]} == expected, job
        assert [upstream.split(",")[1] for upstream, _ in lineage["columns"]] == ["new"], job


def test_a_run_replaces_the_edges_of_earlier_runs_and_no_others(backend):
    run_all(backend, 0, "old")
    add_others(backend)
    assert dataset_urn("old") in lineage_in(aspects_of(backend, job_urn("pipeline")))["inputs"]
    run_all(backend, 1, "new")
    check_only_new_and_theirs(backend)
    assert "lineageProvenance" not in aspects_of(backend, job_urn("none"))


def test_it_does_so_too_in_jobs_that_were_stored_with_no_merging(new_backend, monkeypatch):
    backend = new_backend()
    with monkeypatch.context() as before:
        unmerged = backend.settings.model_copy(update={"pipeline_lineage": "replace"})
        before.setattr(backend, "settings", unmerged)
        run_all(backend, 0, "old")
        add_others(backend)
    backend.storage.database.run(lambda tx: tx.execute("DELETE FROM upgrade"))
    run_upgrades(backend)
    run_all(backend, 1, "new")
    check_only_new_and_theirs(backend)
