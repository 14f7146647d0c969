"""The values of timeseries aspects, and statistics over them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import groupby

from streams.errors import BadRequest, Refusal
from streams.model.metamodel.registry import AspectSpec, Model
from streams.model.metamodel.schema import Json
from streams.model.queries.search import Condition, Criterion
from streams.model.queries.timeseries import (
    DEFAULT_POINTS,
    TIME_FIELDS,
    Grouping,
    Metric,
    Point,
    PointScroll,
    Selection,
    Table,
)
from streams.projections.timeseries.fields import fields_of, meets
from streams.projections.timeseries.statistics import tabulate
from streams.service.backend import Backend

_AT = (Condition.EQUAL, Condition.IN)
_FROM = (*_AT, Condition.GREATER_THAN, Condition.GREATER_THAN_OR_EQUAL_TO)
_UNTIL = (*_AT, Condition.LESS_THAN, Condition.LESS_THAN_OR_EQUAL_TO)


def read_points(
    backend: Backend, selection: Selection, limit: int = DEFAULT_POINTS, oldest_first: bool = False
) -> dict[str, list[Point]]:
    """Reads up to `limit` points of each entity, newest first. One with none is left out."""
    _aspect_of(backend.model, selection)
    selection, filtered = _narrowed(selection), any(selection.filter)
    found: defaultdict[str, list[Point]] = defaultdict(list)
    with backend.storage.snapshot() as work:
        read = work.points.candidates if filtered else work.points.by_entity
        points = read(selection, limit, oldest_first)
        with closing(points):
            room = None if selection.urns is None else limit * len(selection.urns)
            for point in points:
                if len(found[point.urn]) < limit and (
                    not filtered or meets(fields_of(point), selection.filter)
                ):
                    found[point.urn].append(point)
                    room = room and room - 1
                if room == 0:
                    break
    return {urn: kept for urn, kept in found.items() if kept}


def statistics(
    backend: Backend, selection: Selection, metrics: Sequence[Metric], groupings: Sequence[Grouping] = ()
) -> Table:
    """Aggregates the points of all the selected entities. Group by `urn` to keep them apart."""
    aspect = _aspect_of(backend.model, selection)
    with (
        backend.storage.snapshot() as work,
        closing(work.points.newest_first(_narrowed(selection))) as points,
    ):
        return tabulate(aspect, points, selection.filter, metrics, groupings)


def sum_up_series(
    backend: Backend, selection: Selection, sum_up: Callable[[Iterable[Point]], Json]
) -> dict[str, Json]:
    """Calls `sum_up` with each entity's points, newest first, in one query. One with none is left out."""
    _aspect_of(backend.model, selection)
    with backend.storage.snapshot() as work, closing(work.points.by_entity(selection, None, False)) as points:
        return {urn: sum_up(series) for urn, series in groupby(points, lambda point: point.urn)}


def scroll_points(backend: Backend, selection: Selection, count: int, scroll_id: str | None) -> PointScroll:
    """Reads the next page of all the selected entities' points, newest first."""
    _aspect_of(backend.model, selection)
    with backend.storage.snapshot() as work:
        return work.points.scroll(selection, count, scroll_id)


def _aspect_of(model: Model, selection: Selection) -> AspectSpec:
    try:
        aspect = model.entity_named(selection.entity_type).aspect(selection.aspect)
    except Refusal as refusal:
        raise BadRequest(refusal.reason) from None
    if not aspect.is_timeseries:
        raise BadRequest(f"{aspect.name} is not a timeseries aspect")
    return aspect


def _narrowed(selection: Selection) -> Selection:
    """Lets the store skip the entities and times that the filter rules out."""
    if len(selection.filter) == 1:
        for criterion in selection.filter[0]:
            with suppress(ValueError):
                selection = selection if criterion.negated else _narrowed_by(criterion, selection)
    return selection


def _narrowed_by(criterion: Criterion, selection: Selection) -> Selection:
    if criterion.field == "urn" and criterion.condition is Condition.EQUAL and selection.urns is None:
        return replace(selection, urns=criterion.values)
    if criterion.field in TIME_FIELDS and criterion.condition in _FROM and selection.start is None:
        selection = replace(selection, start=min(map(int, criterion.values)))
    if criterion.field in TIME_FIELDS and criterion.condition in _UNTIL and selection.end is None:
        selection = replace(selection, end=max(map(int, criterion.values)))
    return selection
