from datetime import datetime

import orjson
import pytest

from streams.errors import BadRequest
from streams.model.metamodel.loading import load_model
from streams.model.queries.search import Condition, Criterion
from streams.model.queries.timeseries import Aggregation, CalendarUnit, Grouping, Metric, Point
from streams.projections.timeseries.statistics import tabulate

USAGE = load_model().aspects["datasetUsageStatistics"]
QUERIES = Metric("totalSqlQueries", Aggregation.SUM)


def at(text):
    return int(datetime.fromisoformat(text).timestamp() * 1000)


def point(time, queries, **users):
    counts = [{"user": user, "count": count} for user, count in users.items()]
    value = {"timestampMillis": time, "totalSqlQueries": queries, "userCounts": counts}
    return Point("urn:li:dataset:x", time, orjson.dumps(value), {"runId": "nightly"})


POINTS = [
    point(at("2024-04-01T09:00Z"), 5, etl=4, bi=1),
    point(at("2024-03-30T23:30Z"), 3, etl=3),
    point(at("2024-03-30T08:00Z"), 2, etl=2),
]


def rows(metrics, *groupings, where=(), points=POINTS):
    return tabulate(USAGE, points, [where], metrics, groupings).rows


def test_days_with_no_point_are_listed():
    latest = Metric("totalSqlQueries", Aggregation.LATEST)
    assert rows([QUERIES, latest], Grouping("timestampMillis", CalendarUnit.DAY)) == [
        [at("2024-03-30T00:00Z"), 5, 3],
        [at("2024-03-31T00:00Z"), 0, None],
        [at("2024-04-01T00:00Z"), 5, 5],
    ]


def test_days_follow_the_time_zone_through_a_change_of_clocks():
    assert rows([QUERIES], Grouping("timestampMillis", CalendarUnit.DAY, time_zone="Europe/Paris")) == [
        [at("2024-03-30T00:00+01:00"), 2],
        [at("2024-03-31T00:00+01:00"), 3],
        [at("2024-04-01T00:00+02:00"), 5],
    ]


@pytest.mark.parametrize(
    ("unit", "first"), [(CalendarUnit.WEEK, "2024-03-25T00:00Z"), (CalendarUnit.QUARTER, "2024-01-01T00:00Z")]
)
def test_longer_periods_begin_where_the_calendar_has_them(unit, first):
    assert rows([QUERIES], Grouping("@timestamp", unit)) == [[at(first), 5], [at("2024-04-01T00:00Z"), 5]]


def test_each_item_of_a_collection_counts_by_itself():
    metrics = [Metric("userCounts.count", Aggregation.SUM)]
    assert rows(metrics, Grouping("userCounts.user")) == [["bi", 1], ["etl", 9]]
    assert rows([Metric("userCounts.user", Aggregation.CARDINALITY)]) == [[2]]


def test_a_filter_compares_numbers_as_numbers():
    under_ten = Criterion("totalSqlQueries", ["10"], Condition.LESS_THAN)
    not_three = Criterion("totalSqlQueries", ["3"], negated=True)
    assert rows([QUERIES], where=[under_ten, not_three, Criterion("runId", ["nightly"])]) == [[7]]


@pytest.mark.parametrize(
    ("metric", "grouping", "message"),
    [
        (Metric("nope", Aggregation.SUM), Grouping("urn"), "not a field"),
        (Metric("userCounts.user", Aggregation.SUM), Grouping("urn"), "not a number"),
        (QUERIES, Grouping("urn", CalendarUnit.DAY), "not a time"),
        (QUERIES, Grouping("@timestamp", CalendarUnit.DAY, time_zone="Mars/Base"), "not a time zone"),
        (QUERIES, Grouping("@timestamp", CalendarUnit.SECOND), "over 100000 rows"),
    ],
)
def test_a_query_that_has_no_answer_is_refused(metric, grouping, message):
    with pytest.raises(BadRequest, match=message):
        rows([metric], grouping)
