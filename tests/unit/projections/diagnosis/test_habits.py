"""What is overdue, and which row counts are unusual."""

import random
from datetime import UTC, datetime

import pytest

from streams.model.queries.diagnosis import DAY, HOUR
from streams.projections.diagnosis import series
from streams.projections.diagnosis.evidence import Event, Window
from streams.projections.diagnosis.habits import overdue

MONDAY = int(datetime(2026, 3, 2, tzinfo=UTC).timestamp()) * 1000
SCHEDULES = {
    "daily": lambda hour: hour % 24 == 2,
    "weekdays": lambda hour: hour % 24 == 2 and hour // 24 % 7 < 5,
    "weekdays in Tokyo": lambda hour: hour % 24 == 23 and hour // 24 % 7 not in (4, 5),
    "hourly": lambda hour: True,
    "office hours": lambda hour: 9 <= hour % 24 < 18 and hour // 24 % 7 < 5,
    "weekly": lambda hour: hour % 168 == 50,
    "every 30 days": lambda hour: hour % 720 == 5,
}


def reported_at_once(hours):
    return [(MONDAY + hour * HOUR,) * 2 for hour in hours]


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_that_is_kept_is_never_overdue(name):
    span = 720 * 12 if name == "every 30 days" else 168 * 11
    hours = list(filter(SCHEDULES[name], range(span)))
    for now in range(0, span, 5):
        seen = reported_at_once([it for it in hours if it <= now][-300:])
        assert overdue(seen, MONDAY + now * HOUR + HOUR // 2) is None, now


@pytest.mark.parametrize(
    ("name", "noticed_after_hours"),
    [("daily", 37), ("weekdays", 37), ("hourly", 2), ("office hours", 49), ("weekly", 181)],
)
def test_a_schedule_that_stops_is_overdue(name, noticed_after_hours):
    seen = reported_at_once(filter(SCHEDULES[name], range(168 * 10 + 24)))
    last = seen[-1][0]
    assert overdue(seen, last + (noticed_after_hours - 1) * HOUR) is None
    assert overdue(seen, last + noticed_after_hours * HOUR).last == last


def test_one_outage_does_not_hide_the_next_and_few_times_are_no_habit():
    days = [*range(10), *range(17, 25)]
    assert overdue(reported_at_once(24 * it for it in days), MONDAY + 26 * DAY).usual_gap == DAY
    assert overdue(reported_at_once(24 * it for it in range(7)), MONDAY + 26 * DAY) is None


def test_hourly_updates_that_are_ingested_nightly_are_not_late_by_day():
    seen = [(MONDAY + hour * HOUR, MONDAY + (hour // 24 + 1) * DAY) for hour in range(240)]
    assert overdue(seen, MONDAY + 11 * DAY - 1) is None
    assert overdue(seen, MONDAY + 11 * DAY + 2 * HOUR)


def judged(counts, days=None):
    """Judges the last of some daily counts. Also checks that reading only the last few would do no harm."""
    points = [(MONDAY + day * DAY, 0, it) for day, it in zip(days or range(99), counts, strict=False)][::-1]
    window = Window(points[0][0] - HOUR, points[0][0])
    found = [it.message if isinstance(it, Event) else it for it in series.judge_counts("t", points, window)]
    assert not (found and series.is_quiet_counts(points[:3], window))
    return found


def noisy(seed):
    return random.Random(seed).gauss(1, 0.03)


ORDINARY = {
    "constant": lambda day: 5_000,
    "steady growth": lambda day: 1_000 * (day + 1),
    "compound growth": lambda day: round(1_000 * 1.3**day),
    "quiet weekends": lambda day: round((10_000 if day % 7 < 5 else 1_500) * noisy(day)),
    "empty weekends": lambda day: 10_000 if day % 7 < 5 else 0,
    "weekly loads": lambda day: 10_000 * (1 + day // 7),
    "a few rows": lambda day: 3 + day * 7 % 5,
    "erratic": lambda day: round(10_000 * noisy(day) ** 6),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_a_table_that_keeps_its_habit_is_not_unusual(name):
    counts = list(map(ORDINARY[name], range(45)))
    assert [day for day in range(9, 45) if judged(counts[:day])] == []


@pytest.mark.parametrize("name", ["constant", "steady growth", "compound growth", "quiet weekends"])
@pytest.mark.parametrize("factor", [0, 0.5, 2])
def test_a_count_that_is_lost_halved_or_doubled_is_unusual(name, factor):
    *earlier, usual = map(ORDINARY[name], range(24))
    (message,) = judged([*earlier, round(usual * factor)])
    assert message.startswith(f"The row count went from {earlier[-1]:,} to {round(usual * factor):,};")


def test_a_recovery_or_a_missed_profile_is_not_unusual_and_a_short_history_is_not_judged():
    assert judged([5_000] * 12 + [0, 5_000]) == []
    days = [*range(10), 15]
    assert judged([1_000 * (day + 1) for day in days], days) == []
    assert judged([5_000] * 5 + [0]) == ["SHORT_HISTORY"]
