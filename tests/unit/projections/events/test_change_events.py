from itertools import pairwise

import orjson
import pytest

from streams.model.pipeline.records import Change, ChangeType
from streams.model.urns.identity import key_of
from streams.model.urns.urn import column_urn
from streams.projections.events.differs import differs_of, events_between
from streams.projections.events.platform_events import platform_events_of
from streams.projections.events.value_differs import run_parents
from streams.projections.graph.edges import edges_of
from tests.support.aspects import column, owners, schema, tags
from tests.support.corpus import datahub_records
from tests.support.lineage import column_entry, column_lineage
from tests.support.memory import allocating_at_most
from tests.support.samples import STAMP, dataset

URN = "urn:li:dataset:(urn:li:dataPlatform:hive,orders,PROD)"


@pytest.fixture
def told(model):
    def told(aspect, before, after):
        events = events_between(model, URN, aspect, before, after)
        return [(event.category, event.operation, event.modifier, event.level) for event in events]

    return told


def structural(operation, path, level):
    return ("TECHNICAL_SCHEMA", operation, column_urn(URN, path), level)


def test_only_the_tags_that_came_or_went_give_events(model):
    gone, came = events_between(model, URN, "globalTags", tags("a", "b"), tags("c", "b", "c"))
    assert (gone.operation, gone.modifier) == ("REMOVE", "urn:li:tag:a")
    assert came.operation == "ADD"
    assert came.parameters == {"tagUrn": "urn:li:tag:c", "context": "{}", "sourceDetails": "{}"}


def test_a_change_of_an_owners_type_is_a_removal_and_an_addition(model):
    events = events_between(model, URN, "ownership", owners("ops"), owners("ops", kind="DATA_STEWARD"))
    assert [(event.operation, event.parameters["ownerType"]) for event in events] == [
        ("REMOVE", "TECHNICAL_OWNER"),
        ("ADD", "DATA_STEWARD"),
    ]


def test_every_domain_is_compared_and_not_only_the_first(told):
    before, after = ({"domains": ["urn:li:domain:a", f"urn:li:domain:{name}"]} for name in "bc")
    assert [event[1:3] for event in told("domains", before, after)] == [
        ("REMOVE", "urn:li:domain:b"),
        ("ADD", "urn:li:domain:c"),
    ]


def test_a_new_value_of_a_property_is_a_modification(model):
    before, after = (
        {"properties": [{"propertyUrn": "urn:li:structuredProperty:days", "values": [{"double": days}]}]}
        for days in (7.0, 30.0)
    )
    [event] = events_between(model, URN, "structuredProperties", before, after)
    assert (event.operation, event.parameters["propertyValues"]) == ("MODIFY", "[30.0]")


def test_dropping_a_column_while_adding_an_unrelated_one_is_no_rename(told):
    assert told("schemaMetadata", schema(column("a")), schema(column("b"))) == [
        structural("REMOVE", "a", "MAJOR"),
        structural("ADD", "b", "MINOR"),
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (column("userId"), column("USER_ID")),
        (column("a", description="The buyer"), column("b", description="The buyer")),
    ],
)
def test_a_rename_is_known_by_the_name_or_the_description(model, before, after):
    [event] = events_between(model, URN, "schemaMetadata", schema(before), schema(after))
    assert event.modifier == column_urn(URN, before["fieldPath"])
    assert event.parameters["modificationCategory"] == "RENAME"
    assert (event.parameters["fieldPath"], event.parameters["fieldUrn"]) == (
        before["fieldPath"],
        event.modifier,
    )
    assert event.parameters["newFieldPath"] == after["fieldPath"]


def test_a_description_that_several_columns_share_proves_no_rename(told):
    a, b, c = (column(name, description="To do") for name in "abc")
    events = told("schemaMetadata", schema(a, b), schema(c))
    assert [event[1] for event in events if event[0] == "TECHNICAL_SCHEMA"] == ["REMOVE", "REMOVE", "ADD"]


@pytest.mark.parametrize(
    "after",
    [
        schema(column("a", "TEXT")),
        schema(column("a", isPartOfKey=True)),
        schema(column("a"), primaryKeys=["a"]),
    ],
)
def test_a_new_type_or_primary_key_is_a_major_change(told, after):
    assert told("schemaMetadata", schema(column("a")), after) == [structural("MODIFY", "a", "MAJOR")]


@pytest.mark.parametrize(
    ("aspect", "field"), [("schemaMetadata", "fields"), ("editableSchemaMetadata", "editableSchemaFieldInfo")]
)
def test_a_columns_description_tags_and_terms_are_told_of_the_column(model, aspect, field):
    terms = {"terms": [{"urn": "urn:li:glossaryTerm:money"}], "auditStamp": STAMP}
    before = {field: [column("f(x)", description="old")]}
    after = {field: [column("f(x)", description="new", globalTags=tags("pii"), glossaryTerms=terms)]}
    events = events_between(model, URN, aspect, before, after)
    assert [(event.category, event.operation, event.level) for event in events] == [
        ("DOCUMENTATION", "MODIFY", "PATCH"),
        ("TAG", "ADD", "MINOR"),
        ("GLOSSARY_TERM", "ADD", "MINOR"),
    ]
    assert {
        (event.urn, event.parameters["parentUrn"], event.parameters["fieldPath"]) for event in events
    } == {(f"urn:li:schemaField:({URN},f%28x%29)", URN, "f(x)")}


@pytest.mark.parametrize(
    ("aspect", "field"),
    [("datasetProperties", "description"), ("chartInfo", "description"), ("glossaryTermInfo", "definition")],
)
def test_the_description_of_any_entity_type_is_compared(told, aspect, field):
    steps = [{field: ""}, {field: "one"}, {field: "two"}, {}]
    assert [told(aspect, *steps[n : n + 2])[0][1] for n in range(3)] == ["ADD", "MODIFY", "REMOVE"]
    assert told(aspect, {}, {field: ""}) == []


def test_every_entity_type_has_events_for_its_creation_and_erasure(model, told):
    for entity in model.entities.values():
        assert told(entity.key.name, {}, {"id": "x"}) == [("LIFECYCLE", "CREATE", None, "MINOR")]
        assert told(entity.key.name, {"id": "x"}, {}) == [("LIFECYCLE", "HARD_DELETE", None, "MAJOR")]
    urn = column_urn(URN, "a")
    assert events_between(model, urn, "schemaFieldKey", {}, key_of(urn, model.entities["schemaField"])) == []


@pytest.mark.parametrize(
    ("before", "after", "operations"),
    [
        ({}, {"removed": False}, []),
        ({}, {"removed": True}, ["SOFT_DELETE"]),
        ({"removed": True}, {"removed": False}, ["REINSTATE"]),
        ({"removed": True}, {}, ["REINSTATE"]),
    ],
)
def test_status_is_told_when_removed_flips(told, before, after, operations):
    assert [event[1] for event in told("status", before, after)] == operations


def test_deprecation_is_told_when_its_flag_flips(model):
    on = {"deprecated": True, "note": "Use v2", "actor": STAMP["actor"]}

    def parameters(before, after):
        return [event.parameters for event in events_between(model, URN, "deprecation", before, after)]

    assert parameters({}, on) == [{"status": "DEPRECATED", "note": "Use v2"}]
    assert parameters(on, on | {"note": "Use v3"}) == []
    assert parameters(on, {}) == [{"status": "ACTIVE"}]


def test_runs_are_told_with_their_results(model):
    point = {"runId": "r", "asserteeUrn": URN, "status": "COMPLETE", "result": {"type": "FAILURE"}}
    [checked] = events_between(model, "urn:li:assertion:a", "assertionRunEvent", {}, point)
    [ran] = events_between(model, "urn:li:dataProcessInstance:a", "dataProcessInstanceRunEvent", {}, point)
    assert (checked.operation, checked.parameters["assertionResult"]) == ("COMPLETED", "FAILURE")
    assert (ran.operation, ran.parameters) == ("COMPLETED", {"runResult": "FAILURE"})
    flow = "urn:li:dataFlow:(airflow,nightly,PROD)"
    assert run_parents({"parentTemplate": flow}) == {"dataFlowUrn": flow}


def test_whatever_a_real_aspect_adds_its_deletion_removes(model):
    added = 0
    for _, record in datahub_records():
        aspect, value = record.get("aspectName", ""), record.get("aspect", {}).get("json")
        if isinstance(value, dict) and differs_of(model, aspect) and not model.aspects[aspect].is_timeseries:
            came = [e for e in events_between(model, URN, aspect, {}, value) if e.operation == "ADD"]
            went = [e for e in events_between(model, URN, aspect, value, {}) if e.operation == "REMOVE"]
            assert [(e.urn, e.modifier) for e in came] == [(e.urn, e.modifier) for e in went]
            assert events_between(model, URN, aspect, value, value) == []
            added += len(came)
    assert added > 1000


def documented(*entries):
    """Each is a source, a text and a time."""
    return {
        "documentations": [
            {"documentation": text}
            | ({"attribution": STAMP | {"source": source, "time": time}} if source else {})
            for source, text, time in entries
        ]
    }


@pytest.fixture
def published(model):
    """What consumers read of the events between each value and the next."""

    def published(aspect, *values, urn=URN):
        steps = pairwise(values)
        events = (event for step in steps for event in events_between(model, urn, aspect, *step))
        return [(event.category, event.operation, event.modifier, event.parameters) for event in events]

    return published


def test_documentation_gives_one_event_for_each_source(published):
    """Case 40."""
    one, two = "urn:li:dataHubAction:one", "urn:li:dataHubAction:two"
    first, second = documented((one, "A", 1), (two, "B", 1)), documented((one, "A", 2), (two, "C", 2))
    assert published("documentation", {}, first, second, documented((two, "C", 2), (None, "D", 0))) == [
        ("DOCUMENTATION", "ADD", one, {"documentation": "A"}),
        ("DOCUMENTATION", "ADD", two, {"documentation": "B"}),
        ("DOCUMENTATION", "MODIFY", two, {"documentation": "C"}),
        ("DOCUMENTATION", "REMOVE", one, {"documentation": "A"}),
        ("DOCUMENTATION", "ADD", None, {"documentation": "D"}),
    ]


def test_of_several_texts_from_one_source_the_newest_counts(published):
    source = "urn:li:dataHubAction:one"
    before, after = (documented((source, *first), (source, "B", 2)) for first in (("A", 1), ("C", 3)))
    assert published("documentation", before, after) == [
        ("DOCUMENTATION", "MODIFY", source, {"documentation": "C"})
    ]


def test_a_changed_description_comes_with_the_previous_one(published):
    assert published("datasetProperties", {"description": "one"}, {"description": "two"}) == [
        ("DOCUMENTATION", "MODIFY", None, {"description": "two", "previousDescription": "one"})
    ]
    assert published("businessAttributeInfo", {}, {"fieldPath": "vat", "description": "Tax"}) == [
        ("DOCUMENTATION", "ADD", "vat", {"description": "Tax"})
    ]


def test_an_owners_type_in_its_other_spelling_is_no_change(published):
    respelled = owners("ops", kind="CUSTOM")
    respelled["owners"][0]["typeUrn"] = "urn:li:ownershipType:__system__technical_owner"
    assert published("ownership", owners("ops"), respelled) == []


def test_a_property_names_its_source_details_and_only_its_values_modify_it(published):
    days = "urn:li:structuredProperty:days"
    plain = {"propertyUrn": days, "values": [{"string": "7"}]}
    attributed = plain | {"attribution": STAMP | {"sourceDetail": {"depth": "1"}}}
    parameters = {"propertyUrn": days, "propertyValues": '["7"]', "sourceDetails": '{"depth":"1"}'}
    assert published("structuredProperties", {}, {"properties": [attributed]}, {"properties": [plain]}) == [
        ("STRUCTURED_PROPERTY", "ADD", days, parameters)
    ]


def test_a_business_attribute_is_told_with_its_columns_dataset(published):
    attribute = "urn:li:businessAttribute:vat"
    value = {"businessAttribute": {"businessAttributeUrn": attribute}}
    parameters = {"businessAttributeUrn": attribute, "fieldPath": "a", "parentUrn": URN, "datasetUrn": URN}
    assert published("businessAttributes", {}, value, urn=column_urn(URN, "a")) == [
        ("BUSINESS_ATTRIBUTE", "ADD", attribute, parameters)
    ]


def test_each_part_of_a_document_is_told_with_its_old_and_new_value(published):
    parent = "urn:li:document:handbook"
    draft = {"contents": {"text": "one"}, "status": {"state": "UNPUBLISHED"}}
    final = {"title": "Tax", "contents": {"text": "two"}, "status": {"state": "PUBLISHED"}}
    assert published("documentInfo", {}, draft, final | {"parentDocument": {"document": parent}}) == [
        ("DOCUMENTATION", "MODIFY", None, {"oldTitle": "", "newTitle": "Tax"}),
        ("DOCUMENTATION", "MODIFY", None, {"oldContent": "one", "newContent": "two"}),
        ("PARENT", "MODIFY", None, {"newParent": parent}),
        ("LIFECYCLE", "MODIFY", None, {"oldState": "UNPUBLISHED", "newState": "PUBLISHED"}),
    ]


def test_a_version_is_told_when_it_comes_goes_or_gets_another_tag(published):
    version_set = "urn:li:versionSet:(orders,dataset)"
    one = {"versionSet": version_set, "version": {"versionTag": "1"}, "sortId": "a", "comment": "First"}
    two = {"versionSet": version_set, "version": {"versionTag": "2"}, "sortId": "a", "isLatest": True}
    latest = {"versionSetUrn": version_set, "versionTag": "2", "isLatest": "true"}
    assert published("versionProperties", {}, one, one | {"isLatest": True}, two, {}) == [
        ("VERSIONING", "ADD", None, latest | {"versionTag": "1", "isLatest": "false", "comment": "First"}),
        ("VERSIONING", "MODIFY", None, latest | {"previousVersionTag": "1"}),
        ("VERSIONING", "REMOVE", None, latest),
    ]


def test_a_terms_related_terms_are_told(published):
    money = "urn:li:glossaryTerm:money"
    assert published("glossaryRelatedTerms", {"isRelatedTerms": [money]}, {"values": [money]}) == [
        ("GLOSSARY_TERM", "REMOVE", money, {"termUrn": money, "relation": "isRelatedTerms"}),
        ("GLOSSARY_TERM", "ADD", money, {"termUrn": money, "relation": "values"}),
    ]


def test_a_column_edge_that_is_only_respelled_or_retyped_stays(model):
    source = dataset("source")

    def lineage(*paths):
        entries = (column_entry([(source, path)], [(URN, path)]) for path in paths)
        return orjson.dumps(column_lineage(*entries))

    def edge_events(before, after):
        change = Change(URN, "dataset", "upstreamLineage", ChangeType.UPSERT, 1, "", after, None, before)
        return [
            (key, it["operation"], it["sourceUrn"], it["destinationUrn"])
            for _, key, it in platform_events_of(
                model, change, edges_of(model, change.urn, change.aspect, change.json)
            )
        ]

    def told_of(operation, path):
        """In DataHub's model the table reads the column too. The key is the table's for both edges."""
        return [(URN, operation, reader, column_urn(source, path)) for reader in (URN, column_urn(URN, path))]

    as_int, as_long = (f"[version=2.0].[type=struct].[type={kind}].id" for kind in ("int", "long"))
    in_key = "[version=2.0].[key=True].[type=struct].[type=int].id"
    assert edge_events(lineage("id"), lineage(as_int)) == []
    assert edge_events(lineage(as_int), lineage(as_long, in_key)) == told_of("ADD", in_key)
    assert edge_events(lineage(as_long), lineage()) == told_of("REMOVE", as_long)


def test_the_edges_of_wide_lineage_are_compared_a_column_at_a_time(model):
    upstreams, downstreams = ([(urn, f"c{n}") for n in range(150)] for urn in (dataset("source"), URN))
    before = orjson.dumps(column_lineage(column_entry(upstreams[1:], downstreams)))
    after = orjson.dumps(column_lineage(column_entry(upstreams, downstreams)))
    change = Change(URN, "dataset", "upstreamLineage", ChangeType.UPSERT, 1, "", after, None, before)
    edges = edges_of(model, URN, change.aspect, after)

    with allocating_at_most(2):
        operations = [it["operation"] for _, _, it in platform_events_of(model, change, edges)]
    assert operations == ["ADD"] * 151  # the table reads the new column too
