"""Generates fast readers and writers from an Avro schema, for the few types that envelopes use.

They are several times quicker than fastavro, which takes every other schema and is their oracle in
the tests. Records are dicts that leave out their null fields.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from typing import Any

from fastavro.schema import expand_schema

from streams.kafka.avro.primitives import SMALL_LONGS, decode_long, encode_long
from streams.model.metamodel.schema import Json

Reader = Callable[[bytes, int], Json]
Writer = Callable[[Json], bytes]

_MAX_SOURCE_LINES = 5000
# These take most of the time, and often equal those of the message before, whose result is then used again.
# So their values must not be changed once they have been read or written.
_REPEATING_FIELDS = ("systemMetadata", "aspectCreated", "aspectModified", "created")


class Unsupported(Exception):
    """No code can be generated for the schema, so fastavro must take it."""


def compile_reader(schema: Json) -> Reader:
    """Generates a function of bytes and an offset, which raises IndexError or ValueError on bad bytes."""
    return _ReaderSource("data, at", set(_REPEATING_FIELDS)).function(expand_schema(schema), "{}")


def compile_writer(schema: Json) -> Writer:
    return _WriterSource("value", set(_REPEATING_FIELDS)).function(expand_schema(schema))


def _repeating_reader(schema: Any, repeating: set[str]) -> Callable[[bytes, int], tuple[Any, int]]:
    """A reader that also returns where the value ends, and does not decode the same bytes twice in a row."""
    read = _ReaderSource("data, at", repeating).function(schema, "{}, at")
    last: tuple[bytes, Any] = b"", None

    def reader(data: bytes, at: int) -> tuple[Any, int]:
        nonlocal last
        encoded, value = last
        if not (encoded and data.startswith(encoded, at)):
            value, end = read(data, at)
            last = encoded, value = data[at:end], value
        return value, at + len(encoded)

    return reader


def _repeating_writer(schema: Any, repeating: set[str]) -> Writer:
    """A writer that does not encode the same value twice in a row."""
    write = _WriterSource("value", repeating).function(schema)
    last: tuple[object, bytes] = object(), b""

    def writer(value: Json) -> bytes:
        nonlocal last
        previous, encoded = last
        if value != previous:
            last = value, (encoded := write(value))
        return encoded

    return writer


# The long numbers are times, and a batch has few distinct ones.
_encode_recent_long = lru_cache(maxsize=1024)(encode_long)


@lru_cache(maxsize=1024)
def _decode_recent_long(data: bytes) -> tuple[int, int]:
    return decode_long(data, 0)


class _Source:
    """The source of one function, written line by line. Names from a schema enter it only through `repr`."""

    def __init__(self, parameters: str, repeating: set[str]) -> None:
        self.repeating = repeating  # each is taken out when it is met, which bounds the generated code
        self._lines = [f"def generated({parameters}):"]
        self._scope: dict[str, Any] = {}
        self._depth = 1
        self._numbers = count()

    def name(self) -> str:
        return f"v{next(self._numbers)}"

    def constant(self, value: object) -> str:
        self._scope[name := self.name()] = value
        return name

    def line(self, text: str) -> None:
        if len(self._lines) > _MAX_SOURCE_LINES or self._depth > 16:
            raise Unsupported
        self._lines.append("    " * self._depth + text)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(header)
        self._depth += 1
        yield
        self._depth -= 1

    def build(self, **names: object) -> Callable[..., Any]:
        exec("\n".join(self._lines), scope := self._scope | names)
        return scope["generated"]  # type: ignore[return-value]


class _ReaderSource(_Source):
    def function(self, schema: Any, returned: str) -> Callable[[bytes, int], Any]:
        value = self.read(schema)
        self.line("if at > len(data): raise IndexError")
        self.line(f"return {returned.format(value)}")
        return self.build(decode_long=decode_long, recent_long=_decode_recent_long)

    def read(self, schema: Any) -> str:
        """Adds the lines that read one value, and returns the variable that holds it."""
        value = self.name()
        match _kind(schema):
            case "long" | "int":
                self.line(f"{value}, size = recent_long(data[at:at + 10]); at += size")
            case "bytes":
                self._read_sized(value, "")
            case "string":
                self._read_sized(value, ".decode()")
            case "fixed":
                self.line(f"{value} = data[at:(at := at + {abs(int(schema['size']))})]")
            case "enum" if len(schema["symbols"]) < 64:
                symbols = tuple(each for symbol in schema["symbols"] for each in (symbol, None))
                self.line(f"{value} = {symbols!r}[data[at]]; at += 1")
                self.line(f"if {value} is None: raise ValueError('a negative enum index')")
            case "map":
                self._read_map(schema, value)
            case "record":
                self.line(f"{value} = {{}}")
                for field in schema["fields"]:
                    self._read_field(field, value)
            case _:
                raise Unsupported
        return value

    def _read_sized(self, value: str, conversion: str) -> None:
        self.line("size = data[at]")
        self.line("if not size & 129: size >>= 1; at += 1")
        self.line("elif size & 1: raise ValueError('a negative length')")
        self.line("elif data[at + 1] < 128: size = (size & 127) >> 1 | data[at + 1] << 6; at += 2")
        self.line("else: size, at = decode_long(data, at)")
        self.line(f"{value} = data[at:(at := at + size)]{conversion}")

    def _read_map(self, schema: Json, value: str) -> None:
        if _kind(schema["values"]) == "record":
            raise Unsupported  # one byte could make any number of values
        entries = self.name()
        self.line(f"{value} = {{}}")
        with self.block("while data[at]:"):
            self.line(f"{entries}, at = decode_long(data, at)")
            self.line(f"if {entries} < 0: {entries} = -{entries}; at = decode_long(data, at)[1]")
            with self.block(f"for _ in range({entries}):"):
                key = self.read("string")
                self.line(f"{value}[{key}] = {self.read(schema['values'])}")
        self.line("at += 1")

    def _read_field(self, field: Json, record: str) -> None:
        target = f"{record}[{field['name']!r}]"
        if not isinstance(field["type"], list):
            self.line(f"{target} = {self.read(field['type'])}")
            return
        null_mark, value_mark, schema = _nullable(field["type"])
        self.line(f"if data[at] == {null_mark[0]}: at += 1")
        self.line(f"elif data[at] != {value_mark[0]}: raise ValueError('no such union member')")
        with self.block("else:"):
            if field["name"] in self.repeating:
                self.repeating.remove(field["name"])
                read = _repeating_reader(schema, self.repeating)
                self.line(f"{target}, at = {self.constant(read)}(data, at + 1)")
            else:
                self.line("at += 1")
                self.line(f"{target} = {self.read(schema)}")


class _WriterSource(_Source):
    def function(self, schema: Any) -> Writer:
        self.line("out = []")
        self.write(schema, "value")
        self.line("return b''.join(out)")
        return self.build(encode_long=_encode_recent_long, SMALL=SMALL_LONGS)

    def write(self, schema: Any, value: str, mark: bytes = b"") -> None:
        """Adds the lines that write `mark` and then the value of a variable."""
        match _kind(schema):
            case "long" | "int":
                self._append(mark, f"encode_long({value})")
            case "bytes" | "string" as kind:
                if kind == "string":
                    self.line(f"{value} = {value}.encode()")
                self._append(
                    mark, f"SMALL[size] if (size := len({value})) < 8192 else encode_long(size)", value
                )
            case "fixed":
                self._append(mark, value)
            case "enum":
                self._append(mark, f"SMALL[{tuple(schema['symbols'])!r}.index({value})]")
            case "map":
                self._write_map(schema, value, mark)
            case "record":
                self._append(mark)
                for field in schema["fields"]:
                    self._write_field(field, value)
            case _:
                raise Unsupported

    def _append(self, mark: bytes, *expressions: str) -> None:
        for each in (repr(mark), *expressions) if mark else expressions:
            self.line(f"out.append({each})")

    def _write_map(self, schema: Json, value: str, mark: bytes) -> None:
        key, item = self.name(), self.name()
        self._append(mark, f"encode_long(len({value})) if {value} else b''")
        with self.block(f"for {key}, {item} in {value}.items():"):
            self.write("string", key)
            self.write(schema["values"], item)
        self.line("out.append(b'\\0')")

    def _write_field(self, field: Json, record: str) -> None:
        value = self.name()
        if not isinstance(field["type"], list):
            self.line(f"{value} = {record}[{field['name']!r}]")
            self.write(field["type"], value)
            return
        null_mark, value_mark, schema = _nullable(field["type"])
        found = f"{record}[{field['name']!r}] if {field['name']!r} in {record} else {field.get('default')!r}"
        self.line(f"if ({value} := {found}) is None: out.append({null_mark!r})")
        with self.block("else:"):
            if field["name"] in self.repeating:
                self.repeating.remove(field["name"])
                write = _repeating_writer(schema, self.repeating)
                self._append(value_mark, f"{self.constant(write)}({value})")
            else:
                self.write(schema, value, value_mark)


def _kind(schema: Any) -> object:
    if isinstance(schema, dict):
        return None if "logicalType" in schema else schema["type"]
    return schema


def _nullable(members: list[Any]) -> tuple[bytes, bytes, Any]:
    """Splits a nullable union into the encoded index of null, that of the value, and the value's schema."""
    if len(members) != 2 or "null" not in members:
        raise Unsupported
    null = members.index("null")
    return SMALL_LONGS[null], SMALL_LONGS[1 - null], members[1 - null]
