"""The few query clauses that everything else is made of. No text in them is read as syntax."""

from collections.abc import Collection, Iterable

from streams.model.metamodel.schema import Json

EVERYTHING: Json = {"match_all": {}}
NOTHING: Json = {"match_none": {}}

# The engines' default limit for one `terms` clause.
_MAX_TERMS = 65_536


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
