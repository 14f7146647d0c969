"""What counts as a change of a column's type."""

import json

import pytest
from datahub.ingestion.extractor.schema_util import avro_schema_to_mce_fields

from streams.projections.events.column_types import is_widened, type_change
from tests.support.aspects import column


def avro(kind):
    """The field as DataHub's Kafka connector reports it."""
    record = {"type": "record", "name": "Order", "fields": [{"name": "at", "type": kind}]}
    return [avro_schema_to_mce_fields(json.dumps(record))[0].to_obj()]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("numeric(5,2)", "DECIMAL(5, 2)"),
        ("INT", "integer"),
        ("character varying(20)", "VARCHAR (20)"),
        ("timestamp with time zone", "timestamptz"),
        ("numeric", ""),
        ("UNKNOWN", "numeric"),
    ],
)
def test_another_spelling_or_an_unknown_type_is_no_change(before, after):
    assert type_change([column("a", before)], [column("a", after)]) is None


@pytest.mark.parametrize(
    ("before", "after", "widened"),
    [
        ("varchar(20)", "character varying(50)", True),
        ("VARCHAR(20)", "TEXT", True),
        ("NUMBER(5,2)", "NUMBER(12,4)", True),
        ("integer", "BIGINT", True),
        ("varchar(50)", "varchar(20)", False),
        ("text", "varchar(20)", False),
        ("NUMBER(5,2)", "NUMBER(5,4)", False),
        ("NUMBER(5,2)", "NUMBER(38,0)", False),
        ("NUMBER(5,2)", "NUMBER", False),
        ("numeric(5)", "varchar(9)", False),
        ("bigint", "int", False),
        ("timestamp", "timestamp with time zone", False),
    ],
)
def test_a_new_type_is_a_change_and_may_only_have_more_room(before, after, widened):
    assert type_change([column("a", before)], [column("a", after)]) == (before, after)
    assert is_widened(before, after) is widened


@pytest.mark.parametrize("kind", ["string", {"type": "record", "name": "Place", "fields": []}])
def test_an_avro_field_that_becomes_optional_keeps_its_type(kind):
    assert type_change(avro(kind), avro(["null", kind])) is None


def test_an_avro_field_is_retyped_by_its_type_or_its_logical_type():
    units = "timestamp-millis", "timestamp-micros"
    assert type_change(*(avro({"type": "long", "logicalType": it}) for it in units)) == units
    assert type_change(avro("int"), avro(["null", "string"])) == ("int", "string")
