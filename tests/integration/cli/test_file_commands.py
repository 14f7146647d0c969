"""`ingest`, `failed` and `export` as a user runs them, on the shared stack."""

import json

from streams.service.read.entities import get_entities
from tests.support import datahub  # noqa: F401
from tests.support.files import upsert, write_lines
from tests.support.samples import STAMP, dataset, unique


def test_a_load_accounts_for_every_record_and_its_failures_can_be_followed_up(stack, tmp_path):
    platform = unique()
    urn = dataset("orders", platform)
    path = write_lines(
        tmp_path / "load.jsonl",
        upsert(urn, "status", {"removed": False}),
        upsert(urn, "status", {"removed": False}),
        upsert(urn, "ownership", {"owners": [{"owner": STAMP["actor"], "type": "OWNR"}]}),
        '{"entityType": "dataset", "score": NaN}',
        upsert(urn, "datasetProperties", {"description": "x" * 17_000_000}),
        {"bucket": 86_400_000, "duration": "DAY", "resource": urn, "metrics": {"totalSqlQueries": 3}},
    )
    done = stack.cli("ingest", path, "--wait", check=False)
    assert done.returncode == 1
    assert "2 applied, 1 unchanged, 3 failed" in done.stdout
    assert f'{path}, record 3 (line 3): owners[0].type: "OWNR" is not one of' in done.stderr
    assert f"{path}, record 4 (line 4): NaN" in done.stderr
    assert "the limit is 16777216" in done.stderr
    run = done.stdout.split("Run id: ")[1].split()[0]

    listed = stack.cli("failed", "list", "--run", run, "--json").json()
    (failure,) = listed["results"]
    assert (listed["total"], failure["urn"], failure["cause"]) == (1, urn, "invalid-aspect")
    assert "invalid-aspect: 1" in stack.cli("failed", "list", "--run", run).stdout
    assert '"type": "OWNR"' in stack.cli("failed", "show", failure["id"]).stdout

    again = stack.cli("failed", "replay", failure["id"], "--wait", "--json", check=False)
    assert (again.returncode, again.json()["replayed"], again.json()["failed"]) == (1, 1, 1)
    assert again.json()["failures"][0]["position"] == failure["position"]

    exported = json.loads(stack.cli("export", "-", "--platform", platform).stdout)
    assert [record["aspectName"] for record in exported] == [
        *("datasetKey", "browsePathsV2", "dataPlatformInstance", "status", "datasetUsageStatistics")
    ]


def test_what_precedes_the_cut_in_standard_input_is_published(stack):
    urns = [dataset(unique()) for _ in range(3)]
    text = json.dumps([upsert(urn, "status", {"removed": False}) for urn in urns])
    done = stack.cli("ingest", "-", "--wait", "--json", stdin=text[:-20], check=False)
    assert (done.returncode, done.json()["applied"]) == (1, 2)
    assert f"standard input: cut off at line 1, column {len(text) - 19}" in done.stderr
    assert "2 records were published" in done.stderr


def test_a_snapshot_from_the_real_emitter_is_stored_as_the_sdk_would_send_its_aspects(stack):
    from datahub.emitter.kafka_emitter import DatahubKafkaEmitter, KafkaEmitterConfig
    from datahub.emitter.mcp_builder import mcps_from_mce
    from datahub.metadata import schema_classes as sdk

    urn = f"urn:li:dataJob:(urn:li:dataFlow:(airflow,{unique()},PROD),load)"
    columns = sdk.FineGrainedLineageClass("FIELD_SET", "FIELD", confidenceScore=0.9)
    aspects = [
        sdk.DataJobInfoClass(name="Lädt", type="SPARK", created=sdk.TimeStampClass(5)),
        sdk.DataJobInputOutputClass([dataset("a")], [], fineGrainedLineages=[columns]),
        sdk.StatusClass(),
    ]
    event = sdk.MetadataChangeEventClass(
        sdk.DataJobSnapshotClass(urn, aspects), systemMetadata=sdk.SystemMetadataClass(runId="legacy")
    )
    topics = stack.backend.topics
    connection = {"bootstrap": stack.bootstrap, "schema_registry_url": stack.registry_url}
    routes = {"MetadataChangeProposal": topics.proposals, "MetadataChangeEvent": topics.snapshots}
    emitter = DatahubKafkaEmitter(KafkaEmitterConfig(connection=connection, topic_routes=routes))
    emitter.emit(event)
    emitter.flush()
    stack.wait()
    stored = get_entities(stack.backend, [urn])[urn].aspects
    for proposal in mcps_from_mce(event):
        assert stored[proposal.aspectName].value() == json.loads(proposal.make_mcp().aspect.value)
        assert stored[proposal.aspectName].run_id == "legacy"
