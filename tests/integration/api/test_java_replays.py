"""Recordings of DataHub's Java clients and its Spark listener, sent again to the running stack."""

import base64
import json

import httpx
import pytest

from streams.kafka.messages.message import Message
from streams.model.pipeline.records import ChangeType, Origin, Proposal, propose
from streams.service.read.entities import get_entities
from streams.service.write.proposals import write
from streams.translate.datahub.restli import proposal_of_restli
from tests.support.corpus import java_recording
from tests.support.kafka import submit
from tests.support.openlineage import column_urn, dataset_urn, upstream_of
from tests.support.rules import Entities

ARRIVALS, TRAFFIC = dataset_urn("port.arrivals"), dataset_urn("dock/traffic", "s3")
# Audit stamps, and the fields that a server derives. The recordings were made against patch code alone.
UNRECORDED = ("auditStamp", "created", "lastModified", "ownerTypes", "domainAssociations")


@pytest.fixture(scope="module")
def http(stack):
    with httpx.Client(base_url=stack.url, timeout=60) as client:
        yield client


def job(name):
    return f"urn:li:dataJob:(urn:li:dataFlow:(airflow,harbour,prod),{name})"


def aspects_of(stack, urn):
    return get_entities(stack.backend, [urn])[urn].values()


def forget(stack, urns):
    """Each recording starts from an empty store."""
    entities = {urn: stack.backend.model.find_entity(urn.split(":")[2]) for urn in urns}
    write(
        stack.backend,
        [propose(urn, it.key.name, None, ChangeType.DELETE) for urn, it in entities.items()],
        Origin(),
    )


def replay(stack, http, name):
    """Gives, for each read of an entity, the recorded aspects and ours."""
    exchanges = [each for each in java_recording(name) if each.get("status") != 422]
    forget(
        stack, {json.loads(it["body"])["proposal"]["entityUrn"] for it in exchanges if it["method"] == "POST"}
    )
    encoding, reads = "latin-1" if name == "rest-0.8.45" else "utf-8", []
    for each in exchanges:
        headers = {key: value for key, value in each["headers"].items() if key != "Content-Length"}
        reply = http.request(
            each["method"], each["path"], content=each["body"].encode(encoding), headers=headers
        )
        is_read = each["path"].startswith("/entitiesV2/")
        recorded = json.loads(each["reply"])["aspects"] if is_read else None
        assert reply.status_code == 200 or (reply.status_code == 404 and recorded == {}), (
            each["step"],
            reply.text,
        )
        assert reply.headers["content-type"] == "application/json; charset=utf-8"
        if is_read and reply.is_success:
            assert ":null" not in reply.text  # the SDK throws on one
            reads.append((recorded, reply.json()["aspects"]))
        elif '"async":"true"' in each["body"]:
            stack.wait()
    return reads


def plain(value):
    """Lists as sets, with nothing that is unrecorded or empty."""
    if isinstance(value, dict):
        return {
            key: plain(item)
            for key, item in sorted(value.items())
            if key not in UNRECORDED and item not in ([], {})
        }
    return sorted(map(plain, value), key=str) if isinstance(value, list) else value


def each_of(aspects, aspect, field, key):
    return {item[key] for item in aspects[aspect][field]}


@pytest.mark.parametrize(
    "name",
    [
        "datajob-create-update",
        "datajob-replace",
        "datajob-lineage",
        "datajob-columns",
        "mode-sdk",
        "mode-ingestion",
    ],
)
def test_every_read_of_a_scenario_gets_what_datahubs_own_patch_code_gave(stack, http, name):
    for short, kind in (("tier", "string"), ("days", "number")):
        definition = {"qualifiedName": f"io.example.{short}", "valueType": f"urn:li:dataType:datahub.{kind}"}
        definition["entityTypes"] = ["urn:li:entityType:datahub.dataJob"]
        write(
            stack.backend,
            [propose(f"urn:li:structuredProperty:io.example.{short}", "propertyDefinition", definition)],
            Origin(),
        )
    reads = replay(stack, http, name)
    assert any(recorded for recorded, _ in reads)
    for recorded, ours in reads:
        assert {key: plain(ours[key]["value"]) for key in ours if key in recorded} == {
            key: plain(it["value"]) for key, it in recorded.items()
        }


@pytest.mark.parametrize(
    "name", ["datajob-surprises", "datajob-unescaped", "patches-1.3.1.5", "patches-1.5.0.10", "patches-1.6.0"]
)
def test_odd_and_older_requests_leave_what_the_rules_alone_make_of_them(stack, http, model, name):
    replay(stack, http, name)
    sent = [json.loads(it["body"])["proposal"] for it in java_recording(name) if it["method"] == "POST"]
    expected = Entities(model)
    expected.write(*map(proposal_of_restli, sent))
    for urn in {it["entityUrn"] for it in sent}:
        assert plain(aspects_of(stack, urn)) == plain(expected.values(urn))


def test_emit_modes_and_version_conditions(stack, http):
    exchanges, model = (
        java_recording("config-and-versions"),
        "urn:li:mlModel:(urn:li:dataPlatform:mlflow,eta,PROD)",
    )
    replay(stack, http, "config-and-versions")
    assert aspects_of(stack, dataset_urn("port.berths"))["editableDatasetProperties"]["description"] == "last"
    assert aspects_of(stack, job("emit_mode"))["dataJobInfo"]["name"] == "SYNC_WAIT"
    assert aspects_of(stack, model)["mlModelProperties"]["description"] == "second"
    [stale] = [each for each in exchanges if each.get("status") == 422]
    conflict = http.post(stale["path"], content=stale["body"].encode())
    assert conflict.status_code == 422
    assert "Expected version 1, actual version 2" in conflict.text


def replay_to_kafka(stack, http, name):
    registration, *sent = java_recording(name)
    forget(stack, {each["key"] for each in sent})
    topic = stack.backend.topics.proposals
    schema = http.post(
        f"{stack.registry_url}subjects/{topic}-value/versions", content=registration["body"].encode()
    )
    frame = b"\0" + schema.json()["id"].to_bytes(4)
    stack.backend.publisher.publish(
        Message(topic, it["key"].encode(), frame + base64.b64decode(it["value_base64"])[5:]) for it in sent
    )
    stack.wait()


@pytest.mark.parametrize(("send", "name"), [(replay, "rest-0.8.45"), (replay_to_kafka, "kafka-0.8.45")])
def test_the_old_clients_writes_end_alike_over_both_emitters(stack, http, send, name):
    send(stack, http, name)
    old, traffic = aspects_of(stack, job("old_client")), aspects_of(stack, TRAFFIC)
    assert old["dataJobInfo"]["name"] == "Größe 港"
    assert plain(old["dataJobInputOutput"]) == {"inputDatasets": [ARRIVALS], "outputDatasets": [TRAFFIC]}
    assert each_of(traffic, "ownership", "owners", "owner") == {"urn:li:corpGroup:équipe"}
    assert each_of(traffic, "upstreamLineage", "upstreams", "dataset") == {ARRIVALS}


def listener_over_rest(stack, http, proposals):
    for proposal in proposals:
        aspect = proposal["aspect"] | {"value": proposal["aspect"]["value"].encode().decode("latin-1")}
        reply = http.post("/aspects?action=ingestProposal", json={"proposal": proposal | {"aspect": aspect}})
        assert reply.status_code == 200, reply.text


def listener_over_kafka(stack, http, proposals):
    """Its Kafka emitter calls every payload `application/json`, patches too."""
    fields = [
        (
            it["entityType"],
            it["entityUrn"],
            ChangeType(it["changeType"]),
            it["aspectName"],
            it["aspect"]["value"].encode(),
        )
        for it in proposals
    ]
    submit(stack.backend, [Proposal(*each) for each in fields], Origin())


@pytest.mark.parametrize("send", [listener_over_rest, listener_over_kafka])
def test_the_spark_listeners_proposals_give_lineage_as_upserts_and_as_patches(stack, http, send):
    proposals = [
        proposal for line in java_recording("openlineage-proposals") for proposal in line["proposals"]
    ]
    forget(stack, {proposal["entityUrn"] for proposal in proposals})
    send(stack, http, proposals)
    stack.wait()

    sources = {dataset_urn(f"default.cll_source{number}", "hive") for number in (1, 2)}
    assert {
        urn
        for urn, degree in upstream_of(stack.backend, dataset_urn("default.tbl1", "hive")).items()
        if degree == 2
    } == sources
    ratio, patched = (
        dataset_urn("dock/mart/ratio", "s3"),
        "urn:li:dataJob:(urn:li:dataFlow:(spark,harbour,port),harbour.ratio)",
    )
    assert {urn for urn, degree in upstream_of(stack.backend, ratio).items() if degree <= 2} == {
        patched,
        ARRIVALS,
    }
    [entry] = aspects_of(stack, patched)["dataJobInputOutput"]["fineGrainedLineages"]
    assert (
        entry["transformOperation"]
        == "-- DIRECT:TRANSFORMATION\nselect net / gross as ratio\nfrom port.arrivals"
    )
    assert set(entry["upstreams"]) == {column_urn(ARRIVALS, "net"), column_urn(ARRIVALS, "gross")}
    assert entry["downstreams"] == [column_urn(ratio, "ratio")]
