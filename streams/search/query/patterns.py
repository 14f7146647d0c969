"""Prefix and wildcard clauses. A user's text of any length stays within what the engines can compile."""

import re
from collections.abc import Iterator, Sequence

from streams.model.metamodel.schema import Json
from streams.search.query.clauses import all_of, any_of, term

# Elasticsearch compiles no pattern of over 1,000 steps. Both engines manage far fewer after a `*`.
_MAX_STEPS = 900
_MAX_STEPS_AFTER_A_STAR = 240
# The index's limit. A letter in all its cases takes up to five characters.
MAX_REGEXP_LENGTH = 5 * _MAX_STEPS

_STEP = re.compile(r"\\?.", re.DOTALL)
_WILDCARD_ESCAPES = str.maketrans({"\\": "\\\\", "*": "\\*", "?": "\\?"})


def literal(text: str) -> str:
    """The text as a wildcard pattern that matches only itself."""
    return text.translate(_WILDCARD_ESCAPES)


def prefix(field: str, text: str) -> Json:
    # This query takes a step for each byte, and a wildcard one for each character.
    if len(text.encode(errors="replace")) <= _MAX_STEPS:
        return {"prefix": {field: text}}
    return all_of({"wildcard": {field: "".join(piece)}} for piece in _pieces(literal(text) + "*"))


def like(field: str, pattern: str) -> Json:
    """The clause for a wildcard pattern, in any letter case."""
    return all_of(_in_any_case(field, piece) for piece in _pieces(pattern))


def globs(field: str, patterns: Sequence[str]) -> Json:
    """The clause for a token's URN patterns: case matters, `*` alone is special, and none is split."""
    return any_of(
        {"wildcard": {field: "*".join(map(literal, each.split("*")))}} if "*" in each else term(field, each)
        for each in patterns
    )


def _pieces(pattern: str) -> Iterator[list[str]]:
    """Splits a pattern that is too long into several, each a list of steps, which must all match."""
    steps = _STEP.findall(pattern)
    size = _MAX_STEPS_AFTER_A_STAR if "*" in steps[:-1] else _MAX_STEPS
    yield steps[:size] + ["*"] * (len(steps) > size)
    for start in range(size, len(steps), _MAX_STEPS_AFTER_A_STAR):
        end = start + _MAX_STEPS_AFTER_A_STAR
        # The last piece reaches back, so that it is as selective as the others.
        yield ["*", *steps[start:end], "*"] if end < len(steps) else ["*", *steps[-_MAX_STEPS_AFTER_A_STAR:]]


def _in_any_case(field: str, steps: list[str]) -> Json:
    if (pattern := "".join(steps)).isascii():
        return {"wildcard": {field: {"value": pattern, "case_insensitive": True}}}
    # The engines' own option knows the cases of ASCII letters only.
    return {"regexp": {field: {"value": "".join(map(_as_regexp, steps)), "flags": "NONE"}}}


def _as_regexp(step: str) -> str:
    if step in ("*", "?"):
        return ".*" if step == "*" else "."
    plain = step[-1]
    cases = sorted({case for case in (plain, plain.lower(), plain.upper()) if len(case) == 1})
    if len(cases) > 1:
        return f"[{''.join(cases)}]"
    return plain if plain.isalnum() or not plain.isascii() else f"\\{plain}"
