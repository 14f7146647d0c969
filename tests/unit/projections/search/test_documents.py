"""Display names, the edits of columns in a document, and the digest of an index's format."""

import orjson
import pytest

from streams.model.metamodel.registry import Model
from streams.model.urns.urn import SYSTEM_ACTOR, column_urn
from streams.projections.search.display_names import display_name
from streams.projections.search.documents import Source, build_document
from streams.search.index import mapping
from tests.support.aspects import column, schema, tags
from tests.support.samples import dataset

AMOUNT = "[version=2.0].[type=struct].[type=double].amount"
FLOW = "urn:li:dataFlow:(airflow,nightly,prod)"


def document(model, urn, aspects):
    listed = [(name, orjson.dumps(value), 1000, None) for name, value in aspects.items()]
    return build_document(model, Source(urn, urn.split(":")[2], 1000, listed))


def wells(**searchable):
    key = {"name": "wellKey", "keyForEntity": "well", "entityAspects": ["wellInfo"]}
    info = [{"name": "title", "type": "string"}, {"name": "field", "type": "string", **searchable}]
    return Model(
        [
            {
                "type": "record",
                "name": "WellKey",
                "Aspect": key,
                "fields": [{"name": "id", "type": "string"}],
            },
            {"type": "record", "name": "WellInfo", "Aspect": {"name": "wellInfo"}, "fields": info},
        ]
    )


@pytest.mark.parametrize(
    ("urn", "name"),
    [
        (dataset("shop.orders"), "shop.orders"),
        (FLOW, "nightly"),
        (f"urn:li:dataJob:({FLOW},load)", "load"),
        ("urn:li:dataProcess:(load,airflow,PROD)", "load"),
        (column_urn(dataset("a"), AMOUNT), "amount"),
        (column_urn(dataset("a"), "sum(x)"), "sum(x)"),
        (SYSTEM_ACTOR, "System"),
        ("urn:li:unknown:(a,b)", "b"),
        ("urn:li:dataset:short", "short"),
        ("urn:li:dataset:(open", "urn:li:dataset:(open"),
        ("nonsense", "nonsense"),
    ],
)
def test_a_bare_urn_has_a_name(model, urn, name):
    assert display_name(model, urn) == name


def test_a_custom_type_is_named_by_its_info_without_an_annotation():
    assert (
        document(wells(), "urn:li:well:7", {"wellInfo": {"title": "Brent", "field": "x"}})["label"] == "Brent"
    )


@pytest.mark.parametrize(
    ("edited", "columns", "counts"),
    [
        ("amount", ["total"], False),
        ("amount", [], False),
        ("amount", None, True),
        ("amount", [AMOUNT], True),
        (AMOUNT, ["amount"], True),
        (AMOUNT.replace("double", "int"), [AMOUNT], True),
        ("id", ["[version=2.0].[key=True].[type=int].id"], True),
        ("[version=2.0].[key=True].[type=int].id", ["id"], False),
    ],
)
def test_an_edit_counts_unless_the_schema_lacks_its_column(model, edited, columns, counts):
    edit = {"fieldPath": edited, "description": "gross", "globalTags": tags("pii")}
    aspects = {"editableSchemaMetadata": {"editableSchemaFieldInfo": [edit]}}
    if columns is not None:
        aspects["schemaMetadata"] = schema(*map(column, columns))
    built = document(model, dataset("a"), aspects)
    assert ("k_editedFieldTags" in built, "pii" in built["words"], "gross" in built["words"]) == (counts,) * 3


def test_the_format_changes_with_the_constant_and_with_a_searchable_annotation(monkeypatch):
    annotations = [{"fieldType": "KEYWORD"}, {"fieldType": "KEYWORD", "queryByDefault": True}]
    formats = [mapping.index_format(it) for it in (wells(), *(wells(Searchable=it) for it in annotations))]
    assert mapping.index_format(wells()) == formats[0]
    monkeypatch.setattr(mapping, "FORMAT", mapping.FORMAT + 1)
    assert len({*formats, mapping.index_format(wells())}) == 4
