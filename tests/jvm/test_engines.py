"""Real Spark and Flink jobs, reporting through OpenLineage's listeners."""

import os
import secrets
import subprocess
import sys
from pathlib import Path

import pytest
from confluent_kafka.admin import NewTopic

from streams.kafka.messages.message import Message
from streams.local.processes.ports import free_port
from tests.jvm import downloads
from tests.support.kafka import read_topic
from tests.support.openlineage import column_urn, dataset_urn, job_urn, upstream_of

pytestmark = [pytest.mark.jvm, pytest.mark.timeout(1800)]

WORDS = [b"dock", b"pier", b"quay"]


@pytest.fixture
def topics(stack):
    """A source topic with three words in it, and an empty sink."""
    admin, names = stack.backend.admin, [f"{kind}-{secrets.token_hex(4)}" for kind in ("words", "upper")]
    for future in admin.client.create_topics([NewTopic(name, 1) for name in names]).values():
        admin.result(future)
    stack.backend.publisher.publish(Message(names[0], None, word) for word in WORDS)
    yield names
    for future in admin.client.delete_topics(names).values():
        admin.result(future)


def check_stream(stack, job, source, sink):
    assert [record.value for record in read_topic(stack.backend, sink)] == [word.upper() for word in WORDS]
    assert upstream_of(stack.backend, dataset_urn(sink, "kafka")) == {job: 1, dataset_urn(source, "kafka"): 2}


def test_a_spark_batch_job_and_a_spark_stream_show_their_lineage(stack, topics, java_home, tmp_path):
    for name, rows in {"orders": "1,7,2.5\n2,7,4.0\n", "customers": "7,harbour\n"}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "part.csv").write_text(rows)
    wanted = (
        "openlineage-spark",
        "spark-sql-kafka",
        "spark-token-provider",
        "kafka-clients",
        "commons-pool2",
    )
    jars = [
        str(jar) for jar in downloads.jars(downloads.SPARK_PLUGINS).iterdir() if jar.name.startswith(wanted)
    ]
    spark = downloads.pyspark()
    environment = {"JAVA_HOME": java_home, "PYTHONPATH": spark, "SPARK_HOME": spark / "pyspark"}
    environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}
    program = Path(__file__).parent / "programs" / "spark_jobs.py"
    command = [sys.executable, program, stack.url, "etl", ",".join(jars), tmp_path, stack.bootstrap, *topics]
    done = subprocess.run(
        command, env={**os.environ, **environment}, cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-4000:]
    stack.wait()

    orders, customers, revenue = (
        dataset_urn(tmp_path / name, "file") for name in ("orders", "customers", "revenue")
    )
    upstream = upstream_of(stack.backend, revenue)
    assert {urn for urn, degree in upstream.items() if degree > 1} == {orders, customers}
    for column, source in {
        "total": column_urn(orders, "amount"),
        "customer": column_urn(customers, "name"),
    }.items():
        reached = upstream_of(stack.backend, column_urn(revenue, column))
        assert [urn for urn in reached if urn.startswith("urn:li:schemaField:")] == [source]
    check_stream(stack, job_urn("order_jobs.write_to_data_source_v2"), *topics)


def test_a_flink_job_shows_its_lineage(stack, topics, java):
    java("FlinkJob", downloads.jars(downloads.FLINK))(stack.url, "etl", stack.bootstrap, *topics, free_port())
    stack.wait()
    check_stream(stack, job_urn("Upper Clicks", "etl", "flink"), *topics)
