"""Avro records that state far more values than they have bytes."""

import io

import fastavro
import pytest

from streams.errors import Cause
from streams.kafka.avro.codec import Codec
from streams.kafka.avro.primitives import encode_long, frame
from tests.support.memory import refusal_within


def record(name, *types):
    fields = [{"name": f"f{number}", "type": it} for number, it in enumerate(types)]
    return {"type": "record", "name": name, "fields": fields}


def array(items):
    return {"type": "array", "items": items}


MANY = encode_long(3_000_000)


@pytest.mark.parametrize("method", [Codec.decode, Codec.decode_with_names])
@pytest.mark.parametrize(
    ("schema", "body"),
    [
        pytest.param(array("null"), MANY + b"\0", id="nulls"),
        pytest.param(array(record("E")), encode_long(-3_000_000) + b"\0\0", id="a sized block"),
        pytest.param(array(array("null")), b"\4" + MANY + b"\0" + MANY + b"\0\0", id="nested"),
        pytest.param({"type": "map", "values": "string"}, MANY + bytes(6_000_001), id="a map"),
    ],
)
def test_too_many_values_are_refused_undecoded(method, schema, body):
    message = frame(1) + body

    refusal = refusal_within(10, lambda: method(Codec(record("R", schema)), message))

    assert refusal.cause is Cause.OVER_LIMIT
    assert "too many values; the limit is 2,000,000" in refusal.reason


def test_the_count_follows_every_type_to_the_value_after_it():
    types = {
        "null": None,
        "boolean": True,
        "int": -70,
        "long": 2**40,
        "float": 0.5,
        "double": 0.1,
        "bytes": b"\xff" * 200,
        "string": "é",
    }
    others = [
        ({"type": "fixed", "name": "F", "size": 3}, b"abc"),
        ({"type": "enum", "name": "n.E", "symbols": ["A", "B"]}, "B"),
        ({"type": "map", "values": ["null", "F"]}, {"a": None, "b": b"def"}),
        (array("n.E"), ["A", "B"]),
        (array("null"), []),
    ]
    schemas, values = zip(*types.items(), *others, strict=True)
    schema, sent = record("R", *schemas), {f"f{number}": it for number, it in enumerate(values)}
    fastavro.schemaless_writer(body := io.BytesIO(), schema, sent)
    message = frame(1) + body.getvalue()

    assert Codec(schema).decode(message)["f11"] == ["A", "B"]
    assert "limit" in refusal_within(10, lambda: Codec(schema).decode(message[:-1] + MANY + b"\0")).reason
