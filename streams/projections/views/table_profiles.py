"""Reads a table's sizes, and its columns' statistics, from its profiles."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.model.queries.timeseries import Point
from streams.model.text import shortened
from streams.model.urns.columns import column_id
from streams.projections.views.secrets import is_secret, masked

_WHOLE_TABLE = "FULL_TABLE_SNAPSHOT"
_SAMPLES = 3


class Size(Struct, frozen=True):
    time: int
    partition: str | None
    rows: int | None
    columns: int | None
    bytes: int | None


class ColumnProfile(Struct, frozen=True, omit_defaults=True):
    name: str
    nulls: int | None = None
    null_share: float | None = None
    distinct: int | None = None
    distinct_share: float | None = None
    min: str | None = None
    max: str | None = None
    mean: str | None = None
    median: str | None = None
    samples: list[str] = []


class ColumnProfiles(Struct, frozen=True):
    time: int
    # The partition, or the sample, that was profiled in place of the whole table.
    part: str | None
    columns: list[ColumnProfile]


class _Counts(Struct, rename="camel"):
    """Decoding only these skips the columns, which can be thousands."""

    row_count: int | None = None
    column_count: int | None = None
    size_in_bytes: int | None = None
    partition_spec: Json = {}


def partition_of(value: Json) -> str | None:
    """The single partition that a point is about. The row count beside a sample is the whole table's."""
    spec = value.get("partitionSpec", {})
    return _part(spec) if spec.get("type", "PARTITION") == "PARTITION" else None


def size_of(point: Point) -> Size:
    found = msgspec.json.decode(point.json, type=_Counts)
    counts = map(_count, (found.row_count, found.column_count, found.size_in_bytes))
    return Size(point.time, partition_of({"partitionSpec": found.partition_spec}), *counts)


def distinct_sizes(newest_first: Iterable[Size]) -> list[Size]:
    """Keeps one size for each time of the whole table, and the newest of each partition. Oldest first."""
    kept: dict[int | str, Size] = {}
    for size in newest_first:
        key = size.partition or size.time
        if key not in kept or kept[key].rows is None:
            kept[key] = size
    return sorted(kept.values(), key=lambda size: (size.time, size.partition or ""))


def column_profiles(profile: Json) -> ColumnProfiles:
    spec = profile.get("partitionSpec", {})
    # A sample's counts are no shares of the table's rows.
    rows = None if spec.get("type") == "QUERY" else _count(profile.get("rowCount"))
    columns = [_column(field, rows) for field in profile.get("fieldProfiles", ())]
    return ColumnProfiles(profile["timestampMillis"], _part(spec), columns)


def _column(field: Json, rows: int | None) -> ColumnProfile:
    name = column_id(field["fieldPath"])
    nulls, distinct = _count(field.get("nullCount")), _count(field.get("uniqueCount"))
    values = {} if is_secret(name) else field
    shown = {it: masked(shortened(values[it])) for it in ("min", "max", "mean", "median") if it in values}
    return ColumnProfile(
        name,
        nulls,
        _share(field.get("nullProportion"), nulls, rows),
        distinct,
        # As profilers give it, this is a share of the values that are not null.
        _share(field.get("uniqueProportion"), distinct, rows and rows - (nulls or 0)),
        samples=[
            masked(shortened(it)) for it in list(dict.fromkeys(values.get("sampleValues", ())))[:_SAMPLES]
        ],
        **shown,
    )


def _share(given: object, count: int | None, whole: int | None) -> float | None:
    """Some connectors send a share above 1, which cannot be one."""
    if isinstance(given, int | float) and 0 <= given <= 1:
        return given
    return count / whole if count is not None and whole and count <= whole else None


def _count(value: int | None) -> int | None:
    """Connectors send -1 for a count that they do not know."""
    return None if value is None or value < 0 else value


def _part(spec: Json) -> str | None:
    partition: str = spec.get("partition", _WHOLE_TABLE)
    return None if spec.get("type") == "FULL_TABLE" or partition == _WHOLE_TABLE else partition
