"""Respells the shared SQL for MySQL, and writes its parameters into it.

Only a statement's own text is respelt, once. Values come in afterwards, as literals.
What is not listed here must be written so that both databases take it, in the session's `sql_mode`.
What a list is tested against must be a name or a call: put anything else in `coalesce`.
In MySQL `greatest` and `least` are null if any argument is, and a condition is read as 0 or 1.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import count
from typing import Any, NamedTuple

from streams.storage.mysql.values import literal
from streams.storage.sql.transaction import Parameters

WRITE_TIME = "coalesce(@write_time, now(6))"

# A name, or a call with up to two more levels of parentheses inside.
_INSIDE = r"(?:[^()]|\((?:[^()]|\([^()]*\))*\))*"
_OPERAND = rf'(?:\w+\({_INSIDE}\)|[\w."]+)'
# A parameter, once it has been given its number or kept its name.
_PARAMETER = r"\x00(\w+):([\w\[\]]*)\x00"
_AS_TEXT = "convert({} using utf8mb4) collate utf8mb4_0900_bin"

_SPELLINGS = {
    r"\boffset 0\b": "",  # which only steers PostgreSQL's planner
    r' collate "C"': "",
    r"\bis not distinct from\b": "<=>",
    rf"({_OPERAND}) is distinct from ({_PARAMETER}|{_OPERAND})": r"(not \1 <=> \2)",
    r" as bigint\)": " as signed)",
    r" / (\d+)\b": r" div \1",
    r"\bstrpos\(": "instr(",
    r"\bcardinality\(": "json_length(",
    rf"\btextsend\(({_INSIDE})\)": r"cast(\1 as binary)",
    rf"\blower\(({_INSIDE})\)": "lower(" + _AS_TEXT.format(r"\1") + ")",
    r"\b(now|clock_timestamp)\(\)": "now(6)",
    r"\bwrite_time\(\)": WRITE_TIME,
    r"\bextract\(epoch from ": "unix_timestamp(",
    rf"\bto_timestamp\(({_PARAMETER}) / 1e6\)": r"(timestamp'1970-01-01 00:00:00' + interval \1 microsecond)",
    rf"\bmake_interval\(secs => ({_INSIDE})\)": r"interval cast(\1 * 1000000 as signed) microsecond",
    r'(insert into (\w+) \(([\w"]+).*) on conflict (\([^)]*\) )?do nothing': (
        r"\1 on duplicate key update \3 = \2.\3"
    ),
    # It assigns from left to right, so no assignment may read a column that an earlier one sets.
    r"(\) as excluded|(values \(.*\))|) on conflict \([^)]*\) do update set": (
        lambda it: f"{it[1]}{' as excluded' if it[2] else ''} on duplicate key update"
    ),
}
_RULES = [(re.compile(pattern, re.I), spelling) for pattern, spelling in _SPELLINGS.items()]

_PLACEHOLDER = re.compile(r"%%|%(?:\((\w+)\))?[sb](?:::([\w\[\]]+))?")
_USE = re.compile(
    rf"(?P<operand>{_OPERAND}) (?:(?P<test>= any|<> all|like any) ?\((?P<list>{_PARAMETER})\)"
    rf"|like (?P<pattern>{_PARAMETER}))"
    rf"|unnest\((?P<arrays>(?:{_PARAMETER}(?:, )?)+)\)(?: with ordinality)? (?:as )?(?P<alias>\w+)"
    rf" \((?P<columns>[^)]*)\)"
    rf"|{_PARAMETER}",
    re.I,
)
_TAKES_LOCKS = re.compile(r"^(insert|update|delete)\b|\bfor (update|share)\b|\bget_lock\(", re.I)
_KINDS = {
    "text": "mediumtext collate utf8mb4_0900_bin",
    **dict.fromkeys(("int4", "int8", "bigint"), "bigint"),
    "bool": "bool",
}

_Writer = Callable[[Any], bytes]


class Statement(NamedTuple):
    texts: list[bytes]
    # What stands between each two texts, given all the parameters.
    writers: list[_Writer]
    takes_locks: bool

    def bind(self, parameters: Parameters | None) -> bytes:
        parts = [self.texts[0]]
        for write, text in zip(self.writers, self.texts[1:], strict=True):
            parts += write(parameters), text
        return b"".join(parts)


@lru_cache(maxsize=2048)
def respelt(sql: str) -> Statement:
    places = count()
    sql = _PLACEHOLDER.sub(
        lambda it: "%" if it[0] == "%%" else f"\0{it[1] or next(places)}:{it[2] or ''}\0",
        " ".join(sql.split()),
    )
    for pattern, spelling in _RULES:
        sql = pattern.sub(spelling, sql)  # type: ignore[call-overload]
    texts, writers, start = [], [], 0
    for use in _USE.finditer(sql):
        texts.append(sql[start : use.start()].encode())
        writers.append(_writer(use))
        start = use.end()
    return Statement([*texts, sql[start:].encode()], writers, bool(_TAKES_LOCKS.search(sql)))


def json_table(alias: str, kinds: Mapping[str, str | None]) -> bytes:
    """Gives a table that has `%b` for a JSON array of rows. A column of no kind counts the rows from 1."""
    columns = ", ".join(
        f"{name} {_KINDS[kind]} path '$[{place}]' error on error" if kind else f"{name} for ordinality"
        for place, (name, kind) in enumerate(kinds.items())
    )
    return f"json_table(%b, '$[*]' columns ({columns})) as {alias}".encode()


def _writer(use: re.Match[str]) -> _Writer:
    named = re.findall(_PARAMETER, use[0])
    keys = [int(name) if name.isdigit() else name for name, _ in named]
    if use["alias"]:
        names = use["columns"].strip().split(", ")
        kinds = [kind.removesuffix("[]") for _, kind in named]
        table = json_table(use["alias"], dict(zip(names, [*kinds, None], strict=False)))
        return lambda given: table % literal(list(zip(*(given[key] for key in keys), strict=True)))
    [key], write = keys, literal
    if use["operand"]:
        write = partial(_CONDITIONS[(use["test"] or "like").lower()], use["operand"].encode())
    return lambda given: b"null" if given[key] is None else write(given[key])


def _is_any(operand: bytes, values: Sequence[object]) -> bytes:
    return b"%b in (%b)" % (operand, b",".join(map(literal, values))) if values else b"false"


def _is_none(operand: bytes, values: Sequence[object]) -> bytes:
    return b"(not %b)" % _is_any(operand, values)


def _is_like(operand: bytes, pattern: str) -> bytes:
    """In a binary column `_` would match one byte, so that is left to a second test, of the text."""
    wide = re.sub(r"(\\.)|_", lambda it: it[1] or "%", pattern)
    tests = {wide: operand} | (
        {} if wide == pattern else {pattern: _AS_TEXT.encode().replace(b"{}", operand)}
    )
    return b"(%b)" % b" and ".join(
        b"%b like %b escape '\\'" % (it, literal(like)) for like, it in tests.items()
    )


def _is_like_any(operand: bytes, patterns: Sequence[str]) -> bytes:
    return b"(%b)" % (b" or ".join(_is_like(operand, it) for it in patterns) or b"false")


_CONDITIONS: dict[str, Callable[[bytes, Any], bytes]] = {
    "= any": _is_any,
    "<> all": _is_none,
    "like": _is_like,
    "like any": _is_like_any,
}
