import orjson
import pytest

from streams.errors import BadRequest
from streams.model.queries.timeseries import CalendarUnit, Point
from streams.projections.timeseries import usage

HOUR, DAY = 3_600_000, 86_400_000


def points(*values):
    newest_first = sorted(values, key=lambda it: -it["timestampMillis"])
    return [Point("urn", it["timestampMillis"], orjson.dumps(it), {}) for it in newest_first]


def window(time, unit="DAY", **fields):
    return {"timestampMillis": time, "eventGranularity": {"unit": unit, "multiple": 1}, **fields}


def users(**counts):
    return [{"user": user, "count": count} for user, count in counts.items()]


def metrics(found):
    return {each["bucket"]: each["metrics"] for each in found["buckets"]}


def test_days_without_usage_are_listed_and_have_no_counts():
    found = usage.dataset_usage(usage.Buckets(), points(window(0, totalSqlQueries=2), window(2 * DAY)))
    assert metrics(found) == {0: {"totalSqlQueries": 2}, DAY: {}, 2 * DAY: {}}


def test_of_two_reports_on_a_day_the_newer_holds():
    reports = window(0, totalSqlQueries=2, uniqueUserCount=1), window(HOUR, totalSqlQueries=5)
    found = usage.dataset_usage(usage.Buckets(), points(*reports))
    assert metrics(found) == {0: {"totalSqlQueries": 5, "uniqueUserCount": 1}}
    assert found["aggregations"]["totalSqlQueries"] == 5


@pytest.mark.parametrize(("unit", "step", "bucket"), [("HOUR", HOUR, "DAY"), ("DAY", DAY, "MONTH")])
def test_windows_inside_a_bucket_add_up(unit, step, bucket):
    first = window(0, unit, totalSqlQueries=2, topSqlQueries=["a", "b"], userCounts=users(ann=1, bob=1))
    second = window(step, unit, totalSqlQueries=3, topSqlQueries=["b"], userCounts=users(bob=3))
    found = usage.dataset_usage(usage.Buckets(CalendarUnit(bucket)), points(first, second))

    assert metrics(found) == {0: {"totalSqlQueries": 5, "uniqueUserCount": 2, "topSqlQueries": ["b", "a"]}}
    assert found["aggregations"]["users"] == users(bob=4, ann=1)


def test_a_day_begins_at_the_time_zones_midnight():
    found = usage.dataset_usage(usage.Buckets(time_zone="Asia/Tokyo"), points(window(DAY - HOUR)))
    assert list(metrics(found)) == [DAY - 9 * HOUR]


def test_too_many_buckets_are_refused():
    with pytest.raises(BadRequest, match="narrow the range"):
        usage.dataset_usage(usage.Buckets(CalendarUnit.HOUR), points(window(0), window(5000 * DAY)))


def test_a_summary_names_five_users_and_no_count_that_nobody_sent():
    found = usage.dataset_summary(points(window(0, userCounts=users(a=1, b=2, c=3, d=4, e=5, f=6))))
    assert found == {
        "queryCountLast30Days": None,
        "uniqueUserCountLast30Days": 6,
        "topUsersLast30Days": ["f", "e", "d", "c", "b"],
    }
