"""Queries on timeseries aspects, and their results."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import orjson
from msgspec import Struct

from streams.model.metamodel.schema import Json
from streams.model.queries.search import Filter

TIME_FIELDS = ("timestampMillis", "@timestamp")
DEFAULT_POINTS = 5_000
MAX_TABLE_ROWS = 100_000


class Point(Struct, frozen=True, gc=False):
    urn: str
    time: int
    json: bytes
    system_metadata: Json

    def value(self) -> Json:
        return orjson.loads(self.json)  # type: ignore[no-any-return]


@dataclass(frozen=True, kw_only=True)
class Selection:
    """A choice of one aspect's points. The bounds are inclusive, in ms of event time."""

    aspect: str
    entity_type: str
    urns: Sequence[str] | None = None  # None is every entity of the type
    urn_patterns: Sequence[str] | None = None
    start: int | None = None
    end: int | None = None
    # On `urn`, `runId` and the aspect's own fields, with dots between nested names.
    filter: Filter = ()


class PointScroll(Struct, frozen=True):
    points: list[Point]
    scroll_id: str | None  # None on the last page


class Aggregation(StrEnum):
    LATEST = "LATEST"
    SUM = "SUM"
    CARDINALITY = "CARDINALITY"


class CalendarUnit(StrEnum):
    SECOND = "SECOND"
    MINUTE = "MINUTE"
    HOUR = "HOUR"
    DAY = "DAY"
    WEEK = "WEEK"
    MONTH = "MONTH"
    QUARTER = "QUARTER"
    YEAR = "YEAR"


@dataclass(frozen=True)
class Metric:
    field: str
    aggregation: Aggregation


@dataclass(frozen=True)
class Grouping:
    """A grouping of points by a field's value or, with a unit, by the period in which its time falls."""

    field: str
    unit: CalendarUnit | None = None
    multiple: int = 1
    time_zone: str = "UTC"


@dataclass(frozen=True)
class Table:
    """Aggregated points. A row has its group keys, then its metrics. A period's key is its start, in ms."""

    columns: list[str]
    types: list[str]
    rows: list[list[object]]


def as_text(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()
