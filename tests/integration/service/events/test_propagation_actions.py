"""DataHub's stock propagation actions, fed by its own Kafka source, come to rest with the right content."""

import tests.support.datahub  # noqa: F401  # isort: skip

from contextlib import closing
from itertools import pairwise

import pytest
from confluent_kafka import TopicPartition
from datahub_actions.api.action_graph import AcrylDataHubGraph
from datahub_actions.pipeline.pipeline_context import PipelineContext
from datahub_actions.plugin.action.propagation.docs.propagation_action import DocPropagationAction
from datahub_actions.plugin.action.tag.tag_propagation_action import TagPropagationAction
from datahub_actions.plugin.action.term.term_propagation_action import TermPropagationAction
from datahub_actions.plugin.source.kafka.kafka_event_source import KafkaEventSource

from streams.model.urns.urn import column_urn
from streams.service.read.entities import get_entities
from tests.support.aspects import column, schema, tags
from tests.support.clients import graph_at
from tests.support.graphql import served
from tests.support.lineage import column_entry, tables
from tests.support.samples import STAMP, unique, upstreams
from tests.support.search import put
from tests.support.stack import drain

MAX_ROUNDS = 12

pytestmark = pytest.mark.filterwarnings("ignore:Call to deprecated method get_entity_id")


class Actions:
    """Hands each message of the change log and the event topic to the actions, one round at a time."""

    def __init__(self, backend, source, context):
        self.backend, self.source, self.context = backend, source, context
        self.actions = []
        topics = backend.admin.describe([backend.topics.changes, backend.topics.events])
        self.partitions = [each for topic in topics.values() for each in topic.partitions()]

    def start(self, kind, **config):
        """The action sees only what is written from now on."""
        drain(self.backend, "search", "graph", "events")
        self.ends = self.backend.admin.end_offsets(self.partitions)
        self.source.consumer.assign([TopicPartition(*it, end) for it, end in self.ends.items()])
        self.actions.append(kind.create(config, self.context))

    def run_until_at_rest(self):
        """At rest, every message has been acted on, and none has been written since."""
        for _ in range(MAX_ROUNDS):
            drain(self.backend, "writer", "graph", "events")
            ends = self.backend.admin.end_offsets(self.partitions)
            unread, self.ends = sum(ends.values()) - sum(self.ends.values()), ends
            if not unread:
                return
            for message in [self.source.consumer.poll(60) for _ in range(unread)]:
                is_event = message.topic() == self.backend.topics.events
                for envelope in (self.source.handle_pe if is_event else self.source.handle_mcl)(message):
                    for action in self.actions:
                        action.act(envelope)
        pytest.fail(f"the actions still write after {MAX_ROUNDS} rounds")


@pytest.fixture(scope="module")
def url(backend):
    with served(backend) as url:
        yield url


@pytest.fixture
def actions(backend, url, caplog):
    connection = {
        "bootstrap": backend.settings.kafka_bootstrap,
        "schema_registry_url": f"{url}/schema-registry/api/",
        "consumer_config": {"fetch.wait.max.ms": 10},
    }
    with graph_at(url) as graph:
        context = PipelineContext(unique(), AcrylDataHubGraph(graph))
        with closing(KafkaEventSource.create({"connection": connection}, context)) as source:
            yield Actions(backend, source, context)
    # The documentation action only logs a call that failed.
    assert [record.getMessage() for record in caplog.get_records("call") if record.exc_info] == []


@pytest.fixture
def chain(backend):
    """Three tables, each made from the one before it, and so is its column `id`."""
    urns = tables("abc")
    put(backend, {urn: {"schemaMetadata": schema(column("id"))} for urn in urns})
    for source, urn in pairwise(urns):
        columns = {"fineGrainedLineages": [column_entry([(source, "id")], [(urn, "id")])]}
        put(backend, {urn: {"upstreamLineage": upstreams(source) | columns}})
    return urns


def stored(backend, urns, aspect, field, part):
    """For each entity, the aspect's version and that part of each entry of the field."""
    entities = get_entities(backend, urns, [aspect])
    found = (entities[urn].aspects.get(aspect) if urn in entities else None for urn in urns)
    return [it and (it.version, [each[part] for each in it.value()[field]]) for it in found]


def edited(**fields):
    return {"editableSchemaMetadata": {"editableSchemaFieldInfo": [{"fieldPath": "id", **fields}]}}


def test_a_columns_description_spreads_once_and_so_does_its_change(backend, actions, chain):
    """Case 40."""

    def texts_after(urn, description):
        put(backend, {urn: edited(description=description)})
        actions.run_until_at_rest()
        columns = [column_urn(each, "id") for each in chain]
        return stored(backend, columns, "documentation", "documentations", "documentation")

    actions.start(DocPropagationAction)
    assert texts_after(chain[0], "A") == [None, (1, ["A"]), (1, ["A"])]
    assert texts_after(chain[0], "B") == [None, (2, ["B"]), (2, ["B"])]
    assert texts_after(chain[2], "C") == [(1, ["C"]), (3, ["B", "C"]), (2, ["B"])]


def test_a_tag_spreads_downstream_and_stops_in_a_cycle(backend, actions, chain):
    put(backend, {chain[0]: {"upstreamLineage": upstreams(chain[2])}})
    actions.start(TagPropagationAction)

    put(backend, {chain[0]: {"globalTags": tags("gold")}})
    actions.run_until_at_rest()

    gold = ["urn:li:tag:gold"]
    # The first table's tag comes back to it once, with a context.
    assert stored(backend, chain, "globalTags", "tags", "tag") == [(2, gold), (1, gold), (1, gold)]


def test_a_columns_tag_spreads_to_the_columns_downstream(backend, actions, chain):
    actions.start(TagPropagationAction)

    put(backend, {chain[0]: edited(globalTags=tags("pii"))})
    actions.run_until_at_rest()

    columns, pii = [column_urn(each, "id") for each in chain], ["urn:li:tag:pii"]
    assert stored(backend, columns, "globalTags", "tags", "tag") == [None, (1, pii), (1, pii)]


def test_the_terms_that_inherit_from_a_named_term_spread(backend, actions, chain):
    sensitive, email, other = (f"urn:li:glossaryTerm:{unique()}" for _ in range(3))
    groups = {name: f"urn:li:glossaryNode:{unique()}" for name in ("Money", "Privacy", "Sales")}
    glossary = {
        sensitive: {"glossaryTermInfo": {"name": "Sensitive", "definition": "", "termSource": "INTERNAL"}},
        email: {"glossaryRelatedTerms": {"isRelatedTerms": [sensitive]}},
        **{urn: {"glossaryNodeInfo": {"name": name, "definition": ""}} for name, urn in groups.items()},
    }
    put(backend, glossary)
    actions.start(TermPropagationAction, target_terms=["Sensitive"], term_groups=["Privacy"])
    assert actions.actions[0].config.term_groups == [groups["Privacy"]]

    put(
        backend,
        {chain[0]: {"glossaryTerms": {"terms": [{"urn": email}, {"urn": other}], "auditStamp": STAMP}}},
    )
    actions.run_until_at_rest()

    assert stored(backend, chain, "glossaryTerms", "terms", "urn") == [
        (1, [email, other]),
        (1, [email]),
        (1, [email]),
    ]
