"""DataHub's actions framework reads our topics, through our schema registry."""

import tests.support.datahub  # noqa: F401  # isort: skip

import threading
from contextlib import closing

from confluent_kafka import TopicPartition
from datahub_actions.pipeline.pipeline_context import PipelineContext
from datahub_actions.plugin.source.kafka.kafka_event_source import KafkaEventSource

from streams.model.pipeline.records import Origin, propose
from streams.service.lifecycle.delete import hard_delete
from streams.service.write.proposals import write
from tests.support.aspects import tags
from tests.support.samples import dataset, unique


def source_from_now(stack):
    backend, topics = stack.backend, stack.backend.topics
    routes = {"mcl": topics.changes, "mcl_timeseries": topics.timeseries, "pe": topics.events}
    connection = {"bootstrap": stack.bootstrap, "schema_registry_url": stack.registry_url}
    source = KafkaEventSource.create(
        {"connection": connection, "topic_routes": routes}, PipelineContext(unique(), None)
    )
    # It would start at whatever is latest once it has joined its group, which races with the writes.
    partitions = [
        each for topic in backend.admin.describe(routes.values()).values() for each in topic.partitions()
    ]
    ends = [
        TopicPartition(*partition, end) for partition, end in backend.admin.end_offsets(partitions).items()
    ]
    source.consumer.commit(offsets=ends, asynchronous=False)
    return source


def summary(envelope):
    event = envelope.event
    if envelope.event_type == "MetadataChangeLogEvent_v1":
        return event.entityUrn, event.changeType, event.aspectName
    if envelope.event_type == "EntityChangeEvent_v1":
        return event.entityUrn, event.operation, event.safe_parameters.get("tagUrn", event.category)
    return event.sourceUrn, event.operation, event.relationshipType


def test_the_real_kafka_source_receives_change_logs_and_events(stack):
    urn = dataset(unique())
    expected = {
        (urn, "UPSERT", "globalTags"),
        (urn, "UPSERT", "datasetProfile"),
        (urn, "DELETE", "datasetKey"),
        (urn, "CREATE", "LIFECYCLE"),
        (urn, "ADD", "urn:li:tag:pii"),
        (urn, "ADD", "TaggedWith"),
        (urn, "HARD_DELETE", "LIFECYCLE"),
    }
    received = set()
    with closing(source_from_now(stack)) as source:
        proposals = [
            propose(urn, "globalTags", tags("pii")),
            propose(urn, "datasetProfile", {"timestampMillis": 1}),
        ]
        write(stack.backend, proposals, Origin())
        hard_delete(stack.backend, [urn], Origin())
        give_up = threading.Timer(120, source.request_stop)
        give_up.daemon = True
        give_up.start()
        for envelope in source.events():
            received.add(summary(envelope))
            if expected <= received:
                break
        give_up.cancel()
    assert expected <= received
