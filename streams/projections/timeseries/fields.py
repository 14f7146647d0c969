"""Reads a point's fields by dotted path, and tests them against a filter."""

import operator
from collections.abc import Callable
from typing import Any

from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.queries.search import Condition, Criterion, Filter
from streams.model.queries.timeseries import Point, as_text

_TEXT_TESTS: dict[Condition, Callable[[str, str], bool]] = {
    Condition.IEQUAL: operator.eq,
    Condition.CONTAIN: operator.contains,
    Condition.START_WITH: str.startswith,
    Condition.END_WITH: str.endswith,
}
_ORDER_TESTS: dict[Condition, Callable[[Any, Any], bool]] = {
    Condition.GREATER_THAN: operator.gt,
    Condition.GREATER_THAN_OR_EQUAL_TO: operator.ge,
    Condition.LESS_THAN: operator.lt,
    Condition.LESS_THAN_OR_EQUAL_TO: operator.le,
}


def fields_of(point: Point) -> Json:
    return point.value() | {
        "urn": point.urn,
        "@timestamp": point.time,
        "runId": point.system_metadata.get("runId"),
    }


def values_at(fields: Json, path: str) -> list[Any]:
    """The values at a dotted path. A path through an array reaches every item."""
    found: list[Any] = [fields]
    for name in path.removesuffix(".keyword").split("."):
        children = [each.get(name) for each in found if isinstance(each, dict)]
        found = [item for child in children for item in (child if isinstance(child, list) else [child])]
    return [value for value in found if value is not None]


def meets(fields: Json, branches: Filter) -> bool:
    return not branches or any(
        all(_holds(values_at(fields, each.field), each) != each.negated for each in branch)
        for branch in branches
    )


def may_be_refused(criterion: Criterion) -> bool:
    """Whether testing some point against it raises `BadRequest`."""
    try:
        for wanted in criterion.values:
            _holds([0], Criterion(criterion.field, [wanted], criterion.condition))
    except BadRequest:
        return True
    return False


def _holds(values: list[Any], criterion: Criterion) -> bool:
    if criterion.condition in (Condition.EXISTS, Condition.IS_NULL):
        return bool(values) == (criterion.condition is Condition.EXISTS)
    return any(_test(value, criterion.condition, wanted) for value in values for wanted in criterion.values)


def _test(value: object, condition: Condition, wanted: str) -> bool:
    if condition in (Condition.EQUAL, Condition.IN):
        return as_text(value) == wanted
    if condition in _TEXT_TESTS:
        return _TEXT_TESTS[condition](as_text(value).casefold(), wanted.casefold())
    if condition not in _ORDER_TESTS:
        raise BadRequest(f"the condition {condition} applies only to a search")
    if not isinstance(value, int | float):
        return _ORDER_TESTS[condition](as_text(value), wanted)
    try:
        return _ORDER_TESTS[condition](value, float(wanted))
    except ValueError:
        raise BadRequest(f"{condition} on a number needs a number to compare with") from None
