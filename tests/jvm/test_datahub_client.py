"""DataHub's published Java client, over both of its emitters."""

import json
import secrets

import pytest

from tests.jvm import downloads
from tests.support.openlineage import column_urn, dataset_urn, job_urn

pytestmark = [pytest.mark.jvm, pytest.mark.timeout(1200)]


@pytest.mark.parametrize("emitter", ["rest", "kafka"])
def test_a_java_program_creates_a_job_edits_its_lineage_and_reads_it_back(new_stack, java, emitter):
    # This client can send only to the topic of DataHub's own name.
    stack = new_stack(("writer", "api"), topic_proposals="MetadataChangeProposal_v1")
    program = java("DataJobLife", downloads.jars(downloads.DATAHUB_CLIENT))
    job = job_urn(f"harbour.{secrets.token_hex(4)}", "prod", "airflow")
    program(emitter, job, *([stack.url] if emitter == "rest" else [stack.bootstrap, stack.registry_url]))
    stack.wait()

    source, target = dataset_urn("in/kept", "s3"), dataset_urn("out/kept", "s3")
    assert json.loads(program("read", job, stack.url)) == {
        "name": "Größe 港",
        "description": "Counts ships",
        "properties": {"schedule": "daily", "retries": "3"},
        "tags": ["urn:li:tag:nightly"],
        "owners": ["urn:li:corpGroup:dock_team"],
        "terms": ["urn:li:glossaryTerm:Cargo"],
        "domains": ["urn:li:domain:harbour"],
        "inputDatasetEdges": [source],
        "outputDatasetEdges": [target],
        "inputDatajobEdges": ["urn:li:dataJob:(urn:li:dataFlow:(airflow,harbour,prod),kept)"],
        "inputFields": [column_urn(source, "a")],
        "outputFields": [column_urn(target, "b")],
        "columns": [f"[{column_urn(source, 'a')}] SUM 0.75 [{column_urn(target, 'b')}]"],
    }
