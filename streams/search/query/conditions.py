"""Turns a filter's criteria into query clauses."""

import math
from collections.abc import Callable, Sequence

from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.queries.search import Condition, Criterion, Filter
from streams.model.text import quoted
from streams.model.urns.columns import column_name
from streams.projections.search.documents import name_key
from streams.projections.search.field_extractors import MAX_VALUE_LENGTH
from streams.projections.search.fields import ENTITY_NAME, Kind, Shape
from streams.search.query.clauses import EVERYTHING, NOTHING, all_of, any_of, exists, negate, one_of, term
from streams.search.query.labels import LABEL_FIELDS, LABEL_TYPES
from streams.search.query.patterns import like, literal, prefix
from streams.search.query.vocabulary import (
    ENTITY_TYPE,
    NESTING,
    Target,
    Vocabulary,
    filtered_name,
    find_type,
    plain_name,
)

_PATTERNS = {
    Condition.IEQUAL: "{}",
    Condition.CONTAIN: "*{}*",
    Condition.START_WITH: "{}*",
    Condition.END_WITH: "*{}",
}
_RANGES = {
    Condition.GREATER_THAN: "gt",
    Condition.GREATER_THAN_OR_EQUAL_TO: "gte",
    Condition.LESS_THAN: "lt",
    Condition.LESS_THAN_OR_EQUAL_TO: "lte",
}
_WITHOUT_VALUES = (Condition.EXISTS, Condition.IS_NULL)
# The types that a bare name, such as `postgres`, stands for in these fields.
_BARE_NAMES = {
    "platform": ("dataPlatform",),
    **{name: LABEL_TYPES[field] for name, field in LABEL_FIELDS.items()},
    "container": ("container",),
}


def filter_clause(vocabulary: Vocabulary, branches: Filter) -> Json:
    if not branches:
        return EVERYTHING
    return any_of(all_of(criterion_clause(vocabulary, each) for each in branch) for branch in branches)


def criterion_clause(vocabulary: Vocabulary, criterion: Criterion) -> Json:
    """The clause for a criterion. A negated one also matches a missing field; an unknown field, nothing."""
    name, condition = filtered_name(criterion), criterion.condition
    if not criterion.values and condition not in _WITHOUT_VALUES:
        clause = NOTHING
    elif NESTING in name:
        clause = _nested_facet_clause(vocabulary, criterion)
    elif name == ENTITY_TYPE:
        clause = _type_clause(vocabulary, criterion)
    elif name in vocabulary.flags:
        clause = _flag_clause(vocabulary, name, criterion)
    elif condition in _WITHOUT_VALUES:
        clause = _over(vocabulary.widened(name), _has_value)
    elif condition in _RANGES:
        clause = range_clause(vocabulary, name, [(condition, criterion.values[0])])
    else:
        clause = _value_clause(vocabulary, name, criterion)
    return negate(clause) if criterion.negated != (condition is Condition.IS_NULL) else clause


def range_clause(vocabulary: Vocabulary, field: str, bounds: Sequence[tuple[Condition, str]]) -> Json:
    targets = vocabulary.widened(plain_name(field))
    _check_types(field, targets, [value for _, value in bounds])
    are_numbers = all(_number(value) is not None for _, value in bounds)
    if are_numbers and any(target.kind is Kind.NUMBER for target in targets):
        # As text, "10" would sort before "9".
        targets = [target for target in targets if target.kind is Kind.NUMBER]
    else:
        targets = [target for target in targets if target.kind is not Kind.NUMBER]

    def within(target: Target) -> Json:
        limits = {_RANGES[condition]: _keyed(target, value) for condition, value in bounds}
        clause = {"range": {target.field: limits}} if limits else EVERYTHING
        return all_of([clause, _has_value(target)]) if target.map_key or not limits else clause

    return _over(targets, within)


def pattern_clause(vocabulary: Vocabulary, field: str, pattern: str) -> Json:
    targets = [each for each in vocabulary.widened(plain_name(field)) if each.kind is not Kind.NUMBER]
    return _over(targets, lambda target: _like(target, pattern))


def has_flag(vocabulary: Vocabulary, name: str) -> Json:
    targets = vocabulary.flags.get(name, [])
    return any_of(term(t.field, "true") if t.shape is Shape.BOOLEAN else exists(t.field) for t in targets)


def full_values(name: str, values: Sequence[str]) -> list[str]:
    """The values, with the URNs that any bare name among them stands for."""
    bare = [value for value in values if not value.startswith("urn:")]
    return [*values, *(f"urn:li:{each}:{value}" for value in bare for each in _BARE_NAMES.get(name, ()))]


def _value_clause(vocabulary: Vocabulary, name: str, criterion: Criterion) -> Json:
    targets, values = vocabulary.widened(name), criterion.values
    _check_types(name, targets, values)
    template = _PATTERNS.get(criterion.condition)
    if template in (None, "{}"):
        values = full_values(name, values)
    values = [value[:MAX_VALUE_LENGTH] for value in values]

    def matches(target: Target) -> Json:
        if target.kind is Kind.NUMBER:
            numbers = [number for number in map(_number, values) if number is not None]
            return one_of(target.field, numbers) if template in (None, "{}") else NOTHING
        if target.shape is Shape.BOOLEAN:
            return one_of(target.field, [value.lower() for value in values])
        wanted = list(map(column_name, values)) if target.shape is Shape.COLUMN else values
        if template is None:
            return one_of(target.field, [_keyed(target, value) for value in wanted])
        return any_of(_like(target, template.format(literal(value))) for value in wanted)

    clause = _over(targets, matches)
    if name == ENTITY_NAME and template:  # also the name shown for an entity that has only a URN
        shown = (like("label_key", template.format(literal(name_key(value)))) for value in values)
        return any_of([clause, *shown])
    return clause


def _nested_facet_clause(vocabulary: Vocabulary, criterion: Criterion) -> Json:
    """The clause for a facet of two fields. A value, such as `DATASET␞Table`, names the first or both."""
    _require_equality(criterion)
    fields = criterion.field.split(NESTING)
    pairs = (zip(fields, value.split(NESTING, len(fields) - 1), strict=False) for value in criterion.values)
    branches = [[Criterion(field, [value], criterion.condition) for field, value in each] for each in pairs]
    return filter_clause(vocabulary, branches)


def _type_clause(vocabulary: Vocabulary, criterion: Criterion) -> Json:
    if criterion.condition in _WITHOUT_VALUES:
        return EVERYTHING
    _require_equality(criterion)
    return one_of("type", [find_type(vocabulary.model, value) or value for value in criterion.values])


def _flag_clause(vocabulary: Vocabulary, name: str, criterion: Criterion) -> Json:
    has = has_flag(vocabulary, name)
    if criterion.condition in _WITHOUT_VALUES:
        return has
    _require_equality(criterion)
    return any_of(has if _boolean(name, value) else negate(has) for value in criterion.values)


def _over(targets: Sequence[Target], clause_of: Callable[[Target], Json]) -> Json:
    clause = any_of(map(clause_of, targets))
    if targets and (key := targets[0].property) is not None:
        return {"nested": {"path": "properties", "query": all_of([term("properties.key", key), clause])}}
    return clause


def _has_value(target: Target) -> Json:
    return exists(target.field) if target.map_key is None else prefix(target.field, _keyed(target, ""))


def _like(target: Target, pattern: str) -> Json:
    return like(target.field, literal(_keyed(target, "")) + pattern)


def _keyed(target: Target, value: str) -> str:
    return value if target.map_key is None else f"{target.map_key}={value}"


def _check_types(name: str, targets: Sequence[Target], values: Sequence[str]) -> None:
    shapes = {target.shape for target in targets}
    for value in values:
        if shapes == {Shape.BOOLEAN}:
            _boolean(name, value)
        elif shapes == {Shape.NUMBER} and _number(value) is None:
            raise BadRequest(f"{quoted(name)} holds numbers, and {quoted(value)} is not one")


def _require_equality(criterion: Criterion) -> None:
    if criterion.condition not in (Condition.EQUAL, Condition.IEQUAL, Condition.IN):
        raise BadRequest(f"{quoted(criterion.field)} does not take the condition {criterion.condition}")


def _boolean(name: str, value: str) -> bool:
    if value.lower() not in ("true", "false"):
        raise BadRequest(f"{quoted(name)} is true or false, not {quoted(value)}")
    return value.lower() == "true"


def _number(value: str) -> float | None:
    try:
        return number if math.isfinite(number := float(value)) else None
    except ValueError:
        return None
