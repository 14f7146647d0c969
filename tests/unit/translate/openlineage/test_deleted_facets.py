import pytest

from tests.support.openlineage import copied, dataset, dataset_event, dataset_urn, event, with_job_facets
from tests.support.openlineage_replay import JOB, Replay, every_order

GONE = {"_deleted": True}
SCHEMA = {"fields": [{"name": "x"}]}


def on_job(name, second, facet):
    return with_job_facets(event("START", second, f"at-{second}"), **{name: facet})


def on_dataset(name, second, facet):
    return event("START", second, f"at-{second}", outputs=[dataset("t", **{name: facet})])


@pytest.mark.parametrize(
    ("send", "urn", "name", "facet"),
    [
        (on_job, JOB, "documentation", {"description": "Loads"}),
        (on_job, JOB, "sql", {"query": "SELECT 1"}),
        (on_job, JOB, "jobType", {"jobType": "QUERY", "processingType": "BATCH"}),
        (on_dataset, dataset_urn("t"), "documentation", {"description": "Orders"}),
        (on_dataset, dataset_urn("t"), "schema", SCHEMA),
        (on_dataset, JOB, "columnLineage", copied("x") | {"dataset": [dataset("a") | {"field": "day"}]}),
    ],
)
@pytest.mark.parametrize("repeats_content", [False, True])
def test_a_deleted_facet_is_gone_until_a_later_event_gives_it(send, urn, name, facet, repeats_content):
    given, deleted = send(name, 0, facet), send(name, 1, GONE | (facet if repeats_content else {}))
    without, held = (Replay([each]).aspects[urn] for each in (send(name, 0, None), given))
    assert without != held
    for replay in every_order(given, deleted):
        assert replay.check_valid().aspects[urn] == without
    for replay in every_order(given, deleted, send(name, 2, facet | {"_deleted": False})):
        assert replay.aspects[urn] == held


def test_a_deleted_schema_takes_a_readers_with_it():
    read = event("START", 0, inputs=[dataset("t", schema=SCHEMA)])
    for replay in every_order(read, dataset_event(1, dataset("t", schema=GONE))):
        assert "schemaMetadata" not in replay.aspects[dataset_urn("t")]


def test_deleted_column_lineage_takes_only_the_earlier_edges_into_that_dataset():
    outputs = [dataset("t", columnLineage=copied("old")), dataset("u", columnLineage=copied("other"))]
    for replay in every_order(
        event("START", 0, inputs=["a"], outputs=outputs),
        dataset_event(1, dataset("t", columnLineage=GONE)),
        event("COMPLETE", 2, outputs=[dataset("t", columnLineage=copied("new"))]),
    ):
        assert {down.rpartition(",")[2] for _, down in replay.lineage()["columns"]} == {"new)", "other)"}
        assert replay.tables() == [["a"], ["t", "u"]]


def test_a_folder_whose_symlink_is_deleted_is_a_folder_again():
    links = {"identifiers": [{"namespace": "file:/w", "name": "db.t", "type": "TABLE"}]}
    for replay in every_order(
        dataset_event(0, dataset("/w/t", "file", symlinks=links)),
        event("START", 1, inputs=[dataset("/w/t", "file")]),
        dataset_event(2, dataset("/w/t", "file", symlinks=links | GONE)),
    ):
        assert replay.tables() == [["/w/t"], []]
        assert replay.aspects[dataset_urn("/w/t", "file")]["status"] == {"removed": False}


def test_a_run_records_no_measure_from_a_facet_that_it_deleted():
    def named(kind, second, mark):
        source = dataset("a", dataQualityMetrics={"rowCount": 9} | mark)
        target = dataset("t", lifecycleStateChange={"lifecycleStateChange": "ALTER"} | mark)
        return event(kind, second, inputs=[source], outputs=[target])

    for replay in every_order(named("START", 0, {}), named("COMPLETE", 1, GONE)):
        assert replay.points[dataset_urn("a")] == replay.points[dataset_urn("t")] == []
