"""Python's values as MySQL's literals, and MySQL's results as Python's values."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

import orjson
from pymysql.constants import FIELD_TYPE

from streams.storage.sql.transaction import Row

# A key is `varbinary`, which alone holds the longest URN in an index and compares it exactly. So a binary
# column is read as text, unless it is a `longblob` or no wider than a digest.
_WIDTHS_OF_TEXT = range(65, 2**32 - 1)
_INTEGERS = (FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.LONG, FIELD_TYPE.LONGLONG)

DECODERS: dict[Any, Any] = {
    **dict.fromkeys(_INTEGERS, int),
    FIELD_TYPE.TINY: lambda text: text != "0",
    FIELD_TYPE.DOUBLE: float,
    FIELD_TYPE.NEWDECIMAL: lambda text: float(text) if "." in text else int(text),
    FIELD_TYPE.DATETIME: lambda text: datetime.fromisoformat(text).replace(tzinfo=UTC),
    FIELD_TYPE.JSON: orjson.loads,
}


def _text(utf8: bytes) -> bytes:
    return b"'%b'" % utf8.replace(b"'", b"''")  # the session's mode gives a backslash no meaning


_LITERALS: dict[type, Callable[[Any], bytes]] = {
    type(None): lambda _: b"null",
    bool: lambda value: b"true" if value else b"false",
    int: b"%d".__mod__,
    float: b"%r".__mod__,
    str: lambda value: b"'%b'" % value.encode().replace(b"'", b"''"),
    bytes: lambda value: b"_binary'%b'" % value.replace(b"'", b"''"),
    datetime: lambda value: b"timestamp'%b'" % value.astimezone(UTC).strftime("%F %T.%f").encode(),
    **dict.fromkeys((list, tuple), lambda value: _text(orjson.dumps(value))),
}


def literal(value: object) -> bytes:
    """Writes a value. A list becomes JSON."""
    try:
        return _LITERALS[type(value)](value)
    except KeyError:
        for kind, write in _LITERALS.items():
            if isinstance(value, kind):
                return write(value)
        raise TypeError(f"{type(value).__name__} cannot be sent to MySQL") from None


def text_columns(description: Sequence[Sequence[Any]] | None) -> list[int]:
    """Gives the places of a result's columns in which bytes stand for text."""
    return [place for place, column in enumerate(description or ()) if column[3] in _WIDTHS_OF_TEXT]


def decoded(rows: Sequence[Row], places: Sequence[int]) -> list[Row]:
    if not (rows and places):
        return list(rows)
    columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
    for place in places:
        columns[place] = [it.decode() if type(it) is bytes else it for it in columns[place]]
    return list(zip(*columns, strict=True))
