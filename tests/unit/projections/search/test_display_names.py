"""The names of entities whose URN is a hash."""

import pytest

from streams.model.urns.urn import column_urn
from streams.projections.search.display_names import display_name
from streams.projections.views.summary import naming_aspects
from tests.support.health import check
from tests.support.samples import dataset

TABLE = dataset("orders")
ON_ID = check("", TABLE, column_urn(TABLE, "id"))[2]


def name_of(model, kind, aspect, value):
    assert aspect in naming_aspects(model)
    return display_name(model, f"urn:li:{kind}:0b6f", {aspect: value}.get)


@pytest.mark.parametrize(
    ("info", "name"),
    [
        (ON_ID, "id is never null"),
        (ON_ID | {"description": "Every order\nhas an id"}, "Every order has an id"),
        ({"type": "DATASET", "datasetAssertion": {"nativeType": "not_null_id"}}, "not_null_id"),
        ({"type": "CUSTOM", "customAssertion": {"type": "dbt Freshness"}}, "dbt Freshness"),
        ({"datasetAssertion": ON_ID["datasetAssertion"] | {"parameters": {"new": 1}}}, "id is never null"),
        (None, "0b6f"),
    ],
)
def test_an_assertion_is_named_by_its_definition(model, info, name):
    assert name_of(model, "assertion", "assertionInfo", info) == name


@pytest.mark.parametrize(
    ("sql", "more", "name"),
    [
        ('/* {"app":\n"dbt"} */\n-- daily\nselect id\n  from orders', {}, "select id from orders"),
        ("select " + "x" * 500, {}, f"select {'x' * 72}…"),
        ("select 1", {"name": "One"}, "One"),
        (" -- nothing", {}, "0b6f"),
    ],
)
def test_a_query_with_no_name_is_named_by_its_first_words(model, sql, more, name):
    assert name_of(model, "query", "queryProperties", {"statement": {"value": sql}, **more}) == name
