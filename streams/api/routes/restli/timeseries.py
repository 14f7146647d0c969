"""Rest.li's reads of timeseries aspects, and statistics over them."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from fastapi import APIRouter
from msgspec import Meta

from streams.api.datahub import targets
from streams.api.http.inputs import BodyAs, Count, Message, Millis
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import LimitedReader
from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import JSON_TYPE
from streams.model.queries.filters import parse_filter, parse_sort
from streams.model.queries.timeseries import (
    DEFAULT_POINTS,
    TIME_FIELDS,
    Aggregation,
    CalendarUnit,
    Grouping,
    Metric,
    Point,
    Selection,
    as_text,
)

router = APIRouter()

_MAX_COLUMNS = 20


class ValuesRequest(Message):
    urn: str
    aspect: str
    start_time_millis: Millis | None = None
    end_time_millis: Millis | None = None
    limit: Count = DEFAULT_POINTS
    latest_value: bool = False
    filter: Any = None
    sort: Any = None


class SentMetric(Message):
    field_path: str
    aggregation_type: Aggregation


class Window(Message):
    unit: CalendarUnit = CalendarUnit.DAY
    multiple: Annotated[int, Meta(ge=1, le=10_000)] = 1


class Bucket(Message):
    key: str
    type: Literal["DATE_GROUPING_BUCKET", "STRING_GROUPING_BUCKET"]
    time_window_size: Window | None = None
    time_zone: str | None = None


class StatisticsRequest(Message):
    entity_name: str
    aspect_name: str
    metrics: Annotated[list[SentMetric], Meta(max_length=_MAX_COLUMNS)]
    buckets: Annotated[Sequence[Bucket], Meta(max_length=_MAX_COLUMNS)] = ()
    filter: Any = None


@router.post("/aspects?action=getTimeseriesAspectValues")
def get_values(services: LimitedReader, body: BodyAs[ValuesRequest]) -> JsonReply:
    """Reads an entity's points, newest first."""
    urn, spec = targets.readable(services, body.urn)
    selection = Selection(
        aspect=body.aspect,
        entity_type=spec.name,
        urns=[urn],
        start=body.start_time_millis,
        end=body.end_time_millis,
        filter=parse_filter(body.filter),
    )
    limit = 1 if body.latest_value else body.limit
    points = services.read_points(selection, limit, _is_oldest_first(body.sort)).get(urn, [])
    values = [_enveloped(point) for point in points]
    return JsonReply(
        {"value": {"entityName": spec.name, "aspectName": body.aspect, "limit": limit, "values": values}}
    )


@router.post("/analytics?action=getTimeseriesStats")
def get_statistics(services: LimitedReader, body: BodyAs[StatisticsRequest]) -> JsonReply:
    """Aggregates points by calendar period or by value."""
    selection = Selection(
        aspect=body.aspect_name,
        entity_type=services.model.entity_named(body.entity_name).name,
        filter=parse_filter(body.filter),
    )
    metrics = [Metric(each.field_path, each.aggregation_type) for each in body.metrics]
    table = services.statistics(selection, metrics, [_grouping(bucket) for bucket in body.buckets])
    rows = [["NULL" if cell is None else as_text(cell) for cell in row] for row in table.rows]
    shown = {"columnNames": table.columns, "columnTypes": table.types, "rows": rows}
    return JsonReply(
        {"value": {"entityName": body.entity_name, "aspectName": body.aspect_name, "table": shown}}
    )


def _is_oldest_first(sent: object) -> bool:
    if sent is None:
        return False
    sort = parse_sort(sent)
    if sort.field not in TIME_FIELDS:
        raise BadRequest("a timeseries can be sorted only by timestampMillis")
    return not sort.descending


def _grouping(bucket: Bucket) -> Grouping:
    if bucket.type == "STRING_GROUPING_BUCKET":
        return Grouping(bucket.key)
    window = bucket.time_window_size or Window()
    return Grouping(bucket.key, window.unit, window.multiple, bucket.time_zone or "UTC")


def _enveloped(point: Point) -> Json:
    aspect = {"value": point.json.decode(), "contentType": JSON_TYPE}
    return {"aspect": aspect, "systemMetadata": point.system_metadata}
