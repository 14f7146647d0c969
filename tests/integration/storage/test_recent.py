"""What `Recent` guarantees of points and runs. The diagnosis's tests cover its edges and versions."""

import time

from streams.model.pipeline.records import ChangeType, Proposal
from tests.support.diagnosis import job_run, profile, store_at, update
from tests.support.lineage import job, store, tables


def test_a_reading_is_the_field_itself_and_absent_where_it_says_nothing_of_the_table(backend):
    (table,) = tables("a")
    samples = [{"fieldPath": "f", "sampleValues": ['"rowCount":7,', '"type":"PARTITION"', "\0"]}]
    _, aspect, operation = update(table, 9, reported=10)
    store(
        backend,
        profile(table, 1, 1),
        profile(table, 2, 2**62, fieldProfiles=samples),
        profile(table, 3, -1),
        Proposal(
            "dataset", table, ChangeType.UPSERT, "datasetProfile", b'{"rowCount" : 8, "timestampMillis": 6}'
        ),
        profile(table, 4, 5, partitionSpec={"type": "PARTITION", "partition": "p"}),
        (table, "datasetProfile", {"timestampMillis": 5, "fieldProfiles": samples}),
        (table, aspect, operation | {"customProperties": {"lastUpdatedTimestamp": "1"}}),
    )
    with backend.storage.graph_snapshot() as work:
        ids = work.recent.ids([table, *tables("b")])
        counts = work.recent.readings(ids, "datasetProfile", "rowCount", 5, partitions=False)
        updates = work.recent.readings(ids, aspect, "lastUpdatedTimestamp", 4, partitions=True)

    assert [(it[0], it[2]) for it in counts[table]] == [(6, 8), (5, None), (4, None), (3, None), (2, 2**62)]
    assert [(it[0], it[2]) for it in updates[table]] == [(10, 9)]


def test_runs_come_last_stored_first_and_only_within_the_patterns(backend):
    template, now = job("load"), time.time_ns() // 1_000_000
    first, second, bare = (f"urn:li:dataProcessInstance:{name}" for name in ("first", "second", "bare"))
    store_at(backend, now - 30, *job_run(template, now - 500, "FAILURE", first))
    store_at(backend, now - 20, *job_run(template, now - 900, "SUCCESS", second), *job_run(job("\0"), now))
    store_at(backend, now - 10, job_run(template, now, urn=bare)[0])
    with backend.storage.graph_snapshot() as work:
        assert work.recent.runs([template, job("idle")], 2, None) == {
            template: [(0, now - 10, None, None), (now - 900, now - 20, "SUCCESS", None)]
        }
        assert work.recent.runs([template], 1, ["*first"]) == {
            template: [(now - 500, now - 30, "FAILURE", first)]
        }
