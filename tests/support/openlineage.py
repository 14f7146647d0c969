"""OpenLineage events for tests, and what the corpus's events state, worked out apart from the product."""

import json
import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from streams.kafka.messages.message import Message
from streams.model.queries.lineage import Direction, LineageQuery
from streams.service.integrations import openlineage_role
from streams.service.lineage.walks import walk
from streams.service.read.entities import get_entities
from tests.support.corpus import corpus_folder
from tests.support.stack import next_fetch

PRODUCER = "https://github.com/OpenLineage/OpenLineage/tree/1.53.0/integration/spark"

# A recording is one .jsonl file, or numbered .json files. Each has its orchestrator beside it.
RECORDINGS = {
    "airflow-bq": "airflow",
    "airflow-postgres": "airflow",
    "dbt-spark": "dbt",
    "debezium-running": "debezium",
    "flink-sql-kafka": "flink",
    "flink2-kafka-start": "flink",
    "hive-ctas": "hive",
    "run-flink-datastream": "flink",
    "run-flink-default-mode": "flink",
    "run-flink-fail": "flink",
    "run-flink-kafka-transport": "flink",
    "run-flink-sql": "flink",
    "run-spark-batch": "spark",
    "run-spark-fail": "spark",
    "run-spark-fail-slow-server": "spark",
    "run-spark-stream-http": "spark",
    "run-spark-stream-kafka": "spark",
    "run-spark-two-streams": "spark",
    "spark-bigquery": "spark",
    "spark-cll": "spark",
    "spark-databricks-merge": "spark",
    "spark-fail": "spark",
    "spark-glue": "spark",
    "spark-hdfs-clickhouse": "spark",
    "spark-mysql-redshift": "spark",
    "unknown-producer": "unknown",
}
# Every folder in the corpus that holds a table.
_TABLES = {
    "/data/warehouse/sales.db/revenue": "hive,sales.revenue",
    "/data/warehouse/sales.db/top": "hive,sales.top",
    "/tmp/cll_test/cll_source1": "hive,default.cll_source1",
    "/tmp/cll_test/cll_source2": "hive,default.cll_source2",
    "/tmp/cll_test/tbl1": "hive,default.tbl1",
    "/demo-warehouse/document": "hive,documentraw.document",
    "/sample_data/input_data.parquet": "glue,my_glue_database.my_glue_table",
    "mydata _output": "glue,my_glue_database.my_output_glue_table",
    "/user/hive/warehouse/mydatabase.db/source_table": "hive,mydatabase.source_table",
}
_BUCKETS = {
    "gs://mock-bucket": "gcs,mock-bucket/",
    "s3://my-bucket-test": "s3,my-bucket-test",
    "s3a://acryl-datahub-offline": "s3,acryl-datahub-offline",
    "s3a://aws-cloudtrail-logs-795586375822-837d93fd": "s3,aws-cloudtrail-logs-795586375822-837d93fd",
}


def recording_of(path):
    return re.sub(r"-\d$", "", path.stem)


def corpus_files():
    return sorted(corpus_folder("openlineage").glob("*.json*"))


def recorded_events(name):
    files = [path for path in corpus_files() if recording_of(path) == name]
    texts = [text for path in files for text in _texts(path)]
    return [
        json.JSONDecoder().raw_decode(text.strip())[0] for text in texts
    ]  # one file ends in a stray brace


def _texts(path):
    text = path.read_text(encoding="utf-8")
    return [line for line in text.split("\n") if line.strip()] if path.suffix == ".jsonl" else [text]


def stated_lineage(name):
    """By job. No recording has two parent runs of one job, so a job's lineage is all that its events say."""
    jobs = defaultdict(lambda: {"inputs": set(), "outputs": set(), "columns": set()})
    for each in recorded_events(name):
        job = jobs[job_urn(each["job"]["name"], each["job"]["namespace"], RECORDINGS[name])]
        job["inputs"] |= {_stated_urn(dataset) for dataset in each.get("inputs", [])}
        for output in each.get("outputs", []):
            job["outputs"].add(_stated_urn(output))
            for column, field in output.get("facets", {}).get("columnLineage", {}).get("fields", {}).items():
                target = column_urn(_stated_urn(output), column)
                job["columns"] |= {
                    (column_urn(_stated_urn(up), up["field"]), target) for up in field["inputFields"]
                }
    return dict(jobs)


def stated_results(name):
    """By run: how it ended, or None if it has not."""
    kinds = defaultdict(set)
    for each in recorded_events(name):
        kinds[run_urn(each["run"]["runId"])].add(each["eventType"])
    return {
        run: next((end for end in ("FAIL", "ABORT", "COMPLETE") if end in seen), None)
        for run, seen in kinds.items()
    }


def _stated_urn(dataset):
    prefix = _BUCKETS.get(dataset["namespace"], dataset["namespace"].split(":")[0] + ",")
    return (
        f"urn:li:dataset:(urn:li:dataPlatform:{_TABLES.get(dataset['name'], prefix + dataset['name'])},PROD)"
    )


def lineage_in(aspects):
    """A job's aspects in the form of `stated_lineage`."""
    aspect = aspects.get("dataJobInputOutput", {})
    entries = aspect.get("fineGrainedLineages", [])
    return {
        "inputs": {edge["destinationUrn"] for edge in aspect.get("inputDatasetEdges", [])},
        "outputs": {edge["destinationUrn"] for edge in aspect.get("outputDatasetEdges", [])},
        "columns": {
            (up, down) for entry in entries for up in entry["upstreams"] for down in entry["downstreams"]
        },
    }


def publish(backend, events, key=b"one partition"):
    values = [each if isinstance(each, bytes) else json.dumps(each).encode() for each in events]
    backend.publisher.publish(Message(backend.topics.openlineage, key, value) for value in values)


def send(backend, *events):
    publish(backend, events)
    openlineage_role.handle(backend, next_fetch(backend, "openlineage"))


def aspects_of(backend, urn):
    return get_entities(backend, [urn], latest_points=True)[urn].values()


def upstream_of(backend, urn):
    """The degree of each URN that the graph has upstream."""
    return {it.urn: it.degree for it in walk(backend, LineageQuery(urn, Direction.UPSTREAM)).results}


def job_urn(name, namespace="etl", orchestrator="spark"):
    return f"urn:li:dataJob:(urn:li:dataFlow:({orchestrator},{name.split('.')[0]},{namespace}),{name})"


def run_urn(run_id):
    return f"urn:li:dataProcessInstance:{run_id}"


def dataset_urn(name, platform="postgres"):
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},PROD)"


def column_urn(dataset, column):
    return f"urn:li:schemaField:({dataset},{column.replace('(', '%28').replace(')', '%29')})"


def dataset(name, namespace="postgres://db:5432", **facets):
    return {"namespace": namespace, "name": name, "facets": facets}


def changed(name, change, previous=None, namespace="postgres://db:5432", **facets):
    """A dataset with a lifecycle facet."""
    identifier = {"previousIdentifier": {"namespace": namespace, "name": previous}} if previous else {}
    return dataset(
        name, namespace, lifecycleStateChange={"lifecycleStateChange": change, **identifier}, **facets
    )


def dataset_event(second, described):
    return {"eventTime": event(None, second)["eventTime"], "dataset": described}


def with_job_facets(each, **facets):
    return each | {"job": each["job"] | {"facets": facets}}


def copied(*columns, source="a"):
    """A column lineage facet in which each column comes from the source's column of the same name."""
    return {"fields": {name: {"inputFields": [dataset(source) | {"field": name}]} for name in columns}}


def event(kind, second, run="r1", job="app.load", inputs=(), outputs=(), parent=None, **run_facets):
    """A run event, `second`s into 2026. A dataset may be given by its name alone."""
    if parent:
        run_facets["parent"] = {"run": {"runId": parent}, "job": {"namespace": "etl", "name": "app"}}
    return {
        "eventType": kind,
        "eventTime": (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=second)).isoformat(),
        "producer": PRODUCER,
        "run": {"runId": run, "facets": run_facets},
        "job": {"namespace": "etl", "name": job, "facets": {}},
        "inputs": [dataset(each) if isinstance(each, str) else each for each in inputs],
        "outputs": [dataset(each) if isinstance(each, str) else each for each in outputs],
    }
