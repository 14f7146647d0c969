"""Finds events in a job's runs and in a table's updates and row counts. Each series is given newest first.

A series is read in growing parts. The `is_quiet_` functions say whether a part shows that the whole
has no event, which for most entities the first few points do.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import itemgetter

from streams.model.queries.diagnosis import DAY, HOUR, GapKind, Kind
from streams.projections.diagnosis import habits
from streams.projections.diagnosis.evidence import Event, Reading, Run, Window

Judged = Iterator[Event | GapKind]

_GOOD = ("SUCCESS", "STREAMING")


def is_quiet_runs(runs: Sequence[Run], window: Window) -> bool:
    if any(it[3] for it in runs):  # the failures may have begun earlier
        return False
    # Runs come in the order in which they were stored, so none that is unread began after this.
    stored = runs[-1][1]
    times = sorted({it[0] for it in runs})
    return stored < window.since and stored < times[-1] and not habits.may_be_overdue(times, window.now)


def judge_runs(urn: str, runs: Sequence[Run], window: Window) -> Judged:
    runs = [it for it in runs if window.is_plausible(it[0])]
    if failures := sorted((time, run) for time, _, _, run in runs if run):
        last_success = max((time for time, _, state, _ in runs if state in _GOOD), default=0)
        if standing := [it for it in failures if it[0] >= last_success]:
            yield _failed(urn, standing, is_over=False)
        if passed := [it for it in failures if window.since <= it[0] < last_success]:
            yield _failed(urn, passed, is_over=True)
    if runs and max(runs, key=itemgetter(0))[2] != "STREAMING":
        yield from _silence(Kind.MISSING_RUN, "run", urn, [it[:2] for it in runs], window)


def _failed(urn: str, failures: Sequence[tuple[int, str]], is_over: bool) -> Event:
    message = "A run failed." if len(failures) == 1 else f"{len(failures):,} runs failed."
    message += " A later one did not." if is_over else ""
    return Event(Kind.FAILED_RUN, urn, failures[0][0], message, related=failures[-1][1], is_over=is_over)


def is_quiet_updates(updates: Sequence[Reading], window: Window) -> bool:
    return not habits.may_be_overdue(sorted({it[2] for it in updates if it[2]}), window.now)


def judge_updates(urn: str, updates: Sequence[Reading], window: Window) -> Judged:
    reports = [(time, stored) for _, stored, time in updates if time and window.is_plausible(time)]
    return _silence(Kind.LATE_UPDATE, "update", urn, reports, window)


def _silence(kind: Kind, noun: str, urn: str, reports: list[tuple[int, int]], window: Window) -> Judged:
    times = sorted({time for time, _ in reports})
    if not times or not habits.may_be_overdue(times, window.now):
        return
    if len(times) < habits.ENOUGH:
        if times[-1] < window.since:
            yield GapKind.SHORT_HISTORY
    elif silence := habits.overdue(reports, window.now):
        last, gap = silence
        message = (
            f"No {noun} has been reported for {_span(window.now - last)}; the usual gap is {_span(gap)}."
        )
        due = min(last + gap, window.now)
        # A job's tables are updated a little before it ends.
        yield Event(kind, urn, due, message, not_before=due - min(gap // 2, HOUR))


def is_quiet_counts(profiles: Sequence[Reading], window: Window) -> bool:
    newer = None
    for time, _, count in profiles:
        if count is not None:
            if newer is not None and habits.is_large_step(count, newer):
                return False
            newer = count
        if time < window.since and (count is not None or newer is None):
            return True
    return False


def judge_counts(urn: str, profiles: Sequence[Reading], window: Window) -> Judged:
    counts = sorted({at: n for at, _, n in profiles if n is not None and window.is_plausible(at)}.items())
    for place, ((before, was), (time, count)) in enumerate(pairwise(counts), start=1):
        if time < window.since or not habits.is_large_step(was, count):
            continue
        if not habits.has_habit(counts[:place]):
            yield GapKind.SHORT_HISTORY
        elif (expected := habits.expected_instead(counts[:place], time, count)) is not None:
            is_over = abs(counts[-1][1] - expected) < abs(counts[-1][1] - count)
            message = f"The row count went from {was:,} to {count:,}; about {expected:,} was expected."
            message += f" It is now {counts[-1][1]:,}." if is_over else ""
            yield Event(Kind.UNUSUAL_ROW_COUNT, urn, time, message, before, is_over=is_over)


def _span(millis: int) -> str:
    for unit, name in ((DAY, "days"), (HOUR, "hours"), (60_000, "minutes")):
        if millis >= 2 * unit:
            return f"{round(millis / unit):,} {name}"
    return f"{round(millis / 1000)} seconds"
