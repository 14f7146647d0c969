import json
import random
import re

import pytest

from streams.errors import Refusal
from streams.translate.openlineage.events import parse_event
from tests.support.corpus import corpus_folder
from tests.support.openlineage import (
    RECORDINGS,
    column_urn,
    corpus_files,
    dataset,
    dataset_urn,
    event,
    job_urn,
    recorded_events,
    recording_of,
    run_urn,
    stated_lineage,
    stated_results,
)
from tests.support.openlineage_replay import JOB, RUN, Replay, every_order


def test_every_corpus_file_has_an_expectation():
    assert {recording_of(path) for path in corpus_files()} == set(RECORDINGS)
    assert sum(len(recorded_events(name)) for name in RECORDINGS) == 171


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_gives_what_its_events_state_in_order_shuffled_and_repeated(name):
    events = recorded_events(name)
    ordered = Replay(events).check_valid()
    jobs = [urn for urn in ordered.aspects if urn.startswith("urn:li:dataJob:")]
    assert {job: ordered.lineage(job) for job in jobs} == stated_lineage(name)
    assert {run: ordered.result(run) for run in stated_results(name)} == stated_results(name)
    assert [proposal for each in events for proposal in ordered.send(each)] == []
    shuffles = [random.Random(seed).sample(events * 2, len(events) * 2) for seed in range(3)]
    for order in [events[::-1], *shuffles]:
        assert Replay(order).jobs_and_runs() == ordered.jobs_and_runs()


def test_urns_are_those_of_datahubs_converter():
    lines = (
        (corpus_folder("java-sdk") / "openlineage-proposals.jsonl").read_text(encoding="utf-8").splitlines()
    )
    for converted in map(json.loads, lines[:2]):
        ours = Replay([json.loads((corpus_folder("openlineage") / converted["file"]).read_bytes())])
        assert set(ours.aspects) == {proposal["entityUrn"] for proposal in converted["proposals"]}


@pytest.mark.parametrize(
    ("namespace", "name", "options", "expected"),
    [
        ("s3a://bucket", "/a b/c/", {}, "s3,bucket/a b/c,PROD"),
        ("abfss://box@acct.dfs.core.windows.net", "x", {}, "abs,box@acct.dfs.core.windows.net/x,PROD"),
        ("sqlserver://host", "Db.dbo.T", {}, "mssql,Db.dbo.T,PROD"),
        ("awsathena://host", "db.t", {"env": "DEV"}, "athena,db.t,DEV"),
        ("mssql://host", "Db.dbo.T", {}, "mssql,Db.dbo.T,PROD"),
        ("jdbc:PostgreSQL://h:5432", "db.s.T", {}, "postgres,db.s.T,PROD"),
        ("jdbc:oracle:thin://h:1521", "s.t", {}, "oracle,s.t,PROD"),
        ("own:queue://h:1", "t", {}, "own:queue,t,PROD"),
        ("postgresql", "t", {}, "postgres,t,PROD"),
        ("arn:aws:glue:eu-west-1:123", "table/db/t", {}, "glue,db.t,PROD"),
        ("azurekusto://c.kusto.windows.net", "db/t", {}, "kusto,db.t,PROD"),
        ("unitycatalog://host", "c.s.t", {}, "databricks,c.s.t,PROD"),
        ("bigquery", "p.d.t", {}, "bigquery,p.d.t,PROD"),
        ("hdfs://node:9820", "/a/b", {}, "hdfs,/a/b,PROD"),
        ("file://", "/tmp/a.csv", {}, "file,/tmp/a.csv,PROD"),
        ("file:///", "tmp/a/", {}, "file,/tmp/a,PROD"),
        ("file:/tmp", "a", {}, "file,/tmp/a,PROD"),
        ("file://", "relative/a", {}, "file,relative/a,PROD"),
        ("file://host", "/tmp/a", {}, "file,host/tmp/a,PROD"),
        ("postgresql://h:1", "t", {"instances": {"postgres://h:1": "eu"}}, "postgres,eu.t,PROD"),
        ("postgres://h:1", "t", {"instances": {"postgresql://H:1/": "eu"}}, "postgres,eu.t,PROD"),
        ("postgres://h:2", "t", {"instances": {"postgresql://h:1": "eu"}}, "postgres,t,PROD"),
        ("s3a://b", "k", {"instances": {"s3a://b": "one", "s3://b": "two"}}, "s3,one.b/k,PROD"),
        ("file", "/data/a(1),b", {}, "file,/data/a%281%29%2Cb,PROD"),
        (
            "mysql://one:3306",
            "Db.T",
            {"lowercase": True, "instances": {"mysql://one:3306": "eu"}},
            "mysql,eu.db.t,PROD",
        ),
        (
            "mysql://two:3306",
            "t",
            {"dataset_instance": "us", "instances": {"mysql://one": "eu"}},
            "mysql,us.t,PROD",
        ),
        (
            "s3://b",
            "Sales/dt=1",
            {"lowercase": True, "partition_pattern": re.compile("dt=.*")},
            "s3,b/Sales,PROD",
        ),
    ],
)
def test_dataset_names(namespace, name, options, expected):
    replay = Replay([event("START", 0, inputs=[dataset(name, namespace)])], **options).check_valid()
    assert replay.lineage()["inputs"] == {f"urn:li:dataset:(urn:li:dataPlatform:{expected})"}


def test_long_and_odd_names_give_valid_and_distinct_urns():
    names = ["港" * 900 + "a", "港" * 900 + "b", "nul\0␟ "]
    replay = Replay([event("START", 0, run="(x) ", job="." + "j" * 3000, inputs=names)]).check_valid()
    [job] = [urn for urn in replay.aspects if urn.startswith("urn:li:dataJob:")]
    assert len(replay.lineage(job)["inputs"]) == 3


@pytest.mark.parametrize("ending", ["FAIL", "ABORT"])
@pytest.mark.parametrize("completed_at", [4.999, 5, 5.013])
def test_a_failure_sticks_and_keeps_its_partial_lineage(ending, completed_at):
    start = event("START", 0, inputs=["a"], outputs=["b"])
    failure = event(ending, 5, errorMessage={"message": "bad order"})
    for replay in every_order(start, failure, event("COMPLETE", completed_at)):
        assert sorted(str(point.get("result", {}).get("type")) for point in replay.points[RUN]) == [
            "FAILURE",
            "None",
        ]
        assert replay.result() == ending
        assert replay.tables() == [["a"], ["b"]]
        assert replay.aspects[RUN]["dataProcessInstanceProperties"]["customProperties"] == {
            "errorMessage": "bad order"
        }


def test_a_run_that_starts_and_ends_in_one_millisecond_has_ended():
    assert {replay.result() for replay in every_order(event("START", 1), event("COMPLETE", 1))} == {
        "COMPLETE"
    }


def test_running_events_add_no_point_and_move_no_creation_time():
    replay = Replay([event("START", 0, inputs=["a"])])
    before = json.dumps(replay.jobs_and_runs())
    replay.send(event("RUNNING", 60))
    assert json.dumps(replay.jobs_and_runs()) == before


def test_times_are_compared_as_times_and_not_as_text():
    first = event("COMPLETE", 0, inputs=["a"]) | {"eventTime": "2026-01-01T00:00:39.4Z"}
    second = event("START", 0, run="r2", inputs=["b"]) | {"eventTime": "2025-12-31T19:00:39.401000001-05:00"}
    assert [replay.tables() for replay in every_order(first, second)] == [[["b"], []]] * 2


def test_lineage_is_the_union_of_the_runs_under_the_newest_parent():
    for replay in every_order(
        event("COMPLETE", 0, run="r0", parent="yesterday", inputs=["gone"]),
        event("START", 10, run="r1", parent="today", inputs=["a"], outputs=["b"]),
        event("START", 11, run="r2", parent="today", inputs=["c"]),
        event("COMPLETE", 12, run="r2", outputs=["d"]),
    ):
        assert replay.tables() == [["a", "c"], ["b", "d"]]
        assert replay.aspects[RUN]["dataProcessInstanceRelationships"]["parentInstance"] == run_urn("today")


@pytest.mark.parametrize("parent", ["application", None])
def test_the_state_of_an_endless_stream_stops_growing_but_for_its_runs(parent):
    def size_after(batches):
        source = dataset("/in", "file")
        events = [
            event("START", n, run=f"{n:05}", parent=parent, inputs=[source]) for n in range(2 * batches)
        ]
        states = Replay(events).states
        return sum(len(state) for key, state in states.items() if "dataProcessInstance" not in key)

    assert size_after(15) == size_after(60)


def test_micro_batches_can_be_left_out_unless_they_fail():
    events = [event("COMPLETE", 0, parent="p", inputs=["a"]), event("FAIL", 1, run="r2", parent="p")]
    for each in events:
        each["job"]["facets"]["jobType"] = {"processingType": "STREAMING"}
    replay = Replay(events, micro_batch_runs=False)
    assert [urn for urn in replay.aspects if "ProcessInstance" in urn] == [run_urn("r2")]
    assert replay.tables() == [["a"], []]


def test_a_run_is_filed_under_its_engine_whichever_event_names_it():
    start = event("START", 0, processing_engine={"name": "Beam"})
    for replay in every_order(start, event("COMPLETE", 1, inputs=["a"])):
        live = [urn for urn, aspects in replay.aspects.items() if aspects.get("status") == {"removed": False}]
        assert [urn for urn in live if "dataJob" in urn or "spark" in urn] == [
            job_urn("app.load", "etl", "beam")
        ]
        assert replay.tables(job_urn("app.load", "etl", "beam")) == [["a"], []]
        assert replay.tables() == [[], []]


def test_one_run_id_in_two_jobs_mixes_nothing():
    replay = Replay([event("START", 0, inputs=["a"]), event("START", 1, job="other", inputs=["b"])])
    assert (replay.tables(), replay.tables(job_urn("other"))) == ([["a"], []], [["b"], []])


def test_an_unknown_producer_and_a_missing_event_type_are_accepted():
    bare = {
        "eventTime": "2026-01-01T00:00:00",
        "run": {"runId": "r1"},
        "job": {"namespace": "etl", "name": "j"},
    }
    replay = Replay(
        [bare | {"inputs": [dataset("a")]}, bare | {"eventType": "OTHER", "outputs": [dataset("b")]}]
    )
    assert replay.check_valid().tables(job_urn("j", "etl", "openlineage")) == [["a"], ["b"]]
    assert replay.points[RUN] == []


def test_job_and_dataset_events_need_no_run():
    static = [{**event(None, second, inputs=[name]), "run": None} for second, name in enumerate("ab")]
    fields = [
        {"name": "p", "type": "STRUCT", "description": "Price", "fields": [{"name": "n", "type": "INT32"}]}
    ]
    described = {"eventTime": "2026-01-01T00:00:00Z", "dataset": dataset("c", schema={"fields": fields})}
    for replay in every_order(*static, described):
        assert replay.check_valid().tables() == [["b"], []]
        stored = replay.aspects[dataset_urn("c")]["schemaMetadata"]["fields"]
        assert [
            (field["fieldPath"], *field["type"]["type"], field.get("description")) for field in stored
        ] == [
            ("p", "com.linkedin.schema.RecordType", "Price"),
            ("p.n", "com.linkedin.schema.NumberType", None),
        ]


def test_a_writers_schema_is_preferred_to_a_readers():
    def topic(column):
        return dataset("t", "kafka://broker", schema={"fields": [{"name": column}]})

    for replay in every_order(
        event("START", 0, outputs=[topic("id")]), event("START", 1, "r2", inputs=[topic("value")])
    ):
        [field] = replay.aspects[dataset_urn("t", "kafka")]["schemaMetadata"]["fields"]
        assert field["fieldPath"] == "id"


def test_a_folder_becomes_its_table_for_jobs_that_named_it_earlier():
    links = {"identifiers": [{"namespace": "file:/w", "name": "db.t", "type": "TABLE"}]}
    writer = event("START", 1, "r2", "writer", outputs=[dataset("/w/t", "file", symlinks=links)])
    for replay in every_order(event("START", 0, inputs=[dataset("/w/t", "file")]), writer):
        assert replay.lineage()["inputs"] == {dataset_urn("db.t", "hive")}
        assert replay.aspects[RUN]["dataProcessInstanceInput"] == {"inputs": [dataset_urn("db.t", "hive")]}


def test_filter_columns_are_input_fields_and_feed_every_column_only_on_request():
    def source(field, subtype):
        return {**dataset("a"), "field": field, "transformations": [{"type": "X", "subtype": subtype}]}

    facet = {"fields": {"y": {"inputFields": [source("x", "SUM")]}}, "dataset": [source("day", "FILTER")]}
    events = [event("START", 0, inputs=["a"], outputs=[dataset("b", columnLineage=facet)])]
    day, x = (column_urn(dataset_urn("a"), name) for name in ("day", "x"))
    for indirect, upstreams, operation in ((False, [x], "X:SUM"), (True, [day, x], "X:FILTER,X:SUM")):
        aspect = Replay(events, indirect_columns=indirect).check_valid().aspects[JOB]["dataJobInputOutput"]
        [entry] = aspect["fineGrainedLineages"]
        assert (entry["upstreams"], entry["transformOperation"]) == (upstreams, operation)
        assert aspect["inputDatasetFields"] == [day]


def test_statistics_are_recorded_but_a_failed_run_wrote_nothing():
    source = dataset("a") | {
        "inputFacets": {"dataQualityMetrics": {"rowCount": 9, "columnMetrics": {"x": {"nullCount": 1}}}}
    }
    target = dataset("b") | {"outputFacets": {"outputStatistics": {"rowCount": 7}}}
    replay = Replay([event("COMPLETE", 1, inputs=[source], outputs=[target])]).check_valid()
    assert [(each["operationType"], each["numAffectedRows"]) for each in replay.points[dataset_urn("b")]] == [
        ("INSERT", 7)
    ]
    replay.send(event("FAIL", 1))
    assert replay.points[dataset_urn("b")] == []
    assert [each["fieldProfiles"] for each in replay.points[dataset_urn("a")]] == [
        [{"fieldPath": "x", "nullCount": 1}]
    ]


@pytest.mark.parametrize("tags", ["['a/b', \"it's\"]", ["a/b", "it's"]])
def test_airflow_tags_come_as_text_or_as_an_array(tags):
    replay = Replay([event("START", 0, airflow={"dag": {"tags": tags}})])
    assert [path for _, _, path in replay.patches] == ["/tags/urn:li:tag:a~1b", "/tags/urn:li:tag:it's"]


@pytest.mark.parametrize("odd", [7, "text", [1], {"owners": 3, "tags": [4], "dag": [], "name": {}, "run": 1}])
def test_descriptive_facets_of_any_shape_lose_no_lineage(odd):
    names = "parent airflow processing_engine errorMessage ownership tags sql jobType documentation"
    facets = dict.fromkeys(names.split(), odd)
    each = event("COMPLETE", 0, inputs=[dataset("a", **facets) | {"inputFacets": odd}])
    each["run"]["facets"] = each["job"]["facets"] = facets
    assert Replay([each]).check_valid().tables() == [["a"], []]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "truncated"),
        (b'{"eventTime": "\xff"}', "UTF-8"),
        (b"[]", "Expected `object`"),
        (b'{"x":' + b"[" * 1_000_000, "nested too deeply"),
        ({"eventTime": "noon"}, "ISO 8601"),
        ({"eventType": "DONE"}, "eventType"),
        ({"job": None}, "no `job`"),
        ({"job": None, "run": None}, "neither"),
        ({"run": {}}, "runId"),
        ({"inputs": [{"namespace": "db", "name": " "}]}, "inputs[0].name"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_event_is_refused_with_the_reason(data, reason):
    with pytest.raises(Refusal, match=re.escape(reason)):
        parse_event(data if isinstance(data, bytes) else json.dumps(event("START", 0) | data).encode())
