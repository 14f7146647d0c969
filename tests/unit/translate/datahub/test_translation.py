import io
import json

import fastavro
import pytest

from streams.errors import Refusal
from streams.model.metamodel.loading import load_model
from streams.model.pipeline.records import PATCH_TYPE, ChangeType, Proposal, propose
from streams.model.validation.validator import validate
from streams.translate.datahub.proposals import json_of_proposal, proposal_of_json
from streams.translate.datahub.snapshots import proposals_of_event, proposals_of_snapshot
from streams.translate.datahub.usage import proposal_of_usage
from streams.translate.files.records import proposals_of_record

AVRO = "com.linkedin.pegasus2avro"
DATASET = "urn:li:dataset:(urn:li:dataPlatform:hive,db.orders,PROD)"
STAMP = {"time": 1, "actor": "urn:li:corpuser:etl"}
STATUS = {
    "entityType": "dataset",
    "entityUrn": DATASET,
    "changeType": "UPSERT",
    "aspectName": "status",
    "aspect": {"json": {"removed": False}},
}


def values(proposals):
    return {each.aspect: json.loads(each.payload) for each in proposals}


def through_avro(kind, aspect_name, aspect):
    model = load_model()
    schema = model.envelopes["MetadataChangeEvent"]
    snapshot = {"urn": "urn:li:any:x", "aspects": [(f"{AVRO}.{aspect_name}", aspect)]}
    event = {
        "proposedSnapshot": (f"{AVRO}.metadata.snapshot.{kind}Snapshot", snapshot),
        "systemMetadata": {"runId": "nightly", "aspectCreated": STAMP},
    }
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, schema, event)
    decoded = fastavro.schemaless_reader(io.BytesIO(buffer.getvalue()), schema, return_named_type=True)
    (proposal,) = proposals_of_event(model, decoded)
    assert proposal.system_metadata["runId"] == "nightly"
    assert proposal.system_metadata["aspectCreated"] == STAMP
    return json.loads(proposal.payload)


def from_file(aspect_name, aspect):
    snapshot = {"urn": DATASET, "aspects": [{f"{AVRO}.{aspect_name}": aspect}]}
    record = {"proposedSnapshot": {f"{AVRO}.metadata.snapshot.DatasetSnapshot": snapshot}}
    (proposal,) = proposals_of_record(load_model(), record)
    return json.loads(proposal.payload)


def test_avro_unions_get_the_keys_that_payloads_use():
    job = through_avro("DataJob", "datajob.DataJobInfo", {"name": "j", "type": ("string", "SQL")})
    assert job == {"customProperties": {}, "name": "j", "type": {"string": "SQL"}}
    enum = "datajob.azkaban.AzkabanJobType"
    job = through_avro("DataJob", "datajob.DataJobInfo", {"name": "j", "type": (f"{AVRO}.{enum}", "SQL")})
    assert job["type"] == {f"com.linkedin.{enum}": "SQL"}
    stamps = {"created": STAMP, "lastModified": STAMP}
    chart = {"title": "t", "description": "", "lastModified": stamps, "inputs": [DATASET]}
    assert through_avro("Chart", "chart.ChartInfo", chart)["inputs"] == [{"string": DATASET}]


def test_a_union_with_aliases_loses_its_discriminator():
    cost = {"costType": "ORG_COST_TYPE", "cost": {"costCode": "x", "fieldDiscriminator": "costCode"}}
    assert through_avro("MLModel", "common.Cost", cost)["cost"] == {"costCode": "x"}
    assert from_file("common.Cost", cost)["cost"] == {"costCode": "x"}


def test_a_32_bit_float_reads_as_it_was_written():
    column = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD", "confidenceScore": 0.9}
    lineage = {"upstreams": [], "fineGrainedLineages": [column]}
    assert through_avro("Dataset", "dataset.UpstreamLineage", lineage) == lineage


def test_optional_values_may_be_wrapped_as_in_avro_json():
    wrapped = {
        "description": {"string": "Orders"},
        "created": {f"{AVRO}.common.TimeStamp": {"time": 1, "actor": None}},
        "customProperties": {"map": "kept"},
        "uri": None,
    }
    assert from_file("dataset.DatasetProperties", wrapped) == {
        "description": "Orders",
        "created": {"time": 1},
        "customProperties": {"map": "kept"},
    }


def test_a_restli_snapshot_gives_an_upsert_for_each_aspect_even_an_unknown_one():
    aspects = [{"com.linkedin.common.Status": {"removed": True, "newer": 1}}, {"org.example.Other": {}}]
    snapshot = {
        "com.linkedin.metadata.snapshot.CorpUserSnapshot": {"urn": "urn:li:corpuser:etl", "aspects": aspects}
    }
    proposals = proposals_of_snapshot(load_model(), snapshot, {"runId": "r"})
    assert values(proposals) == {"status": {"removed": True, "newer": 1}, "org.example.Other": {}}
    assert {(each.entity_type, each.change_type, each.system_metadata["runId"]) for each in proposals} == {
        ("corpuser", ChangeType.UPSERT, "r")
    }


def test_usage_becomes_a_valid_timeseries_point():
    metrics = {
        "totalSqlQueries": 3,
        "topSqlQueries": None,
        "users": [{"user": "urn:li:corpuser:etl", "count": 2}, {"count": 1, "userEmail": "bi@example.com"}],
        "fields": [{"fieldName": "id", "count": 3}],
    }
    proposal = proposal_of_usage({"bucket": 5.0, "duration": "DAY", "resource": DATASET, "metrics": metrics})
    point = {
        "timestampMillis": 5,
        "eventGranularity": {"unit": "DAY", "multiple": 1},
        "totalSqlQueries": 3,
        "userCounts": [
            {"user": "urn:li:corpuser:etl", "count": 2},
            {"user": "urn:li:corpuser:unknown", "count": 1, "userEmail": "bi@example.com"},
        ],
        "fieldCounts": [{"fieldPath": "id", "count": 3}],
    }
    assert (proposal.urn, values([proposal])) == (DATASET, {"datasetUsageStatistics": point})
    assert validate(load_model(), load_model().aspects[proposal.aspect], point).unknown_fields == 0


def test_a_patch_in_a_file_gets_the_content_type_of_a_patch():
    assert (
        proposal_of_json(STATUS | {"changeType": "PATCH", "aspect": {"json": []}}).content_type == PATCH_TYPE
    )


def test_system_metadata_may_come_as_text():
    proposal = proposal_of_json(
        STATUS | {"systemMetadata": '{"runId": "r", "lastObserved": 0, "version": null}'}
    )
    assert proposal.system_metadata == {"runId": "r", "lastObserved": 0}


@pytest.mark.parametrize(
    "proposal",
    [
        propose(DATASET, "status", {"removed": True}, system_metadata={"runId": "r"}, headers={"a": "b"}),
        propose(DATASET, "status", [{"op": "remove", "path": "/removed"}], ChangeType.PATCH),
        propose(DATASET, "status", None, ChangeType.DELETE),
        Proposal("tag", None, ChangeType.UPSERT, "status", b"not JSON", key_payload=b'{"name":"a"}'),
        Proposal("tag", "urn:li:tag:a", ChangeType.UPSERT, "status", b"{}", "text/plain"),
    ],
)
def test_a_proposal_survives_being_written_to_a_file(proposal):
    assert proposal_of_json(json.loads(json.dumps(json_of_proposal(proposal)))) == proposal


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ([STATUS], "a record must be an object, not an array"),
        ({"name": "x"}, "not a proposal"),
        (STATUS | {"changeType": "upsert"}, 'changeType: "upsert" is not one of UPSERT'),
        (STATUS | {"entityType": None}, "entityType: this required field is missing"),
        (STATUS | {"entityUrn": 7}, "entityUrn: expected a string, not 7"),
        (STATUS | {"aspect": {"removed": True}}, 'aspect: expected {"json"'),
        (STATUS | {"headers": {"a": 1}}, 'headers["a"]: expected a string'),
        (
            STATUS | {"systemMetadata": {"lastObserved": "now"}},
            "systemMetadata.lastObserved: expected a whole",
        ),
        (STATUS | {"systemMetadata": {"lastObserved": 2**63}}, "systemMetadata.lastObserved: this number"),
        (STATUS | {"systemMetadata": {"aspectCreated": {"time": 1}}}, "systemMetadata.aspectCreated.actor: "),
        ({"proposedSnapshot": {"X": {"urn": DATASET}}}, "proposedSnapshot.aspects: this required field"),
        ({"proposedSnapshot": {"X": {"urn": DATASET, "aspects": [1]}}}, "proposedSnapshot.aspects[0]: "),
        ({"bucket": 1, "metrics": {}}, "duration: this required field is missing"),
    ],
)
def test_a_wrong_envelope_is_refused_by_the_name_of_its_field(record, reason):
    with pytest.raises(Refusal) as refusal:
        proposals_of_record(load_model(), record)
    assert refusal.value.reason.startswith(reason)
