"""The few query clauses that everything else is made of. No text in them is read as syntax."""

from collections.abc import Collection, Iterable, Sequence

from streams.model.schema import Json

EVERYTHING: Json = {"match_all": {}}
NOTHING: Json = {"match_none": {}}

# The engines' default limit for one `terms` clause.
_MAX_TERMS = 65_536
_WILDCARD_ESCAPES = str.maketrans({"\\": "\\\\", "*": "\\*", "?": "\\?"})


def all_of(clauses: Iterable[Json]) -> Json:
    listed = list(clauses)
    return listed[0] if len(listed) == 1 else {"bool": {"must": listed}} if listed else EVERYTHING


def any_of(clauses: Iterable[Json]) -> Json:
    listed = list(clauses)
    return listed[0] if len(listed) == 1 else {"bool": {"should": listed}} if listed else NOTHING


def negate(clause: Json) -> Json:
    return {"bool": {"must_not": [clause]}}


def scored(clause: Json, score: float) -> Json:
    return {"constant_score": {"filter": clause, "boost": score}}


def term(field: str, value: object) -> Json:
    return {"term": {field: value}}


def one_of(field: str, values: Collection[object]) -> Json:
    listed = list(values)
    return any_of(
        {"terms": {field: listed[at : at + _MAX_TERMS]}} for at in range(0, len(listed), _MAX_TERMS)
    )


def exists(field: str) -> Json:
    return {"exists": {"field": field}}


def prefix(field: str, text: str) -> Json:
    return {"prefix": {field: text}}


def literal(text: str) -> str:
    """The text as a wildcard pattern that matches only itself."""
    return text.translate(_WILDCARD_ESCAPES)


def globs(field: str, patterns: Sequence[str]) -> Json:
    """Case matters, and `*` alone is special."""
    return any_of({"wildcard": {field: "*".join(map(literal, each.split("*")))}} for each in patterns)


def like(field: str, pattern: str) -> Json:
    """Matches a wildcard pattern in any case."""
    if pattern.isascii():
        return {"wildcard": {field: {"value": pattern, "case_insensitive": True}}}
    # The engines' own option knows the cases of ASCII letters only.
    return {"regexp": {field: {"value": "".join(_as_regexp(pattern)), "flags": "NONE"}}}


def _as_regexp(pattern: str) -> Iterable[str]:
    characters = iter(pattern)
    for character in characters:
        if character in "*?":
            yield ".*" if character == "*" else "."
            continue
        plain = next(characters, "\\") if character == "\\" else character
        cases = sorted({case for case in (plain, plain.lower(), plain.upper()) if len(case) == 1})
        if len(cases) > 1:
            yield f"[{''.join(cases)}]"
        else:
            yield plain if plain.isalnum() or not plain.isascii() else f"\\{plain}"
