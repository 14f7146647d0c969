"""The generated Avro readers and writers, against fastavro."""

import io

import fastavro
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streams.errors import Refusal
from streams.kafka.avro.codec import Codec
from streams.kafka.avro.compiled import compile_reader, compile_writer
from streams.kafka.avro.envelopes import envelope_schema
from streams.model.metamodel.loading import load_model

NAMES = ["MetadataChangeProposal", "MetadataChangeLog", "PlatformEvent", "FailedMetadataChangeProposal"]
SCHEMAS = {name: envelope_schema(load_model(), name) for name in NAMES}
CODECS = {
    name: (compile_reader(it), compile_writer(it), fastavro.parse_schema(it)) for name, it in SCHEMAS.items()
}


def values_of(schema):
    if isinstance(schema, list):
        return st.one_of(*map(values_of, schema))
    match schema if isinstance(schema, str) else schema["type"]:
        case "null":
            return st.none()
        case "string":
            return st.text(max_size=8) | st.sampled_from([63, 64, 8191, 8192]).map(lambda size: "x" * size)
        case "bytes":
            return st.binary(max_size=8) | st.just(b"\x80" * 70_000)
        case "int" | "long" as kind:
            bits = 31 if kind == "int" else 63
            return st.integers(-(2**bits), 2**bits - 1)
        case "fixed":
            return st.binary(min_size=schema["size"], max_size=schema["size"])
        case "enum":
            return st.sampled_from(schema["symbols"])
        case "map":
            return st.dictionaries(st.text(max_size=3), values_of(schema["values"]), max_size=3)
    return st.fixed_dictionaries({field["name"]: values_of(field["type"]) for field in schema["fields"]})


def without_nulls(value):
    if not isinstance(value, dict):
        return value
    return {name: without_nulls(item) for name, item in value.items() if item is not None}


RECORDS = st.one_of(
    st.tuples(st.just(name), values_of(fastavro.schema.expand_schema(schema)))
    for name, schema in SCHEMAS.items()
)


@given(RECORDS)
def test_generated_codecs_agree_with_fastavro(case):
    name, record = case
    read, _, parsed = CODECS[name]
    write = compile_writer(SCHEMAS[name])  # a used one may keep the order of an earlier, equal map
    expected = io.BytesIO()
    fastavro.schemaless_writer(expected, parsed, record)

    assert write(record) == expected.getvalue()
    assert read(expected.getvalue(), 0) == without_nulls(record)


@given(RECORDS, st.data())
def test_a_record_that_is_cut_short_is_never_read_as_whole(case, data):
    name, record = case
    read, write, _ = CODECS[name]
    encoded = write(record)

    with pytest.raises((IndexError, ValueError)):
        read(encoded[: data.draw(st.integers(0, len(encoded) - 1))], 0)


PROPOSALS = Codec(SCHEMAS["MetadataChangeProposal"])


@given(st.binary(max_size=40))
def test_any_bytes_give_a_record_or_a_refusal(body):
    try:
        assert "entityType" in PROPOSALS.decode(b"\0\0\0\0\1" + body)
    except Refusal as refusal:
        assert refusal.cause == "undecodable"


def test_a_map_in_sized_blocks_is_read():
    schema = {
        "type": "record",
        "name": "R",
        "fields": [{"name": "m", "type": {"type": "map", "values": "string"}}],
    }

    assert compile_reader(schema)(b"\x01\x08\x02a\x02b\x02\x02c\x02d\x00", 0) == {"m": {"a": "b", "c": "d"}}
