"""Parses query text into a tree: free text with its operators, or Lucene's syntax after `/q`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from streams.errors import BadRequest
from streams.model.queries.search import MAX_QUERY_LENGTH, Condition, Criterion
from streams.model.text import quoted

_MAX_DEPTH = 10
_QUOTED = r'"(?:\\.|[^"\\])*"'
_FREE_TOKEN = re.compile(r'"[^"]*"|[()|]|\+(?=\s)|(?<![^\s(|])[-+](?=[\w"(])|[^\s()|"]+|"')
_LUCENE_TOKEN = re.compile(
    rf"""{_QUOTED} | [()] | [-+!](?=\S)
    | (?P<field>(?:\\.|[\w.*@-])+) \s* : \s* (?P<value>
        {_QUOTED} | \( | [\[{{](?:{_QUOTED}|[^\]}}"])*[\]}}] | [<>]=?{_QUOTED} | (?:\\.|[^\s()"\\])+ )
    | (?:\\.|[^\s()"\\])+ | \S""",
    re.VERBOSE | re.DOTALL,
)
_RANGE = re.compile(rf"([\[{{])\s*({_QUOTED}|\S+)\s+TO\s+({_QUOTED}|\S+?)\s*([\]}}])")
_LONE_SIGN = re.compile(r"[-!](?!\S)")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_URN = re.compile(r"urn:[a-z][a-z0-9-]*:\w+:(?:\S*|\(.*\))", re.IGNORECASE)
_OR, _AND, _NOT = ("|", "||", "OR"), ("+", "&&", "AND"), ("-", "!", "NOT")
_COMPARISONS = {
    ">=": Condition.GREATER_THAN_OR_EQUAL_TO,
    "<=": Condition.LESS_THAN_OR_EQUAL_TO,
    ">": Condition.GREATER_THAN,
    "<": Condition.LESS_THAN,
}


@dataclass(frozen=True)
class Words:
    text: str
    is_phrase: bool = False


@dataclass(frozen=True)
class PastedUrn:
    text: str


@dataclass(frozen=True)
class Pattern:
    field: str | None  # None is any word
    wildcard: str


@dataclass(frozen=True)
class Between:
    field: str
    bounds: tuple[tuple[Condition, str], ...]


@dataclass(frozen=True)
class And:
    children: tuple[Node, ...]


@dataclass(frozen=True)
class Or:
    children: tuple[Node, ...]


@dataclass(frozen=True)
class Not:
    child: Node


Leaf: TypeAlias = Words | PastedUrn | Pattern | Between | Criterion
Node: TypeAlias = Leaf | And | Or | Not


def parse_query(text: str, structured: bool = False) -> Node | None:
    """Parses a query; None matches everything. Only Lucene's syntax can be malformed, never free text."""
    if len(text) > MAX_QUERY_LENGTH:
        raise BadRequest(f"the query has {len(text)} characters; the limit is {MAX_QUERY_LENGTH}")
    text = text.strip()
    if text.split(maxsplit=1)[:1] == ["/q"]:
        text, structured = text[2:].strip(), True
    if text in ("", "*", "*:*"):
        return None
    if _URN.fullmatch(unquoted := text.strip('"')):
        return PastedUrn(unquoted)
    if structured:
        return _Parser(text, is_lucene=True).parse()
    try:
        return _Parser(text, is_lucene=False).parse()
    except BadRequest:
        return Words(text)


def leaves(node: Node) -> Iterator[Leaf]:
    match node:
        case And(children) | Or(children):
            for child in children:
                yield from leaves(child)
        case Not(child):
            yield from leaves(child)
        case _:
            yield node


class _Parser:
    """A recursive-descent parser. NOT binds tightest, then AND, which is implied between terms, then OR."""

    def __init__(self, text: str, is_lucene: bool) -> None:
        self._is_lucene = is_lucene
        self._tokens = list((_LUCENE_TOKEN if is_lucene else _FREE_TOKEN).finditer(text))[::-1]

    def parse(self) -> Node:
        node = self._alternatives(None, 0)
        if self._tokens:
            raise _malformed("a closing parenthesis has no opening one")
        return node

    def _alternatives(self, field: str | None, depth: int) -> Node:
        children = [self._sequence(field, depth)]
        while self._take(_OR):
            children.append(self._sequence(field, depth))
        return children[0] if len(children) == 1 else Or(tuple(children))

    def _sequence(self, field: str | None, depth: int) -> Node:
        children = [self._operand(field, depth)]
        while self._tokens and self._tokens[-1][0] not in (*_OR, ")"):
            self._take(_AND)
            children.append(self._operand(field, depth))
        return children[0] if len(children) == 1 else And(tuple(children))

    def _operand(self, field: str | None, depth: int) -> Node:
        if depth > _MAX_DEPTH:
            raise _malformed(f"it nests deeper than {_MAX_DEPTH} levels")
        self._take(("+",))
        if self._takes_not():
            return Not(self._operand(field, depth + 1))
        if not self._tokens or self._tokens[-1][0] in (*_OR, *_AND, ")"):
            raise _malformed("a term is missing after an operator or a parenthesis")
        token = self._tokens.pop()
        value = token[0]
        # `tags:(urn:li:tag:a)` names no second field.
        if self._is_lucene and token["field"] and (field is None or token["field"] != "urn"):
            field, value = _ESCAPE.sub(r"\1", token["field"]), token["value"]
        if value == '"':
            raise _malformed("a quotation mark is not closed")
        if value == "(":
            return self._group(field, depth)
        return _lucene_leaf(field, value) if self._is_lucene else Words(value.strip('"'), value[0] == '"')

    def _group(self, field: str | None, depth: int) -> Node:
        node = self._alternatives(field, depth + 1)
        if not self._take((")",)):
            raise _malformed("a parenthesis is not closed")
        return node

    def _takes_not(self) -> bool:
        # A dash before a space, as in "Sales - Europe", is punctuation.
        is_lone = bool(self._tokens) and _LONE_SIGN.match(self._tokens[-1].string, self._tokens[-1].start())
        return not is_lone and self._take(_NOT)

    def _take(self, expected: tuple[str, ...]) -> bool:
        found = bool(self._tokens) and self._tokens[-1][0] in expected
        if found:
            self._tokens.pop()
        return found


def _lucene_leaf(field: str | None, value: str) -> Node:
    unescaped = "" if value[0] == '"' else _ESCAPE.sub("", value)
    is_pattern = "*" in unescaped or "?" in unescaped
    if field in (None, "*"):
        if unescaped.endswith(":"):
            raise _malformed(f"{quoted(value)} has no value")
        return Pattern(None, value) if is_pattern else Words(_plain(value), value[0] == '"')
    assert field is not None
    if field == "_exists_" or value == "*":
        return Criterion(_plain(value) if field == "_exists_" else field, (), Condition.EXISTS)
    if value[0] in "[{":
        return _range(field, value)
    for sign, condition in _COMPARISONS.items():
        if value.startswith(sign):
            return Between(field, ((condition, _plain(value[len(sign) :])),))
    if (value[0] == "/" and value[-1] == "/" and len(value) > 1) or re.search(r"[~^][\d.]*$", unescaped):
        raise _malformed(f"regular expressions, ~ and ^ are not supported; put {quoted(value)} in quotes")
    return Pattern(field, value) if is_pattern else Criterion(field, (_plain(value),), Condition.IEQUAL)


def _range(field: str, value: str) -> Node:
    parsed = _RANGE.fullmatch(value)
    if parsed is None:
        raise _malformed(f"{quoted(value)} is not a range such as [5 TO *]")
    opening, low, high, closing = parsed.groups()
    ends = ((">=" if opening == "[" else ">", low), ("<=" if closing == "]" else "<", high))
    return Between(field, tuple((_COMPARISONS[sign], _plain(end)) for sign, end in ends if end != "*"))


def _plain(value: str) -> str:
    return _ESCAPE.sub(r"\1", value[1:-1] if value.startswith('"') else value)


def _malformed(why: str) -> BadRequest:
    return BadRequest(f"the query is malformed: {why}")
