"""Counts the values in an Avro record without decoding it.

Its length says nothing of their number: ten bytes can state an array of 2^62 nulls.
"""

from typing import Any

from streams.kafka.avro.primitives import decode_long
from streams.model.limits import MAX_VALUES
from streams.model.validation.counts import too_many

_WIDTHS = {"null": 0, "boolean": 1, "float": 4, "double": 8}


def check_avro_values(schema: Any, named: dict[str, Any], data: bytes, start: int) -> None:
    """Raises `Refusal` for too many values, and IndexError or ValueError on bad bytes.

    `schema` and `named` are as `fastavro.parse_schema` leaves them.
    """
    _Counter(named, data).skip(schema, start)


class _Counter:
    def __init__(self, named: dict[str, Any], data: bytes) -> None:
        self._named, self._data, self._count = named, data, 0

    def skip(self, schema: Any, at: int) -> int:
        """Passes over one value, counts those inside it, and returns where it ends."""
        if type(schema) is list:
            index, at = self._long(at)
            schema = schema[index]
        kind = schema if type(schema) is str else schema["type"]
        if kind in _WIDTHS:
            return at + _WIDTHS[kind]
        match kind:
            case "string" | "bytes":
                size, at = self._long(at)
                if size < 0:
                    raise ValueError("a negative length")
                return at + size
            case "record" | "error":
                self._add(len(schema["fields"]) or 1)
                for field in schema["fields"]:
                    at = self.skip(field["type"], at)
                return at
            case "long" | "int" | "enum":
                return self._long(at)[1]
            case "array":
                return self._skip_blocks([schema["items"]], at)
            case "map":
                return self._skip_blocks(["string", schema["values"]], at)
            case "fixed":
                if (size := int(schema["size"])) < 0:
                    raise ValueError("a negative length")
                return at + size
        return self.skip(self._named[kind], at)

    def _skip_blocks(self, item: list[Any], at: int) -> int:
        while True:
            count, at = self._long(at)
            if count == 0:
                return at
            if count < 0:  # the block's length follows, which the decoders ignore too
                count, at = -count, self._long(at)[1]
            self._add(count)
            for _ in range(count):
                for part in item:
                    at = self.skip(part, at)

    def _long(self, at: int) -> tuple[int, int]:
        byte = self._data[at]
        return decode_long(self._data, at) if byte & 0x81 else (byte >> 1, at + 1)

    def _add(self, values: int) -> None:
        self._count += values
        if self._count > MAX_VALUES:
            raise too_many("the record")
