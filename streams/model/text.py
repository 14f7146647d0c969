"""Makes a user's input safe to quote in an error message."""

import json

_SHOWN_LENGTH = 200


def quoted(value: object) -> str:
    """The value as short JSON text that is safe to store and print, whatever it holds."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "an array"
    if isinstance(value, str) and len(value) > _SHOWN_LENGTH:
        value = value[:_SHOWN_LENGTH] + "…"
    return printable(json.dumps(value, ensure_ascii=False, default=repr))


def printable(text: str) -> str:
    """Escapes NUL and lone surrogates, which PostgreSQL and UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\u0000")
