"""Turns the sums of an entity's usage into what the Usage tab draws."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypeAlias

from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.model.text import shortened
from streams.model.urns.columns import column_id
from streams.projections.views.secrets import masked

TOP = 10
_MAX_QUERY_LENGTH = 10_000

# Times and values, oldest first. A time for which nothing was reported is left out: unknown is not zero.
Series: TypeAlias = list[tuple[int, int]]
# Names and counts, greatest first.
Ranking: TypeAlias = list[tuple[str, int]]


class Use(Struct, frozen=True):
    # By the name of the count, such as `totalSqlQueries`. Each time is the start of a day in UTC.
    daily: dict[str, Series]
    user_count: int
    users: Ranking
    columns: Ranking
    # Connectors rank a day's queries without counts, so this counts the days on which each was listed.
    queries: Ranking


def use_of(summed: Json, can_read: Callable[[str], bool]) -> Use | None:
    """Takes what `dataset_usage` or `view_usage` gives. Users that cannot be read are only counted."""
    if not summed["buckets"]:
        return None
    daily: dict[str, Series] = {}
    queries: Counter[str] = Counter()
    for bucket in summed["buckets"]:
        for name, value in bucket["metrics"].items():
            if name == "topSqlQueries":
                queries.update(value)
            else:
                daily.setdefault(name, []).append((bucket["bucket"], value))
    totals = summed["aggregations"]
    return Use(
        daily,
        totals["uniqueUserCount"],
        _top((it["user"], _uses(it)) for it in totals["users"] if can_read(it["user"])),
        _top((column_id(it["fieldPath"]), it["count"]) for it in totals.get("fields", ())),
        [(masked(shortened(text, _MAX_QUERY_LENGTH)), days) for text, days in queries.most_common(TOP)],
    )


def running_totals(summed: Json) -> dict[str, Series]:
    """Takes what `view_usage` gives."""
    found = {
        name: [(it["timestampMillis"], it[name]) for it in reversed(summed["metrics"]) if name in it]
        for name in ("viewsCount", "executionsCount", "favoritesCount")
    }
    return {name: series for name, series in found.items() if series}


def _uses(user: Json) -> int:
    return next(
        (user[it] for it in ("count", "usageCount", "viewsCount", "executionsCount") if it in user), 0
    )


def _top(counts: Iterable[tuple[str, int]]) -> Ranking:
    return sorted(counts, key=lambda each: -each[1])[:TOP]
