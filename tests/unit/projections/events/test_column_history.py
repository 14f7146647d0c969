"""A column keeps its identity in history, the timeline and change events."""

import orjson

from streams.model.pipeline.records import StoredAspect
from streams.projections.events.broken_columns import broken_columns
from streams.projections.events.differs import events_between
from streams.projections.events.records import Category
from streams.projections.views.timeline import history, transactions
from tests.support.aspects import column, schema, tags, typed

URN = "urn:li:dataset:(urn:li:dataPlatform:hive,orders,PROD)"


def told(model, before, after, aspect="schemaMetadata"):
    return [each.description for each in events_between(model, URN, aspect, before, after)]


def test_a_retype_is_one_change(model):
    """Case 26."""
    values = [
        schema(column(typed(kind), kind.upper(), globalTags=tags("pii"), isPartOfKey=True))
        for kind in ("int", "double")
    ]
    versions = {
        "schemaMetadata": [
            StoredAspect(orjson.dumps(value), n, n * 1000, "urn:li:corpuser:etl", {"runId": "r"})
            for n, value in enumerate(values, 1)
        ]
    }
    [event] = transactions(model, URN, versions, set(Category), range(2, 3), raw=False)[0].change_events
    assert (event.operation, event.parameters["modificationCategory"]) == ("MODIFY", "TYPE_CHANGE")
    assert event.parameters["fieldPath"] == typed("double")
    [newest] = history(model, URN, versions, limit=1)
    assert newest.summary == ["The type of column amount changed from INT to DOUBLE."]
    assert [(each.op, each.path) for each in newest.differences] == [
        ("replace", "fields[amount].fieldPath"),
        ("replace", "fields[amount].nativeDataType"),
    ]


def test_another_spelling_is_no_change(model):
    plain, marked = schema(column("amount"), primaryKeys=["amount"]), schema(column(typed("int")))
    assert told(model, plain, marked | {"primaryKeys": ["amount"]}) == []
    assert broken_columns(plain, marked) == []


def test_a_type_that_only_the_path_gives_is_compared_too(model):
    before, after = (schema(column(typed(kind), "amount")) for kind in ("int", "long"))
    assert told(model, before, after) == ["The type of column amount changed from int to long."]
    assert broken_columns(before, after) == [(typed("int"), "RETYPED", "int", "long")]


def test_a_new_member_of_a_union_is_a_retype(model):
    members = [column(typed(f"union].[type={kind}"), kind) for kind in ("int", "string")]
    assert told(model, schema(members[0]), schema(*members)) == [
        "The type of column amount changed from int to int | string."
    ]


def test_a_keys_field_and_a_values_field_are_two_columns(model):
    key, value = column(typed("int", "id", key=True)), column(typed("int", "id"))
    assert told(model, schema(key, value), schema(value)) == ["Column [key=True].id was removed."]
    assert broken_columns(schema(key, value), schema(key)) == [(value["fieldPath"], "DROPPED", "INT", None)]


def test_an_edit_that_moves_to_the_new_spelling_tells_only_what_is_new(model):
    before, after = (
        {"editableSchemaFieldInfo": [{"fieldPath": typed(kind), "globalTags": tags(*names)}]}
        for kind, names in (("int", ["pii"]), ("double", ["pii", "gold"]))
    )
    [event] = events_between(model, URN, "editableSchemaMetadata", before, after)
    assert (event.operation, event.modifier) == ("ADD", "urn:li:tag:gold")
