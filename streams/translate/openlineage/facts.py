"""Facts: the named values that events state, each with its time, so that the newest wins."""

from collections.abc import Mapping
from typing import Any

import msgspec

# For each name, the time of the newest event that gave a value, and that value as JSON.
Facts = dict[str, tuple[int, str]]

# The value of a deleted facet. It is kept, with its time, so that a late event cannot bring the facet back.
DELETED = msgspec.Raw(b"null")

_NULL = "null"
encode = msgspec.json.Encoder(order="deterministic").encode


def stated(values: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out None and empty text, which state nothing and so erase nothing."""
    return {name: value for name, value in values.items() if value not in (None, "")}


def facts_at(time: int, values: Mapping[str, Any]) -> Facts:
    return {name: (time, encode(value).decode()) for name, value in stated(values).items()}


def merge_facts(facts: Facts, others: Facts) -> None:
    for name, other in others.items():
        facts[name] = max(facts.get(name, other), other)


def fact(facts: Facts, name: str, default: Any = None) -> Any:
    return msgspec.json.decode(facts[name][1]) if _holds(facts, name) else default


def facts_under(facts: Facts, prefix: str) -> dict[str, Any]:
    names = [name for name in facts if name.startswith(prefix) and _holds(facts, name)]
    return {name.removeprefix(prefix): fact(facts, name) for name in names}


def deleted_at(facts: Facts, name: str) -> int | None:
    return facts[name][0] if name in facts and not _holds(facts, name) else None


def _holds(facts: Facts, name: str) -> bool:
    return name in facts and facts[name][1] != _NULL
