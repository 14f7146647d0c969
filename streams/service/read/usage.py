"""Reads the profiles and the usage of an entity and its siblings.

Each range of time ends at the newest point of its kind, so data that stopped long ago is still shown.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.model.queries.diagnosis import DAY
from streams.model.queries.search import Condition, Criterion, Filter
from streams.model.queries.timeseries import Point, Selection
from streams.model.urns.urn import entity_type_of
from streams.projections.timeseries import usage as sums
from streams.projections.views.table_profiles import (
    ColumnProfiles,
    Size,
    column_profiles,
    distinct_sizes,
    size_of,
)
from streams.projections.views.usage import Series, Use, running_totals, use_of
from streams.service.auth.authorizer import Authorizer
from streams.service.backend import Backend
from streams.service.read.siblings import group_or_alone
from streams.service.read.timeseries import read_points, scroll_points, sum_up_series

MAX_PROFILES = 2_500
_MAX_PROFILE_BYTES = 128 * 1024 * 1024
_PROFILES_AT_ONCE = 100
_VIEWS = {"dashboard": "dashboardUsageStatistics", "chart": "chartUsageStatistics"}


class Usage(Struct):
    sizes: list[Size] = []
    # The range has older profiles than were read.
    is_cut_off: bool = False
    columns: ColumnProfiles | None = None
    use: Use | None = None
    totals: dict[str, Series] = {}


def usage(
    backend: Backend, authorizer: Authorizer, urn: str, days: int | None = None, apart: bool = False
) -> Usage:
    """Without `days` it covers all time."""
    group, entity_type = group_or_alone(backend, authorizer, urn, apart), entity_type_of(urn)
    # A time that was sent in microseconds must not pass for the newest.
    tomorrow = time.time_ns() // 1_000_000 + DAY

    def series(aspect: str, having: Filter = ()) -> Selection:
        return Selection(
            aspect=aspect, entity_type=entity_type, urns=group, start=0, end=tomorrow, filter=having
        )

    found = Usage()
    if entity_type == "dataset":
        found.sizes, found.is_cut_off = _sizes(backend, _last_days(backend, series("datasetProfile"), days))
        detailed = _newest(
            backend, series("datasetProfile", _where("fieldProfiles.fieldPath", Condition.EXISTS))
        )
        found.columns = column_profiles(detailed.value()) if detailed else None
        by_day = partial(sums.dataset_usage, sums.Buckets())
        found.use = use_of(
            _summed(backend, series("datasetUsageStatistics"), days, by_day), authorizer.can_read
        )
    elif aspect := _VIEWS.get(entity_type):
        windows, totals = (
            _summed(backend, series(aspect, _where("eventGranularity", it)), days, sums.view_usage)
            for it in (Condition.EXISTS, Condition.IS_NULL)
        )
        found.use, found.totals = use_of(windows, authorizer.can_read), running_totals(totals)
    return found


def _where(field: str, condition: Condition) -> Filter:
    return [[Criterion(field, condition=condition)]]


def _newest(backend: Backend, chosen: Selection) -> Point | None:
    return max(
        (it[0] for it in read_points(backend, chosen, 1).values()), key=lambda it: it.time, default=None
    )


def _last_days(backend: Backend, chosen: Selection, days: int | None) -> Selection:
    """Narrows it to whole days in UTC, of which the last is that of its newest point."""
    newest = _newest(backend, chosen) if days else None
    start = max(0, (newest.time // DAY + 1 - days) * DAY) if newest and days else 0
    return replace(chosen, start=start, filter=())


def _summed(
    backend: Backend, chosen: Selection, days: int | None, sum_up: Callable[[Iterable[Point]], Json]
) -> Json:
    """Sums up the first sibling that has usage. Siblings report the same queries, which must count once."""
    found = sum_up_series(backend, _last_days(backend, chosen, days), sum_up)
    return next((found[urn] for urn in chosen.urns or () if urn in found), None) or sum_up([])


def _sizes(backend: Backend, chosen: Selection) -> tuple[list[Size], bool]:
    sizes: list[Size] = []
    read, scroll_id = 0, None
    while True:
        page = scroll_points(backend, chosen, _PROFILES_AT_ONCE, scroll_id)
        sizes += map(size_of, page.points)
        read, scroll_id = read + sum(len(it.json) for it in page.points), page.scroll_id
        if scroll_id is None or len(sizes) >= MAX_PROFILES or read >= _MAX_PROFILE_BYTES:
            return distinct_sizes(sizes), scroll_id is not None
