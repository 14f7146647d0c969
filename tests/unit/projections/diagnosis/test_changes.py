"""How schema changes are worded, and the order of what lies upstream."""

import orjson
import pytest

from streams.model.pipeline.records import StoredAspect
from streams.projections.diagnosis.changes import schema_events
from streams.projections.diagnosis.upstreams import Flow, Upstreams
from tests.support.aspects import column, schema, typed


def messages(*schemas, runs="abcd"):
    versions = [
        StoredAspect(orjson.dumps(schema(*fields)), at, at * 1000, "", {"runId": run, "lastObserved": at})
        for at, (fields, run) in enumerate(zip(schemas, runs, strict=False), start=1)
    ]
    return [it.message for it in schema_events("t", versions)]


def columns(names):
    return [column(*it.split(":")) for it in names.split()]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("id amount", "id price", ["amount was probably renamed to price"]),
        ("id amount", "amount_eur id tax", ["amount was probably renamed to amount_eur"]),
        ("id amount", "id AMOUNT", ["amount was probably renamed to AMOUNT"]),
        ("id amount", "id note:TEXT", ["amount was dropped"]),
        ("amount id", "id zone", ["amount was dropped"]),
        ("net_a net_b", "net_a2", ["net_a was probably renamed to net_a2", "net_b was dropped"]),
        ("id amount", "amount id more", []),
    ],
)
def test_a_dropped_column_with_a_like_new_one_is_a_probable_rename(before, after, expected):
    assert messages(columns(before), columns(after)) == [f"Column {it}." for it in expected]


def test_an_avro_field_whose_native_type_is_its_name_can_be_renamed():
    before, after = ([column(typed("long", name), name)] for name in ("amount", "cents"))
    assert messages(before, after) == ["Column amount was probably renamed to cents."]


def test_a_change_that_was_undone_is_one_event_and_none_within_one_ingestion():
    there_and_back = columns("a b"), columns("a:TEXT c"), columns("a b")
    assert messages(*there_and_back) == [
        "Column a changed from INT to TEXT. That has been undone.",
        "Column b was probably renamed to c. That has been undone.",
    ]
    assert messages(*there_and_back, runs="abb") == []


def test_distance_is_by_the_longest_path_and_a_cycle_ends():
    upstreams = Upstreams("d", limit=10)
    upstreams.add_inputs([("d", "a"), ("d", "c"), ("c", "b"), ("b", "a"), ("a", "d"), ("a", "a")])
    assert Flow(upstreams, "ab").distance == {"d": 0, "c": 1, "b": 2, "a": 3}
    assert upstreams.path("a") == ["a", "d"]
