"""Definitions of structured properties, and the values that must fit them."""

import pytest

from streams.model.pipeline.records import Status
from streams.rules.builtins.entities import builtin_proposals
from tests.support.patches import add
from tests.support.rules import Subject, reason

SALES = "urn:li:domain:sales"
PEOPLE = {"allowedTypes": ["urn:li:entityType:datahub.corpuser"]}


@pytest.fixture
def prop(entities):
    entities.write(*builtin_proposals(entities.model))  # the types that a definition names
    return Subject(entities, "urn:li:structuredProperty:tier")


def define(prop, kind="string", synchronous=False, **more):
    value = {"qualifiedName": prop.urn.rpartition(":")[2], "valueType": f"urn:li:dataType:datahub.{kind}"}
    return prop.put("propertyDefinition", value | {"entityTypes": []} | more, synchronous=synchronous)


def wrapped(value):
    return {"string" if isinstance(value, str) else "double": value}


def only(*values):
    return {"allowedValues": [{"value": wrapped(value)} for value in values]}


def assignment(urn, *values):
    return {"propertyUrn": urn, "values": [wrapped(value) for value in values]}


def assign(dataset, *assignments, synchronous=False):
    return dataset.put("structuredProperties", {"properties": assignments}, synchronous=synchronous)


@pytest.mark.parametrize(
    ("kind", "definition", "good", "bad", "why"),
    [
        ("string", {}, ["a"], ["a", "b"], "takes one value"),
        ("string", {"cardinality": "MULTIPLE"}, ["a", "b"], [1.0], "takes a string"),
        ("rich_text", {}, ["é" * 16_383], ["é" * 16_384], "at most 32766 bytes"),
        ("number", {}, ["1.5"], ["NaN"], "takes a number"),
        ("number", only(30.0), [30], [31], "allowed values"),
        ("string", only("gold"), ["gold"], ["Gold"], "allowed values"),
        ("date", {}, ["2026-02-28"], ["2026-02-30"], "YYYY-MM-DD"),
        ("urn", {}, [SALES], ["sales"], "takes a URN"),
        ("urn", {"typeQualifier": PEOPLE}, ["urn:li:corpuser:etl"], [SALES], "URN of a corpuser"),
        ("string", {"immutable": True}, ["a"], ["b"], "immutable"),
    ],
)
def test_a_value_must_fit_its_definition(dataset, prop, kind, definition, good, bad, why):
    define(prop, kind, **definition)
    assert assign(dataset, assignment(prop.urn, *good)).status is Status.APPLIED
    assert why in reason(assign(dataset, assignment(prop.urn, *bad)))
    patch = add(f"/properties/{prop.urn}", assignment(prop.urn, *bad))
    assert why in reason(dataset.patch("structuredProperties", patch))


def test_an_immutable_value_cannot_be_removed(dataset, prop):
    define(prop, immutable=True)
    assign(dataset, assignment(prop.urn, "a"))
    assert "immutable" in reason(assign(dataset))


def test_a_property_is_listed_once_and_only_on_its_platforms(dataset, prop):
    define(prop, allowedPlatforms=["urn:li:dataPlatform:kafka"])
    assert "twice" in reason(assign(dataset, assignment(prop.urn, "a"), assignment(prop.urn, "b")))
    assert "platform" in reason(assign(dataset, assignment(prop.urn, "a")))
    define(prop, allowedPlatforms=["urn:li:dataPlatform:hive"])
    assert assign(dataset, assignment(prop.urn, "a")).status is Status.APPLIED


def test_a_missing_definition_is_refused_only_while_the_sender_waits(dataset, prop):
    assert prop.urn in reason(assign(dataset, assignment(prop.urn, "a"), synchronous=True))
    outcome = assign(dataset, assignment(prop.urn, "a"))
    assert (outcome.status, outcome.unresolved) == (Status.APPLIED, (prop.urn,))
    assert dataset["structuredProperties"] == {"properties": [assignment(prop.urn, "a")]}


def test_a_synchronous_write_with_one_defined_property_keeps_the_others(dataset, prop):
    define(prop)
    late = "urn:li:structuredProperty:late"
    outcome = assign(dataset, assignment(prop.urn, "a"), assignment(late, "b"), synchronous=True)
    assert (outcome.status, outcome.unresolved) == (Status.APPLIED, (late,))


def test_a_soft_deleted_property_takes_no_new_value_or_definition(dataset, prop):
    define(prop)
    assign(dataset, assignment(prop.urn, "a"))
    prop.put("status", {"removed": True})
    assert assign(dataset, assignment(prop.urn, "a")).status is Status.UNCHANGED
    refused = reason(assign(dataset, assignment(prop.urn, "b")))
    assert "Cannot apply a soft deleted Structured Property value" in refused
    for outcome in (define(prop, displayName="New"), prop.put("structuredPropertySettings", {})):
        assert "Cannot mutate a soft deleted Structured Property Definition" in reason(outcome)
    assert assign(dataset).status is Status.UNCHANGED, "a client cannot see the value that it leaves out"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"kind": "number"}),
        ({"cardinality": "MULTIPLE"}, {}),
        (only("a", "b"), only("a")),
        ({}, only("a")),
    ],
)
def test_a_breaking_change_of_a_definition_needs_a_greater_version(prop, before, after):
    define(prop, **before, version="20260101000000")
    assert "greater version" in reason(define(prop, **after, version="20260101000000"))
    assert define(prop, **after, version="20260102000000").status is Status.APPLIED


def test_a_definition_may_widen_but_keeps_its_name(prop):
    assert "space" in reason(define(prop, qualifiedName="a b"))
    assert "14 digits" in reason(define(prop, version="2"))
    define(prop, **only("a"))
    assert define(prop, **only("a", "b"), cardinality="MULTIPLE").status is Status.APPLIED
    assert "cannot change" in reason(define(prop, qualifiedName="other"))


def test_a_definition_names_types_that_exist(prop):
    missing = "urn:li:dataType:datahub.colour"
    assert missing in reason(define(prop, "colour", synchronous=True))
    assert define(prop, "colour").unresolved == (missing,)


def test_a_hidden_property_cannot_be_shown(prop):
    assert "isHidden" in reason(
        prop.put("structuredPropertySettings", {"isHidden": True, "showAsAssetBadge": True})
    )
    assert prop.put("structuredPropertySettings", {"isHidden": True}).status is Status.APPLIED


def test_a_value_that_is_not_allowed_is_refused_in_the_words_that_programs_look_for(dataset, prop):
    define(prop, **only("foo", "bar"))
    refused = reason(assign(dataset, assignment(prop.urn, "baz")))
    assert refused.endswith("value: {string=baz} should be one of [{string=bar}, {string=foo}]")
