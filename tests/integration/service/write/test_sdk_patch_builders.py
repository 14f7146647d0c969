"""Patches from the Python SDK's builders, sent by its real Kafka emitter to real workers."""

import pytest

import tests.support.datahub  # noqa: F401  isort: skip

from datahub.emitter.kafka_emitter import MCE_KEY, MCP_KEY, DatahubKafkaEmitter, KafkaEmitterConfig

from streams.model.pipeline.records import Origin
from streams.service.read.entities import get_entities
from streams.service.write.proposals import write
from tests.support.patch_builders import cases

pytestmark = pytest.mark.filterwarnings("ignore:.*_fine_grained_upstream_lineage:DeprecationWarning")


def test_a_patch_of_each_aspect_has_its_result(stack):
    chosen = {case.scenario.aspect: case for case in cases()}.values()
    write(stack.backend, [it for case in chosen for it in case.starting_values()], Origin(synchronous=True))
    connection = {"bootstrap": stack.bootstrap, "schema_registry_url": stack.registry_url}
    topics = {MCP_KEY: stack.backend.topics.proposals, MCE_KEY: stack.backend.topics.snapshots}
    emitter = DatahubKafkaEmitter(KafkaEmitterConfig(connection=connection, topic_routes=topics))
    errors = []
    for patch in (patch for case in chosen for patch in case.patches()):
        emitter.emit(patch, lambda error, _: errors.append(error))
    emitter.flush()
    assert errors and not any(errors)
    stack.wait()

    stored = get_entities(stack.backend, [case.urn for case in chosen])
    results = {case.name: case.result_in(stored[case.urn].values()) for case in chosen}
    assert results == {case.name: case.scenario.expected for case in chosen}
