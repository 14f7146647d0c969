"""From DataHub's own producer to the store, the change log, the failed topic, search and lineage."""

import json
import time

import fastavro
import httpx
import pytest
from confluent_kafka import Consumer, Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from streams.model.pipeline.records import propose
from streams.service.pipeline.roles import roles_of
from streams.service.read.entities import get_entities
from streams.service.write.submit import proposal_message
from tests.support import datahub  # noqa: F401
from tests.support.samples import dataset, unique


@pytest.fixture
def emitter(stack):
    from datahub.emitter.kafka_emitter import DatahubKafkaEmitter, KafkaEmitterConfig

    connection = {"bootstrap": stack.bootstrap, "schema_registry_url": stack.registry_url}
    routes = {
        "MetadataChangeProposal": stack.backend.topics.proposals,
        "MetadataChangeEvent": stack.backend.topics.snapshots,
    }
    return DatahubKafkaEmitter(KafkaEmitterConfig(connection=connection, topic_routes=routes))


def emit(emitter, urn, aspect):
    from datahub.emitter.mcp import MetadataChangeProposalWrapper

    emitter.emit(MetadataChangeProposalWrapper(entityUrn=urn, aspect=aspect))
    emitter.flush()


def consume(stack, topic, wanted, count):
    """As anyone's consumer would: confluent-kafka and the registry, with nothing of ours."""
    decode = AvroDeserializer(SchemaRegistryClient({"url": stack.registry_url}))
    consumer = Consumer(
        {"bootstrap.servers": stack.bootstrap, "group.id": unique(), "auto.offset.reset": "earliest"}
    )
    consumer.subscribe([topic])
    found, deadline = [], time.monotonic() + 90
    while len(found) < count and time.monotonic() < deadline:
        for message in consumer.consume(1000, 0.1):
            if wanted(message):
                value = decode(message.value(), SerializationContext(topic, MessageField.VALUE))
                found.append((value, dict(message.headers())))
    consumer.close()
    assert len(found) == count
    return found


def test_what_datahubs_emitter_sends_shows_in_get_search_and_lineage(stack, emitter):
    from datahub.metadata import schema_classes as models

    name = unique("orders")
    source, target = dataset(f"raw.{name}"), dataset(f"marts.{unique()}")
    emit(emitter, source, models.DatasetPropertiesClass(name=name, description="Bestellungen für Zürich"))
    emit(emitter, target, models.UpstreamLineageClass([models.UpstreamClass(source, "TRANSFORMED")]))
    stack.wait()

    aspects = stack.cli("get", source, "--json").json()[source]
    assert aspects["datasetProperties"]["description"] == "Bestellungen für Zürich"
    assert aspects["datasetKey"] == {
        "platform": "urn:li:dataPlatform:hive",
        "name": f"raw.{name}",
        "origin": "PROD",
    }
    assert [hit["urn"] for hit in stack.cli("search", name, "--json").json()["results"]] == [source]
    lineage = stack.cli("lineage", source, "--direction", "down", "--json").json()
    assert [(node["urn"], node["degree"]) for node in lineage["results"]] == [(target, 1)]


def test_a_plain_avro_consumer_reads_old_and_new_values_from_the_change_log(stack, emitter):
    from datahub.metadata.schema_classes import StatusClass

    urn = dataset(unique())
    for removed in (False, False, True):
        emit(emitter, urn, StatusClass(removed))

    log = consume(stack, stack.backend.topics.changes, lambda message: message.key() == urn.encode(), 5)

    names = [change["aspectName"] for change, _ in log]
    assert names == ["status", "datasetKey", "browsePathsV2", "dataPlatformInstance", "status"]
    first, last = log[0][0], log[-1][0]
    assert first["previousAspectValue"] is None
    assert json.loads(last["previousAspectValue"]["value"]) == {"removed": False}
    assert json.loads(last["aspect"]["value"]) == {"removed": True}
    assert (last["previousSystemMetadata"]["version"], last["systemMetadata"]["version"]) == ("1", "2")
    revisions = [int(headers["streams-revision"]) for _, headers in log]
    assert revisions == sorted(set(revisions))


def test_a_refused_proposal_reaches_the_failed_topic_with_its_field_and_source(stack):
    urn, topics = dataset(unique()), stack.backend.topics
    owners = [{"owner": "urn:li:corpGroup:data", "type": kind} for kind in ("DATAOWNER", "NONE", "OWNR")]
    proposal = propose(urn, "ownership", {"owners": owners})
    sent = []
    producer = Producer({"bootstrap.servers": stack.bootstrap})
    value = proposal_message(stack.backend, proposal, []).value
    producer.produce(topics.proposals, value, urn, on_delivery=lambda _, message: sent.append(message))
    producer.flush()

    ((failed, headers),) = consume(stack, topics.failed_proposals, lambda it: it.key() == urn.encode(), 1)

    assert json.loads(failed["error"])[0]["message"].startswith('owners[2].type: "OWNR" is not one of ')
    assert failed["metadataChangeProposal"]["aspect"]["value"] == proposal.payload
    assert (
        headers["streams-source"].decode() == f"{topics.proposals}:{sent[0].partition()}:{sent[0].offset()}"
    )


@pytest.mark.parametrize("age", ["older", "newer"])
def test_a_producer_with_another_schema_is_decoded_by_its_own(stack, model, age):
    schema = fastavro.schema.expand_schema(model.envelopes["MetadataChangeProposal"])
    fields = json.loads(json.dumps(model.envelopes["MetadataChangeProposal"]["fields"]))
    if age == "older":
        fields = [field for field in fields if field["name"] not in ("headers", "auditHeader")]
    else:
        fields.insert(1, {"name": "priorities", "type": {"type": "array", "items": "double"}})
    serialize = AvroSerializer(
        SchemaRegistryClient({"url": stack.registry_url}),
        json.dumps({"type": "record", "name": schema["name"], "fields": fields}),
    )
    urn, topic = dataset(unique()), stack.backend.topics.proposals
    record = {"entityType": "dataset", "entityUrn": urn, "changeType": "UPSERT", "aspectName": "status"}
    record |= {
        "aspect": {"value": b'{"removed": true}', "contentType": "application/json"},
        "priorities": [0.5],
    }
    producer = Producer({"bootstrap.servers": stack.bootstrap})
    producer.produce(topic, serialize(record, SerializationContext(topic, MessageField.VALUE)), urn)
    producer.flush()
    stack.wait()

    assert get_entities(stack.backend, [urn])[urn].aspects["status"].value() == {"removed": True}


def test_status_names_each_worker_and_their_probes_answer(stack):
    stack.cli("wait")
    status = stack.cli("status", "--json").json()

    workers = {(worker["role"], worker["pid"]) for worker in status["workers"]}
    assert workers == {
        (role.name, it.pid) for it in stack.processes if it.role != "api" for role in roles_of(it.role)
    }
    assert {role["lag"] for role in status["roles"]} == {0}
    assert "writer" in stack.cli("status").stdout
    for worker in status["workers"]:
        assert httpx.get(f"http://127.0.0.1:{worker['health_port']}/live").text == "ok\n"


def test_get_of_a_missing_entity_fails_and_names_it(stack):
    done = stack.cli("get", dataset("absent"), check=False)

    assert done.returncode == 1
    assert dataset("absent") in done.stderr
