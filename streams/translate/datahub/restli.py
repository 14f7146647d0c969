"""Undoes what DataHub's clients do to text on its way into a Rest.li proposal."""

import re
from typing import Any

from streams.model.pipeline.records import Proposal
from streams.translate.datahub.proposals import proposal_of_json

# The client writes a code point with as many digits as it has, so five are told from four only for emoji.
_ESCAPE = re.compile(r"\\u(1f[0-9a][0-9a-f]{2}|(?!00[0-7]|d[89a-f])[0-9a-f]{4})")


def proposal_of_restli(record: object, *, escaped_twice: bool = False) -> Proposal:
    """Reads a proposal. With `escaped_twice`, undoes the Python emitter's second escape of non-ASCII."""
    if not isinstance(record, dict):
        return proposal_of_json(record)
    return proposal_of_json({name: _field(name, value, escaped_twice) for name, value in record.items()})


def _field(name: str, value: Any, escaped_twice: bool) -> Any:
    if name not in ("aspect", "entityKeyAspect"):
        return _unescaped(value) if escaped_twice else value
    if isinstance(value, dict) and isinstance(value.get("value"), str):
        return value | {"value": _from_pegasus_bytes(value["value"])}
    return value


def _from_pegasus_bytes(text: str) -> str:
    """Decodes UTF-8 that Java clients send as one character a byte. Any other text is left as it is."""
    if text.isascii():
        return text
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text


def _unescaped(value: Any, depth: int = 2) -> Any:
    if isinstance(value, str):
        return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), value)
    if isinstance(value, dict) and depth:
        return {name: _unescaped(item, depth - 1) for name, item in value.items()}
    return value
