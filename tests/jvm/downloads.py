"""The real JVM clients, fetched once into a folder of their own beside the local servers."""

import hashlib
import shutil
import subprocess
import sys

from streams.local.installer import install, maven

DATAHUB_CLIENT = ("io.acryl:datahub-client:0.8.45:jar", "org.slf4j:slf4j-simple:1.7.36:jar")
PYSPARK = "pyspark==4.3.0"
SPARK_PLUGINS = (
    "io.openlineage:openlineage-spark_2.13:1.53.0:jar",
    "org.apache.spark:spark-sql-kafka-0-10_2.13:4.3.0:jar",
)
FLINK = (
    "io.openlineage:openlineage-flink:1.53.0:jar",
    "org.apache.flink:flink-clients:2.2.1:jar",
    "org.apache.flink:flink-streaming-java:2.2.1:jar",
    "org.apache.flink:flink-connector-base:2.2.1:jar",
    "org.apache.flink:flink-connector-kafka:5.0.0-2.2:jar",
    "org.slf4j:slf4j-simple:1.7.36:jar",
)


def jars(artifacts):
    """A folder with these Maven artifacts and all that they need to run."""
    return _once(artifacts, lambda folder: maven.fetch(install.install().prefix, artifacts, folder))


def pyspark():
    """A folder to put on PYTHONPATH, so that Spark stays out of the project's environment."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-cache-dir", "--no-compile", PYSPARK]
    return _once((PYSPARK,), lambda folder: subprocess.run([*pip, "--target", folder], check=True))


def _once(contents, fetch):
    digest = hashlib.sha256(" ".join(contents).encode()).hexdigest()[:10]
    folder = install.cache_folder() / "jvm-tests" / digest
    if not (folder / ".finished").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        fetch(folder)
        (folder / ".finished").touch()
    return folder
