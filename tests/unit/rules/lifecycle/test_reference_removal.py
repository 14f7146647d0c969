import pytest

from streams.rules.lifecycle.references import without_reference
from tests.support.aspects import column, owners, schema, tags

USER = "urn:li:corpuser:ops"
BY_USER = {"time": 1, "actor": USER}


@pytest.mark.parametrize(
    ("aspect", "value", "urn", "left"),
    [
        ("globalTags", tags("a", "b", "a"), "urn:li:tag:a", tags("b")),
        (
            "schemaMetadata",
            schema(column("id", globalTags=tags("a"))),
            "urn:li:tag:a",
            schema(column("id", globalTags=tags())),
        ),
        (
            "domains",
            {"domains": ["urn:li:domain:a"], "domainAssociations": [{"domain": "urn:li:domain:a"}]},
            "urn:li:domain:a",
            {"domains": [], "domainAssociations": []},
        ),
        (
            "domainProperties",
            {"name": "B", "parentDomain": "urn:li:domain:a"},
            "urn:li:domain:a",
            {"name": "B"},
        ),
        ("container", {"container": "urn:li:container:a"}, "urn:li:container:a", None),
        (
            "chartInfo",
            {"inputs": [{"string": "urn:li:dataset:(urn:li:dataPlatform:hive,a,PROD)"}]},
            "urn:li:dataset:(urn:li:dataPlatform:hive,a,PROD)",
            {"inputs": []},
        ),
        (
            "ownership",
            owners("ops") | {"lastModified": BY_USER},
            USER,
            {"owners": [], "lastModified": BY_USER},
        ),
    ],
)
def test_the_urn_leaves_with_the_least_that_requires_it(model, aspect, value, urn, left):
    assert without_reference(model.aspects[aspect], value, urn) == left


@pytest.mark.parametrize(
    ("aspect", "value"),
    [
        (
            "glossaryTerms",
            {"terms": [{"urn": "urn:li:glossaryTerm:a", "actor": USER}], "auditStamp": BY_USER},
        ),
        ("deprecation", {"deprecated": True, "note": USER, "actor": USER}),
        ("datasetProperties", {"customProperties": {"by": USER}, "fromANewerClient": USER}),
    ],
)
def test_audit_stamps_and_plain_text_are_left_alone(model, aspect, value):
    assert without_reference(model.aspects[aspect], value, USER) == value
