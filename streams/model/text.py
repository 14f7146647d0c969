"""Makes a user's input safe to quote in a message."""

import json

_SHOWN_LENGTH = 200


def quoted(value: object) -> str:
    """The value as short JSON text that is safe to store and print, whatever it holds."""
    if isinstance(value, dict | list | tuple):
        return "an array" if isinstance(value, list) else "an object"  # a tuple is a named Avro value
    if isinstance(value, bytes):
        return f"{len(value):,} bytes"
    if isinstance(value, str) and len(value) > _SHOWN_LENGTH:
        value = value[:_SHOWN_LENGTH] + "…"
    return printable(json.dumps(value, ensure_ascii=False, default=repr))


def shortened(text: str, length: int = _SHOWN_LENGTH) -> str:
    """The text without its middle, if it is longer than `length`. A message's cause is at one end."""
    return text if len(text) <= length else f"{text[: length // 2]} … {text[-length // 2 :]}"


def printable(text: str) -> str:
    """Escapes NUL and lone surrogates, which PostgreSQL and UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\u0000")


def visible(text: str) -> str:
    """Escapes what a terminal would obey, or what would break a line or turn it round."""
    return text if text.isprintable() else "".join(it if it.isprintable() else ascii(it)[1:-1] for it in text)
