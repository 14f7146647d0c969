import pytest

from streams.model.urns.urn import column_urn
from streams.projections.health.wording import name_of
from tests.support.samples import dataset

ORDERS = dataset("orders")


def rule(operator, **values):
    return {"operator": operator, "parameters": {name: {"value": it} for name, it in values.items()}}


def on_id(aggregation, operator, **more):
    definition = {"fields": [column_urn(ORDERS, "id")], "aggregation": aggregation, **operator, **more}
    return {"type": "DATASET", "datasetAssertion": definition}


@pytest.mark.parametrize(
    ("info", "name"),
    [
        (on_id("IDENTITY", rule("NOT_NULL")), "id is never null"),
        (on_id("UNIQUE_PROPOTION", rule("EQUAL_TO", value="1.0")), "id is unique"),
        (
            on_id("UNIQUE_PROPOTION", rule("GREATER_THAN", value="1")),
            "The share of distinct values of id is more than 1",
        ),
        (on_id("IDENTITY", rule("IN", value='["new", 2]')), "id is one of new, 2"),
        (on_id("IDENTITY", rule("REGEX_MATCH", value="[a-z]{3}")), "id matches [a-z]{3}"),
        (on_id("MEAN", rule("BETWEEN", minValue="1", maxValue="9")), "The mean of id is between 1 and 9"),
        (on_id("MEAN", rule("BETWEEN", minValue="1"), nativeType="mean_between"), "mean_between on id"),
        (on_id("_NATIVE_", rule("_NATIVE_")), "Dataset test on id"),
        (on_id("IDENTITY", rule("NOT_NULL")) | {"description": "Has a key"}, "Has a key"),
        (
            {"volumeAssertion": {"rowCountChange": rule("LESS_THAN", value="5") | {"type": "PERCENTAGE"}}},
            "The change in the row count is less than 5%",
        ),
        (
            {"freshnessAssertion": {"schedule": {"fixedInterval": {"unit": "HOUR", "multiple": 6}}}},
            "It is updated at least every 6 hours",
        ),
        (
            {"sqlAssertion": {"statement": "select 1", **rule("EQUAL_TO", value="0")}},
            "The result of a query is 0",
        ),
        (
            {
                "fieldAssertion": {
                    "fieldMetricAssertion": {"field": {"path": "id"}, "metric": "NULL_COUNT"}
                    | rule("EQUAL_TO", value="0")
                }
            },
            "The null count of id is 0",
        ),
        (
            {"customProperties": {"error_after_count": "1", "error_after_period": "day"}},
            "It is updated at least every day",
        ),
        (
            on_id(
                "IDENTITY",
                rule("_NATIVE_"),
                nativeType="relationships_orders_id",
                nativeParameters={"to": "ref('sales')", "field": "key"},
            ),
            "Each id is found in sales.key",
        ),
        ({}, "Custom test"),
    ],
)
def test_an_assertion_is_named_by_what_it_checks(info, name):
    assert name_of(info) == name
