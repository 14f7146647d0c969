"""Reads and writes the records of one Avro schema."""

import io
from functools import cached_property
from typing import Any

import fastavro

from streams.errors import Cause, Refusal
from streams.kafka.avro.compiled import Reader, Unsupported, Writer, compile_reader, compile_writer
from streams.kafka.avro.counts import check_avro_values
from streams.kafka.avro.primitives import FRAME_BYTES
from streams.model.limits import MAX_VALUES
from streams.model.metamodel.schema import Json
from streams.model.text import printable


class Codec:
    def __init__(self, schema: Any) -> None:
        self.schema = schema
        self._named: dict[str, Any] = {}

    def decode(self, message: bytes) -> Json:
        """Decodes a framed message into a record that leaves out its null fields. Raises `Refusal`."""
        try:
            if len(message) > MAX_VALUES:  # a compiled reader makes at most one value of each byte
                self._check_values(message)
            return self._reader(message, FRAME_BYTES)
        except Exception as error:  # fastavro raises many types on bad bytes, and documents none
            raise _undecodable(error) from None

    def decode_with_names(self, message: bytes) -> Any:
        """Decodes a framed message with fastavro, pairing each named type in a union with its name."""
        try:
            self._check_values(message)
            body = io.BytesIO(message[FRAME_BYTES:])
            return fastavro.schemaless_reader(body, self._parsed, return_named_type=True)
        except Exception as error:
            raise _undecodable(error) from None

    @cached_property
    def encode(self) -> Writer:
        """The function that encodes a record, without the frame."""
        try:
            return compile_writer(self.schema)
        except Unsupported:
            return self._write_with_fastavro

    @cached_property
    def _reader(self) -> Reader:
        try:
            return compile_reader(self.schema)
        except Unsupported:
            return self._read_with_fastavro

    @cached_property
    def _parsed(self) -> Any:
        return fastavro.parse_schema(self.schema, self._named)

    def _check_values(self, message: bytes) -> None:
        check_avro_values(self._parsed, self._named, message, FRAME_BYTES)

    def _read_with_fastavro(self, message: bytes, start: int) -> Any:
        self._check_values(message)
        return _without_nulls(fastavro.schemaless_reader(io.BytesIO(message[start:]), self._parsed))

    def _write_with_fastavro(self, record: Json) -> bytes:
        buffer = io.BytesIO()
        fastavro.schemaless_writer(buffer, self._parsed, record)
        return buffer.getvalue()


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    return value


def _undecodable(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    why = "it ends too soon" if isinstance(error, IndexError | EOFError) else printable(str(error))[:200]
    return Refusal(Cause.UNDECODABLE, f"the value is not Avro in the schema that it names: {why}")
