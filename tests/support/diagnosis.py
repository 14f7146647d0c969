"""A catalogue's past: runs, updates and profiles, each as the arguments of `propose`, stored at any time."""

from unittest.mock import patch

from streams.storage.sql.pipeline.journal import SqlJournal
from tests.support.lineage import store
from tests.support.samples import unique


def store_at(backend, time, *changes):
    """Stores them as if the database's clock showed this time in ms. Store an entity's past in order."""
    with patch.object(SqlJournal, "current_clock", lambda _: time * 1000):
        return store(backend, *changes)


def job_run(template, time, result="SUCCESS", urn=None):
    urn = urn or f"urn:li:dataProcessInstance:{unique()}{unique()}"
    ending = {"status": "COMPLETE", "result": {"type": result, "nativeResultType": "airflow"}}
    return [
        (urn, "dataProcessInstanceRelationships", {"parentTemplate": template, "upstreamInstances": []}),
        (urn, "dataProcessInstanceRunEvent", {"timestampMillis": time - 60_000, "status": "STARTED"}),
        (urn, "dataProcessInstanceRunEvent", {"timestampMillis": time, **ending}),
    ]


def profile(table, time, rows, **more):
    return table, "datasetProfile", {"timestampMillis": time, "rowCount": rows, **more}


def update(table, time, reported=None):
    value = {"timestampMillis": reported or time, "lastUpdatedTimestamp": time, "operationType": "INSERT"}
    return table, "operation", value
