"""Calendar periods, numbered so that neighbours differ by one."""

from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from streams.errors import BadRequest
from streams.model.queries.timeseries import CalendarUnit, Grouping
from streams.model.text import quoted

_MILLIS = {CalendarUnit.SECOND: 1_000, CalendarUnit.MINUTE: 60_000, CalendarUnit.HOUR: 3_600_000}
_DAYS = {CalendarUnit.DAY: 1, CalendarUnit.WEEK: 7}
_MONTHS = {CalendarUnit.MONTH: 1, CalendarUnit.QUARTER: 3, CalendarUnit.YEAR: 12}
_FIRST_DAY = datetime(1, 1, 1)  # a Monday, as weeks begin


class Periods:
    def __init__(self, grouping: Grouping, unit: CalendarUnit) -> None:
        self._unit = unit
        self._length = (_MILLIS | _DAYS | _MONTHS)[unit] * grouping.multiple
        self._zone = _zone(grouping.time_zone)

    def number_of(self, millis: int) -> int:
        if self._unit in _MILLIS:
            return millis // self._length
        try:
            local = datetime.fromtimestamp(millis // 1000, self._zone)
        except (ValueError, OverflowError, OSError):
            raise BadRequest(f"the time {millis} is in no calendar; filter it out") from None
        if self._unit in _DAYS:
            return (local.toordinal() - 1) // self._length
        return ((local.year - 1) * 12 + local.month - 1) // self._length

    def start_of(self, number: int) -> int:
        count = number * self._length
        if self._unit in _MILLIS:
            return count
        if self._unit in _DAYS:
            local = _FIRST_DAY + timedelta(days=count)
        else:
            local = datetime(count // 12 + 1, count % 12 + 1, 1)
        return int(local.replace(tzinfo=self._zone).timestamp()) * 1000


def _zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadRequest(f"{quoted(name)} is not a time zone, such as Europe/Paris") from None
