"""Parses times and durations as people type them."""

import re
import time
from datetime import UTC, datetime

from streams.errors import BadRequest
from streams.model.text import quoted

_SECONDS_IN = {
    name: seconds
    for seconds, names in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w week weeks",
    }.items()
    for name in names.split()
}
_DURATION = re.compile(r"([0-9]{1,12}(?:\.[0-9]+)?) *([a-z]+)")
_EPOCH_MILLIS = re.compile(r"0|[0-9]{11,14}")
_FORMS = "2025-03-01T12:00:00Z, 2025-03-01, milliseconds since 1970, `2h ago` or `now`"


def parse_time(text: str) -> int:
    """Parses a time into ms since 1970. With no zone it is in UTC, and a date is its first midnight."""
    typed = text.strip().lower()
    now = time.time_ns() // 1_000_000
    if typed == "now":
        return now
    if _EPOCH_MILLIS.fullmatch(typed):
        return int(typed)
    if typed.endswith("ago") and (millis := _duration(typed.removesuffix("ago"))) is not None:
        return max(now - millis, 0)
    try:
        # Ten digits are seconds since 1970 more often than not, and would read as a day in that January.
        moment = datetime.fromisoformat("" if typed.isdigit() and len(typed) != 8 else typed.upper())
    except ValueError:
        raise BadRequest(f"{quoted(text)} is not a time; write one such as {_FORMS}") from None
    return round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1_000_000) // 1000


def parse_duration(text: str) -> int:
    """Parses text such as `90s`, `2h` or `30 days` into milliseconds."""
    millis = _duration(text.lower())
    if millis is None:
        raise BadRequest(f"{quoted(text)} is not a duration; write one such as 90s, 2h or 30d")
    return millis


def last_revision_at(millis: int) -> int:
    """The last revision, in µs, that falls within this millisecond."""
    return millis * 1000 + 999


def _duration(text: str) -> int | None:
    match = _DURATION.fullmatch(text.strip())
    if match is None or match[2] not in _SECONDS_IN:
        return None
    return round(float(match[1]) * _SECONDS_IN[match[2]] * 1000)
