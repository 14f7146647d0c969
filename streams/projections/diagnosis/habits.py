"""Judges a silence or a row count against the entity's own past. docs/diagnose.md states the rules."""

from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from streams.model.queries.diagnosis import DAY, HOUR

WEEK = 7 * DAY
# A habit takes so many earlier times or counts.
ENOUGH = 8

_MINUTE = 60_000
_WEEKEND = {2, 3}  # days since 1970, modulo 7
_LEAST_SHARE, _LEAST_ROWS = 0.1, 10
_DEVIATIONS = 6
_RECENT_COUNTS = 60


class Silence(NamedTuple):
    last: int
    usual_gap: int


def may_be_overdue(times: Sequence[int], now: int) -> bool:
    """The first condition of `overdue`, which needs only the last three of the sorted times."""
    return len(times) < 3 or now - times[-1] > min(times[-1] - times[-2], times[-2] - times[-3])


def overdue(reports: Iterable[tuple[int, int]], now: int) -> Silence | None:
    """Judges the time since the last of some events. Each is given by its time, and when it was stored."""
    stored_at = dict(sorted(reports, reverse=True))
    times = sorted(stored_at)
    if len(times) < ENOUGH or not may_be_overdue(times, now):
        return None
    clock = _clock_of_active_days(times)
    gaps = sorted(b - a for a, b in pairwise(map(clock, times)))
    # The longest is left out, so that one outage does not hide the next.
    longest = gaps[-2]
    allowed = max(longest * (1.5 if longest <= 1.25 * median(gaps) else 3), longest + 15 * _MINUTE)
    if times[-1] - times[0] < 3 * DAY:  # too short to show whether it pauses at night
        allowed = max(allowed, DAY)
    # A connector that runs nightly reports late. What its first run found says nothing of that.
    first_stored = min(stored_at.values())
    delays = sorted(stored - time for time, stored in stored_at.items() if time > first_stored)
    if clock(now) - clock(times[-1]) <= allowed + max([0, *delays[-2:-1]]):
        return None
    return Silence(times[-1], round(median(b - a for a, b in pairwise(times))))


def _clock_of_active_days(times: Sequence[int]) -> Callable[[int], int]:
    """Makes a clock that stands still on the days of the week that have none of the times."""
    active = {time // DAY % 7 for time in times}
    if times[-1] - times[0] < WEEK:
        active |= set(range(7)) - _WEEKEND
    before = [sum(each < day for each in active) for day in range(7)]

    def clock(time: int) -> int:
        week, day = divmod(time // DAY, 7)
        return (week * len(active) + before[day]) * DAY + (time % DAY if day in active else 0)

    return clock


def is_large_step(before: int, after: int) -> bool:
    """The first condition of `expected_instead`."""
    return abs(after - before) > max(_LEAST_SHARE * before, _LEAST_ROWS) or after == 0 < before


def has_habit(earlier: Sequence[tuple[int, int]]) -> bool:
    """Whether these times and counts can show a weekly pattern."""
    return len(earlier) >= ENOUGH and earlier[-1][0] - earlier[0][0] >= WEEK - 12 * HOUR


def expected_instead(earlier: Sequence[tuple[int, int]], time: int, count: int) -> int | None:
    """The count that a table with a habit should have had, or None if this one is ordinary."""
    last_time, last = earlier[-1]
    if not is_large_step(last, count):
        return None
    steps = list(pairwise(earlier[-_RECENT_COUNTS:]))
    rate = median((b - a) / (end - start) for (start, a), (end, b) in steps)
    spread = median(abs(b - a - rate * (end - start)) for (start, a), (end, b) in steps)
    expected = [last + rate * (time - last_time)]
    if ratios := [b / a for (_, a), (_, b) in steps if a]:
        expected.append(last * median(ratios))
    # The return from one bad count is not another.
    expected.append(earlier[-2][1] + rate * (time - earlier[-2][0]))
    if weekly := _steps_of_earlier_weeks(earlier, time):
        expected += [last + median(b - a for a, b in weekly)]
        expected += [median(last * b / a if a else b for a, b in weekly)]
    for each in expected:
        if abs(count - each) <= _DEVIATIONS * spread or not is_large_step(max(round(each), 0), count):
            return None
    return max(round(expected[-1 if weekly else 0]), 0)


def _steps_of_earlier_weeks(earlier: Sequence[tuple[int, int]], time: int) -> list[tuple[int, int]]:
    """The counts before and after the step that was nearest to this time of the week, in up to four weeks."""
    found = []
    for then in range(time - WEEK, time - 5 * WEEK, -WEEK):
        after = bisect(earlier, (then, 0), 1, len(earlier) - 1)
        distance, place = min((abs(earlier[it][0] - then), it) for it in (max(after - 1, 1), after))
        if distance <= 12 * HOUR:
            found.append((earlier[place - 1][1], earlier[place][1]))
    return found
