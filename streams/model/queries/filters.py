"""Reads filters and sort orders in the forms that DataHub's APIs take."""

from typing import Any

from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.queries.search import Condition, Criterion, Filter, Sort
from streams.model.text import quoted

_DESCENDING = {"ASCENDING": False, "ASC": False, "DESCENDING": True, "DESC": True}


def parse_filter(sent: object) -> Filter:
    """Parses Rest.li's `or` and `criteria`, GraphQL's list, or OpenAPI's `and`, which holds alternatives."""
    if sent is None:
        return ()
    if not isinstance(sent, list):
        given = _object(sent, "a filter")
        if not given.keys() <= {"or", "and", "criteria"}:
            raise BadRequest('a filter may hold only "or", "and" or "criteria"')
        sent = given.get("or") or given.get("and") or [{"and": given.get("criteria")}]
    elif len(sent) == 1 and isinstance(sent[0], list) and sent[0]:
        sent = sent[0]  # DataHub's actions look up a glossary node with the branches in a second list
    branches = [_object(branch, "a filter's branch") for branch in _array(sent, "a filter's branches")]
    if branches and all("field" in branch for branch in branches):
        return (tuple(map(parse_criterion, branches)),)
    return tuple(map(_parse_branch, branches))


def parse_criterion(sent: object) -> Criterion:
    given = _object(sent, "a criterion")
    values = given.get("values")
    if values is None or values == []:
        # Older clients send an empty `value` beside `values`.
        values = [] if given.get("value") in (None, "") else [given["value"]]
    condition = given.get("condition") or Condition.EQUAL
    if not isinstance(condition, str) or condition not in Condition.__members__:
        raise BadRequest(f"the condition {quoted(condition)} is not one of {', '.join(Condition)}")
    negated = given.get("negated") or False
    if not isinstance(negated, bool):
        raise BadRequest(f"negated must be true or false, not {quoted(negated)}")
    texts = tuple(map(_as_text, values if isinstance(values, list) else [values]))
    return Criterion(_field_of(given, "a criterion"), texts, Condition(condition), negated)


def parse_sort(sent: object) -> Sort:
    given = _object(sent, "a sort criterion")
    order = given.get("order") or given.get("sortOrder") or "ASCENDING"
    if str(order).upper() not in _DESCENDING:
        raise BadRequest(f"the sort order {quoted(order)} is not ASCENDING or DESCENDING")
    return Sort(_field_of(given, "a sort criterion"), _DESCENDING[order.upper()])


def _parse_branch(branch: Json) -> tuple[Criterion, ...]:
    # A misspelt key must not read as no restriction: deletes run by filter.
    if not branch.keys() <= {"and", "criteria"}:
        raise BadRequest('a filter\'s branch may hold only "and" or "criteria"')
    criteria = branch.get("and") or branch.get("criteria") or []
    return tuple(map(parse_criterion, _array(criteria, "a filter's criteria")))


def _field_of(given: Json, what: str) -> str:
    field = given.get("field")
    if not isinstance(field, str) or not field:
        raise BadRequest(f"{what} needs a field")
    return field


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | int | float):
        return str(value)
    raise BadRequest(f"a criterion's value must be text, a number or a boolean, not {quoted(value)}")


def _object(sent: object, what: str) -> Json:
    if not isinstance(sent, dict):
        raise BadRequest(f"{what} must be an object, not {quoted(sent)}")
    return sent


def _array(sent: object, what: str) -> list[Any]:
    if not isinstance(sent, list):
        raise BadRequest(f"{what} must be an array, not {quoted(sent)}")
    return sent
