"""Each operation of the Python SDK's patch builders, sent by its real Kafka emitter to real workers."""

import pytest

import tests.support.datahub  # noqa: F401  isort: skip

from datahub.emitter.kafka_emitter import MCE_KEY, MCP_KEY, DatahubKafkaEmitter, KafkaEmitterConfig

from streams.model.pipeline.records import Origin, propose
from streams.service.write.transaction import write
from streams.storage.postgres.entities.reads import read_entities
from tests.support.patch_builders import DAYS, TIER, builders, operations_of, patches_of, scenarios_of
from tests.support.samples import dataset as table

pytestmark = pytest.mark.filterwarnings("ignore:.*_fine_grained_upstream_lineage:DeprecationWarning")

URNS = {
    "ApiPatchBuilder": "urn:li:api:{}",
    "ChartPatchBuilder": "urn:li:chart:(looker,{})",
    "DashboardPatchBuilder": "urn:li:dashboard:(looker,{})",
    "DataJobPatchBuilder": "urn:li:dataJob:(urn:li:dataFlow:(airflow,builders,prod),{})",
    "DataProductPatchBuilder": "urn:li:dataProduct:{}",
    "DatasetPatchBuilder": table("{}"),
    "FormPatchBuilder": "urn:li:form:{}",
    "StatusPatchBuilder": table("{}.status"),
    "StructuredPropertyPatchBuilder": "urn:li:structuredProperty:{}",
}
CASES = [
    pytest.param(
        builder, URNS[name].format(f"builders.case{number}"), each, id=f"{name}-{number}-{each.aspect}"
    )
    for name, builder in builders().items()
    for number, each in enumerate(scenarios_of(builder))
]


def without_clocks(value):
    """Leaves out the stamps that the SDK or the writer fills in below an aspect's own fields."""
    if isinstance(value, list):
        return [without_clocks(each) for each in value]
    if not isinstance(value, dict):
        return value
    noise = ("created", "lastModified") if "destinationUrn" in value else ("auditStamp",)
    kept = {name: without_clocks(each) for name, each in value.items() if name not in noise}
    return kept | (
        {"attribution": {"source": value["attribution"]["source"]}} if "attribution" in value else {}
    )


def starting_values():
    for urn, value_type in ((TIER, "string"), (DAYS, "number")):
        definition = {"qualifiedName": urn.rpartition(":")[2], "cardinality": "MULTIPLE", "entityTypes": []}
        yield propose(
            urn, "propertyDefinition", definition | {"valueType": f"urn:li:dataType:datahub.{value_type}"}
        )
    for _, urn, scenario in (case.values for case in CASES):
        if scenario.stored:
            yield propose(urn, scenario.aspect, scenario.stored)


@pytest.fixture(scope="module")
def entities(stack):
    write(stack.backend, list(starting_values()), Origin(synchronous=True))
    connection = {"bootstrap": stack.bootstrap, "schema_registry_url": stack.registry_url}
    topics = {MCP_KEY: stack.backend.topics.proposals, MCE_KEY: stack.backend.topics.snapshots}
    emitter = DatahubKafkaEmitter(KafkaEmitterConfig(connection=connection, topic_routes=topics))
    errors = []
    for builder, urn, scenario in (case.values for case in CASES):
        for call in scenario.calls:
            for patch in patches_of(builder, urn, call):
                emitter.emit(patch, lambda error, _: errors.append(error))
    emitter.flush()
    assert errors and not any(errors)
    stack.wait()
    with stack.backend.db.snapshot() as tx:
        return read_entities(tx, [case.values[1] for case in CASES])


@pytest.mark.parametrize(("builder", "urn", "scenario"), CASES)
def test_the_operation_has_its_result(entities, builder, urn, scenario):
    value = entities[urn].values()[scenario.aspect]
    assert {name: without_clocks(value.get(name)) for name in scenario.expected} == scenario.expected


@pytest.mark.parametrize("builder", builders().values())
def test_the_scenarios_call_every_operation_of_the_builder(builder):
    assert {call[0] for each in scenarios_of(builder) for call in each.calls} == operations_of(builder)
