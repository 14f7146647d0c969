"""Counts the values in a JSON text without parsing it.

A parsed value takes up to 200 bytes however short its text is, so a limit on bytes does not bound memory.
The count is that of the commas and opening brackets outside strings: one for each member of an object or
item of an array, and one more for an object or array that is empty.
"""

from streams.errors import Cause, Refusal
from streams.model.limits import MAX_VALUES

_PIECE_BYTES = 64 * 1024


def check_values(text: bytes | str, what: str, limit: int = MAX_VALUES) -> None:
    """Raises `Refusal` if the text holds more than `limit` values. Bytes must be UTF-8."""
    if has_more_values(text, limit):
        raise too_many(what, limit)


def check_record_size(value: bytes | None, limit: int) -> None:
    """Raises `Refusal` for a Kafka record's value that is too long to be counted or decoded."""
    if value and len(value) > limit:
        raise too_many("the record", limit, "bytes once unpacked")


def has_more_values(text: bytes | str, limit: int = MAX_VALUES) -> bool:
    if len(text) <= limit or most_values(text) <= limit:
        return False
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    # Without these escapes, every quote begins or ends a string.
    data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    count = in_string = 0
    for start in range(0, len(data), _PIECE_BYTES):
        parts = data[start : start + _PIECE_BYTES].split(b'"')
        count += most_values(b"".join(parts[in_string::2]))
        if count > limit:
            return True
        in_string = (in_string + len(parts) - 1) % 2
    return False


def most_values(text: bytes | str) -> int:
    """An upper bound of the values in any piece of JSON: it counts inside strings too."""
    return sum(map(text.count, ",[{")) if isinstance(text, str) else sum(map(text.count, b",[{"))


def too_many(what: str, limit: int = MAX_VALUES, things: str = "values") -> Refusal:
    return Refusal(Cause.OVER_LIMIT, f"{what} has too many {things}; the limit is {limit:,}")
