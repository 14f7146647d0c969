"""Every aspect of the model, and a custom one, is read back through typed fields."""

import json
from itertools import count
from pathlib import Path

import httpx
import pytest
from graphql import get_named_type, is_abstract_type, is_leaf_type, is_required_argument

from streams.api.graphql.engine.executor import OBJECT_TYPES
from streams.api.graphql.schema import schema_of
from streams.model.metamodel.schema import Array, Enum, Map, Record, Union
from streams.model.pipeline.records import Origin, propose
from streams.model.urns.identity import UrnRule, urn_of
from streams.model.validation.special_strings import UrnString, marked_schema
from streams.service.read.entities import get_entities
from streams.service.write.proposals import write
from streams.translate.datahub.proposals import proposal_of_json
from tests.support.graphql import GraphQL, served
from tests.support.lineage import store
from tests.support.samples import dataset, upstreams
from tests.support.stack import namespace

EXAMPLE = Path(__file__).parents[4] / "docs" / "examples" / "schemas"


@pytest.fixture(scope="module")
def own(services):
    with (
        namespace(services, schema_folder=EXAMPLE) as backend,
        served(backend) as url,
        httpx.Client(base_url=url, timeout=120) as http,
    ):
        yield backend, GraphQL(http)


class Samples:
    """Makes values with every field filled, and no text or number twice."""

    def __init__(self, model):
        self.model, self.numbers = model, count(1000)

    def urn(self, entity_type):
        entity = self.model.find_entity(entity_type)
        key = self.of(marked_schema(self.model, entity.key))
        return urn_of(key, entity)

    def of(self, of_type, name=""):
        match of_type:
            case Record():
                return {name: self.of(field.type, name) for name, field in of_type.fields.items()}
            case Array():
                return [self.of(of_type.items, name)]
            case Map():
                return {f"key{next(self.numbers)}": self.of(of_type.values)}
            case Union():
                key, member = list(of_type.members.items())[-1]
                return {key: self.of(member, name)}
            case Enum():
                return of_type.symbols[0]
            case UrnString():
                return self.urn(self.entity_type(of_type.rule, name))
        number = next(self.numbers)
        return {"boolean": True, "string": f"text{number}", "bytes": f"b{number}"}.get(of_type.name, number)

    def aspect(self, urn, aspect):
        """Rules ask more of some aspects than their schemas do."""
        value = self.of(marked_schema(self.model, aspect))
        if aspect.name == "domains":
            value["domainAssociations"][0]["domain"] = value["domains"][0]
        elif aspect.name == "propertyDefinition":
            value |= {
                "qualifiedName": urn.split(":")[3],
                "valueType": "urn:li:dataType:datahub.number",
                "version": "20250101000000",
            }
            value["typeQualifier"] = {"allowedTypes": ["urn:li:entityType:datahub.chart"]}
        elif aspect.name == "dataHubViewInfo":
            value["definition"]["entityTypes"] = []
            del value["definition"]["filter"]["criteria"]  # `or` stands in its place
        elif aspect.name == "structuredPropertySettings":
            value["isHidden"] = False
        return propose(urn, aspect.name, value)

    def entity_type(self, rule: UrnRule, name):
        usual = {"platform": "dataPlatform", "parent": "dataset"}.get(name, "corpuser")
        known = [each for each in rule.entity_types if self.model.find_entity(each)]
        return known[0] if known else usual


def selection(schema, named, enclosing=()):
    """Every typed field that needs no argument, with only the URN of an entity."""
    if enclosing and named in {*schema.extensions[OBJECT_TYPES].values(), schema.type_map["Entity"]}:
        return "urn"
    if is_abstract_type(named):
        members = schema.get_possible_types(named)
        return " ".join(f"... on {it} {{ {selection(schema, it, (*enclosing, named))} }}" for it in members)
    selected = []
    for name, field in named.fields.items():
        if (below := get_named_type(field.type)).name == "RawAspect":
            continue
        if below not in (*enclosing, named) or below in schema.extensions[OBJECT_TYPES].values():
            inner = "" if is_leaf_type(below) else f"{{ {selection(schema, below, (*enclosing, named))} }}"
            selected += [] if any(map(is_required_argument, field.args.values())) else [f"{name} {inner}"]
    return " ".join(selected)


def leaves(value, path=()):
    if isinstance(value, dict):
        for name, each in value.items():
            yield from leaves(each, (*path, name))
    elif isinstance(value, list):
        for each in value:
            yield from leaves(each, path)
    else:
        yield value, path


def test_all_that_is_stored_in_any_aspect_can_be_read(own):
    backend, ask = own
    model, schema, samples = backend.model, schema_of(backend.model), Samples(backend.model)
    urns = {name: samples.urn(name) for name in model.entities}
    proposals = [
        samples.aspect(urns[entity.name], aspect)
        for entity in model.entities.values()
        for aspect in entity.aspects.values()
        if not aspect.is_key
    ]
    write(backend, proposals, Origin())
    unserved = set()
    for entity_type, urn in urns.items():
        object_type = schema.extensions[OBJECT_TYPES][entity_type]
        answer = json.dumps(ask.entity(urn, f"... on {object_type} {{ {selection(schema, object_type)} }}"))
        stored = get_entities(backend, [urn], latest_points=True).get(urn)
        for value, path in leaves(stored.values() if stored else {}):
            if str(value) not in answer and not isinstance(value, bool):
                unserved.add(".".join(path))
    assert sorted(unserved) == []


def test_odd_but_valid_values_cause_no_error(own):
    backend, ask = own
    table, form = dataset("odd"), "urn:li:form:odd"
    lengths = [(1, 2), (1, 2**31 - 1), (2**62, 1)]
    windows = [{"startTimeMillis": at, "length": {"unit": "DAY", "multiple": days}} for at, days in lengths]
    points = [
        {"timestampMillis": -at, "partitionSpec": {"partition": "p", "timePartition": window}}
        for at, window in enumerate(windows)
    ]
    mentioned = upstreams(dataset("source").replace("PROD", "prod"))
    changes = [(table, "datasetProfile", point) for point in points]
    store(backend, *changes, (table, "upstreamLineage", mentioned), (form, "formInfo", {"name": "No actors"}))

    found = ask.entity(
        table,
        """... on Dataset { upstreamLineage { upstreams { dataset { origin } } }
          datasetProfile { partitionSpec { timePartition { durationMillis } } } }""",
    )
    assert found["upstreamLineage"] == {"upstreams": [{"dataset": {"origin": "PROD"}}]}
    assert [value for value, _ in leaves(found["datasetProfile"])] == [2 * 86_400_000, None, None]
    actors = ask.entity(form, "... on Form { info { actors { owners isAssignedToMe } } }")
    assert actors == {"info": {"actors": {"owners": True, "isAssignedToMe": False}}}


def test_a_custom_aspect_and_entity_type_have_typed_fields(own):
    backend, ask = own
    write(backend, list(map(proposal_of_json, json.loads((EXAMPLE / "feed.json").read_bytes()))), Origin())
    found = ask("""{ feed(urn: "urn:li:feed:(acme,nightly_invoices)") {
      __typename type partner name
      feedInfo { cadence sources { urn retentionPolicy { days legalBasis } } } } }""")
    policy = {"days": 3650, "legalBasis": "Statutory bookkeeping"}
    assert found == {
        "__typename": "Feed",
        "type": "FEED",
        "partner": "acme",
        "name": "Nightly invoices",
        "feedInfo": {
            "cadence": "DAILY",
            "sources": [{"urn": dataset("billing.ledger"), "retentionPolicy": policy}],
        },
    }
