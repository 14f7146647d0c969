"""The grammar of URNs. Identity is exact: nothing is decoded, case-folded or normalised."""

import re
from functools import lru_cache
from typing import NamedTuple

from streams.errors import Cause, Refusal
from streams.model.text import quoted

_HEAD = re.compile(r"urn:([a-z][a-z0-9-]*):([a-z][A-Za-z0-9_]*):")
_PUNCTUATION = re.compile(r"[(),]")

SYSTEM_ACTOR = "urn:li:corpuser:__datahub_system"
# DataHub's built-in user, whom its clients and sample data name as an actor and an owner.
ROOT_USER = "urn:li:corpuser:datahub"
COLUMN_PREFIX = "urn:li:schemaField:("


class Urn(NamedTuple):
    namespace: str
    type: str
    parts: tuple[str, ...]

    def __str__(self) -> str:
        key = self.parts[0] if len(self.parts) == 1 else f"({','.join(self.parts)})"
        return f"urn:{self.namespace}:{self.type}:{key}"


@lru_cache(maxsize=8192)
def parse_urn(text: str) -> Urn:
    """Parses a URN, or raises `Refusal`. Whether it names an entity of the model is not checked."""
    head = _HEAD.match(text)
    if head is None:
        raise invalid_urn(text, "it must begin with urn:<namespace>:<type>:")
    key = text[head.end() :]
    parts = _split_key(text, key) if key.startswith("(") else (_whole_key(text, key),)
    if "" in parts:
        raise invalid_urn(text, "a part of its key is empty")
    return Urn(head[1], head[2], parts)


def make_urn(entity_type: str, *parts: str) -> str:
    return str(Urn("li", entity_type, parts))


def escape_part(text: str) -> str:
    """Makes a name safe as one part of a key, as DataHub's producers do."""
    return text.replace("(", "%28").replace(")", "%29").replace(",", "%2C")


def column_urn(parent: str, field_path: str) -> str:
    return f"{COLUMN_PREFIX}{parent},{field_path if field_path.isidentifier() else escape_part(field_path)})"


def entity_type_of(urn: str) -> str:
    """The type that a URN names, or "" for text of another form. The rest of the URN is not checked."""
    parts = urn.split(":", 3)
    return parts[2] if len(parts) == 4 else ""


def key_parts_of(urn: str) -> tuple[str, ...]:
    """The parts of a URN that is known to be valid."""
    key = urn.split(":", 3)[3]
    return _split_key(urn, key) if key[0] == "(" else (key,)


def invalid_urn(text: str, why: str) -> Refusal:
    return Refusal(Cause.INVALID_URN, f"{quoted(text)} is not a valid URN: {why}")


def _split_key(text: str, key: str) -> tuple[str, ...]:
    if key.count("(") == 1 and key.find(")") == len(key) - 1:  # nothing is nested, as in a dataset's
        return tuple(key[1:-1].split(","))
    parts: list[str] = []
    depth, start = 0, 1
    for mark in _PUNCTUATION.finditer(key):
        character = mark[0]
        if character == "(":
            depth += 1
        elif depth == 1:
            parts.append(key[start : mark.start()])
            start = mark.end()
            if character == ")":
                if start != len(key):
                    raise invalid_urn(text, "text follows its closing parenthesis")
                return tuple(parts)
        elif character == ")":
            depth -= 1
    raise invalid_urn(text, "its parentheses do not balance")


def _whole_key(text: str, key: str) -> str:
    if "(" not in key and ")" not in key:
        return key
    depth = 0
    for character in _PUNCTUATION.findall(key):
        depth += (character == "(") - (character == ")")
        if depth < 0:
            break
    if depth:
        raise invalid_urn(text, "its parentheses do not balance")
    return key
