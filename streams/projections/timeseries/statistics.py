"""Groups points and aggregates their fields, as DataHub's timeseries statistics do."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from streams.errors import BadRequest
from streams.model.metamodel.registry import AspectSpec
from streams.model.metamodel.schema import NUMBERS, Array, Json, Primitive, Record, Type
from streams.model.queries.search import Filter
from streams.model.queries.timeseries import (
    MAX_TABLE_ROWS,
    Aggregation,
    Grouping,
    Metric,
    Point,
    Table,
    as_text,
)
from streams.model.text import quoted
from streams.projections.timeseries.fields import fields_of, meets, values_at
from streams.projections.timeseries.periods import Periods

_ADDED_FIELDS = {"urn": "string", "runId": "string", "@timestamp": "long"}

Key = tuple[Any, ...]


def tabulate(
    aspect: AspectSpec,
    points: Iterable[Point],
    branches: Filter,
    metrics: Sequence[Metric],
    groupings: Sequence[Grouping],
) -> Table:
    """Aggregates points, given newest first. Empty periods between a group's first and last are listed."""
    types = [
        *(_key_type(aspect, each) for each in groupings),
        *(_metric_type(aspect, each) for each in metrics),
    ]
    periods = [Periods(each, each.unit) if each.unit else None for each in groupings]
    paths = [*(each.field for each in groupings), *(each.field for each in metrics)]
    groups: defaultdict[Key, _Totals] = defaultdict(lambda: _Totals(metrics))
    for fields in _exploded(points, _collection_in(aspect, paths)):
        if meets(fields, branches):
            for key in itertools.product(*map(_keys, itertools.repeat(fields), groupings, periods)):
                groups[key].add(fields)
                _check_rows(len(groups))
    keys = _with_empty_periods(list(groups), periods) if groupings else [()]
    rows = [
        [
            *(by.start_of(part) if by else part for part, by in zip(key, periods, strict=True)),
            *groups[key].row(),
        ]
        for key in sorted(keys)
    ]
    names = (f"{metric.aggregation.lower()}_{metric.field}" for metric in metrics)
    return Table([*(each.field for each in groupings), *names], types, rows)


class _Totals:
    def __init__(self, metrics: Sequence[Metric]) -> None:
        self._metrics = metrics
        self._latest: list[Any] = [None for _ in metrics]
        self._sums: list[float] = [0 for _ in metrics]
        self._distinct: list[set[str]] = [set() for _ in metrics]

    def add(self, fields: Json) -> None:
        for index, metric in enumerate(self._metrics):
            values = values_at(fields, metric.field)
            if metric.aggregation is Aggregation.SUM:
                self._sums[index] += sum(values)
            elif metric.aggregation is Aggregation.CARDINALITY:
                self._distinct[index].update(map(as_text, values))
            elif values and self._latest[index] is None:
                self._latest[index] = fields.get(metric.field, values[0])

    def row(self) -> list[object]:
        results: dict[Aggregation, Sequence[object]] = {
            Aggregation.LATEST: self._latest,
            Aggregation.SUM: self._sums,
            Aggregation.CARDINALITY: [len(values) for values in self._distinct],
        }
        return [results[metric.aggregation][index] for index, metric in enumerate(self._metrics)]


def _exploded(points: Iterable[Point], collection: str | None) -> Iterator[Json]:
    """The fields of each point. With a collection, such as `userCounts`, each item counts as a point."""
    for fields in map(fields_of, points):
        if collection is None:
            yield fields
        else:
            yield from (fields | {collection: item} for item in fields.get(collection, ()))


def _collection_in(aspect: AspectSpec, paths: Iterable[str]) -> str | None:
    heads = {path.partition(".")[0] for path in paths if "." in path}
    collections = sorted(head for head in heads if isinstance(aspect.record.fields[head].type, Array))
    if len(collections) > 1:
        raise BadRequest(f"one query cannot read both {collections[0]} and {collections[1]}")
    return collections[0] if collections else None


def _keys(fields: Json, grouping: Grouping, periods: Periods | None) -> set[Any]:
    values = values_at(fields, grouping.field)
    return {periods.number_of(int(value)) if periods else as_text(value) for value in values}


def _with_empty_periods(keys: list[Key], periods: Sequence[Periods | None]) -> list[Key]:
    if not periods[-1]:
        return keys
    filled: list[Key] = []
    for head, group in itertools.groupby(sorted(keys), lambda key: key[:-1]):
        numbers = [key[-1] for key in group]
        _check_rows(len(filled) + numbers[-1] - numbers[0] + 1)
        filled += [(*head, number) for number in range(numbers[0], numbers[-1] + 1)]
    return filled


def _check_rows(count: int) -> None:
    if count > MAX_TABLE_ROWS:
        raise BadRequest(
            f"the table would have over {MAX_TABLE_ROWS} rows; narrow the filter or group less finely"
        )


def _key_type(aspect: AspectSpec, grouping: Grouping) -> str:
    kind = _field_type(aspect, grouping.field)
    if grouping.unit and kind not in NUMBERS:
        raise BadRequest(f"{quoted(grouping.field)} is not a time, so it cannot be grouped by date")
    return "long" if grouping.unit else "string"


def _metric_type(aspect: AspectSpec, metric: Metric) -> str:
    kind = _field_type(aspect, metric.field)
    if metric.aggregation is Aggregation.SUM and kind not in NUMBERS:
        raise BadRequest(f"{quoted(metric.field)} is not a number, so it has no sum")
    return {Aggregation.LATEST: kind, Aggregation.SUM: "double", Aggregation.CARDINALITY: "long"}[
        metric.aggregation
    ]


def _field_type(aspect: AspectSpec, path: str) -> str:
    if path in _ADDED_FIELDS:
        return _ADDED_FIELDS[path]
    reached: Type = aspect.record
    for name in path.split("."):
        holder = reached.items if isinstance(reached, Array) else reached
        if not isinstance(holder, Record) or name not in holder.fields:
            raise BadRequest(f"{quoted(path)} is not a field of {aspect.name}")
        reached = holder.fields[name].type
    if isinstance(reached, Primitive):
        return reached.name
    return "array" if isinstance(reached, Array) else "string"
