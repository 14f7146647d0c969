"""What DataHub accepts and refuses as an entity's URN and as an aspect's JSON."""

import pytest

from streams.errors import Cause, Refusal
from streams.model.urns.identity import identify, key_of
from streams.model.validation.validator import Checked, parse_payload, validate
from tests.support.aspects import column, owners, schema
from tests.support.patches import field
from tests.support.samples import STAMP
from tests.support.samples import dataset as table

CHART = {"title": "", "description": "", "lastModified": {}}


@pytest.mark.parametrize(
    "urn",
    [
        table("Db.T"),
        table("a%2Cb"),
        "urn:li:tag:a b",
        "urn:li:tag:a,b",
        "urn:li:tag:f(x)",
        "urn:li:corpUser:x",
        "urn:li:tag:" + "a" * 495,
        "urn:li:dataJob:(urn:li:dataFlow:(airflow,daily,prod),load)",
        field("t", "c" * 1000),
    ],
    ids=lambda urn: urn[:60],
)
def test_a_valid_urn_is_kept_exactly(model, urn):
    assert identify(model, urn)[0] == urn


def test_parentheses_around_a_single_part_are_dropped(model):
    assert identify(model, "urn:li:tag:(a)")[0] == "urn:li:tag:a"


def test_the_key_holds_the_parts_undecoded(model):
    key = key_of(*identify(model, table("a%2Cb")))
    assert key == {"platform": "urn:li:dataPlatform:hive", "name": "a%2Cb", "origin": "PROD"}


@pytest.mark.parametrize(
    ("urn", "reason"),
    [
        ("", "empty"),
        ("tag:a", "must begin with urn:"),
        ("urn:li:Tag:a", "must begin with urn:"),
        ("urn:li:tag:", "empty"),
        ("urn:li:tag:a ", "white space"),
        ("urn:li:tag:a␟b", "U\\+241F"),
        ("urn:li:tag:a(", "do not balance"),
        ("urn:li:nothing:a", "not an entity type"),
        ("urn:li:dataset:(hive,a)", "has 2 parts"),
        ("urn:li:dataset:(hive,db.t,PROD)", "platform"),
        ("urn:li:dataset:(urn:li:dataPlatform:hive,db.t,prod)", '"prod" is not one of'),
        (table(""), "empty"),
        (table("a") + "x", "text follows"),
        ("urn:li:tag:" + "a" * 496, "the limit is 512"),
        ("urn:li:tag:" + "~" * 166, "the limit is 512"),
    ],
    ids=lambda text: text[:40],
)
def test_an_invalid_urn_is_refused_with_the_reason(model, urn, reason):
    with pytest.raises(Refusal, match=reason):
        identify(model, urn)


@pytest.mark.parametrize(
    ("aspect", "value"),
    [
        ("datasetProperties", {}),
        ("schemaMetadata", schema(column("id"))),
        ("chartInfo", CHART | {"inputs": [{"string": table("a")}]}),
        ("cost", {"costType": "ORG_COST_TYPE", "cost": {"costId": 1.5}}),
        ("mlModelQuantitativeAnalyses", {"unitaryResults": "x", "intersectionalResults": {"string": "y"}}),
        ("dataPlatformInfo", {"name": "n" * 99, "type": "OTHERS", "datasetNameDelimiter": "."}),
        ("globalTags", {"tags": [{"tag": "urn:li:tag:" + "long " * 200}]}),
        (
            "structuredProperties",
            {"properties": [{"propertyUrn": "urn:li:structuredProperty:p", "values": [{"double": 3}]}]},
        ),
    ],
)
def test_a_valid_payload_is_kept_exactly(model, aspect, value):
    assert validate(model, model.aspects[aspect], value) == Checked(value, 0)


def test_nulls_go_fractions_are_cut_and_unknown_fields_are_counted(model):
    sent = {"name": None, "created": {"time": 1.9, "zone": "UTC"}, "newer": [1]}
    expected = {"created": {"time": 1, "zone": "UTC"}, "newer": [1]}
    assert validate(model, model.aspects["datasetProperties"], sent) == Checked(expected, 2)


@pytest.mark.parametrize(
    ("aspect", "value", "reason"),
    [
        ("status", [], "^aspect: expected an object"),
        ("status", {"removed": "true"}, "^removed: expected true or false"),
        ("globalTags", {}, "^tags: this required field is missing"),
        ("globalTags", {"tags": [{"tag": "urn:li:corpuser:a"}]}, r"^tags\[0\].tag: .* not a URN of a tag"),
        ("datasetProperties", {"name": {"string": "x"}}, "^name: expected a string"),
        ("datasetProperties", {"created": {"time": "1"}}, "^created.time: expected a number"),
        ("datasetProperties", {"created": {"time": True}}, "^created.time: expected a number"),
        ("datasetProperties", {"customProperties": {"k": 1}}, "^customProperties.k: expected a string"),
        ("ownership", owners("a", kind="technical_owner"), r"^owners\[0\].type: .* is not one of"),
        ("ownership", {"owners": [{"owner": "urn:li:tag:a", "type": "NONE"}]}, "corpuser or corpGroup"),
        ("glossaryTerms", {"terms": [], "auditStamp": STAMP | {"actor": "etl"}}, "^auditStamp.actor: "),
        ("chartInfo", CHART | {"inputs": [table("a")]}, r"^inputs\[0\]: expected an object with one key"),
        (
            "upstreamLineage",
            {"upstreams": [{"dataset": "urn:li:dataset:(a,b,PROD)", "type": "COPY"}]},
            "platform",
        ),
    ],
)
def test_an_invalid_payload_is_refused_at_the_wrong_field(model, aspect, value, reason):
    with pytest.raises(Refusal, match=reason):
        validate(model, model.aspects[aspect], value)


@pytest.mark.parametrize("depth", [101, 900, 100_000])
def test_deep_nesting_is_refused_with_the_limit(model, depth):
    payload = b'{"extra":' + b"[" * depth + b"]" * depth + b"}"
    with pytest.raises(Refusal, match="the limit is 100") as caught:
        validate(model, model.aspects["status"], parse_payload(payload))
    assert caught.value.cause is Cause.OVER_LIMIT
