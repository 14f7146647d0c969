"""Waits out an outage of Kafka, the database or the search engine, with exponential back-off."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar, cast

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from streams import liveness, metrics
from streams.errors import Unavailable
from streams.logs import current_role

T = TypeVar("T")
log = logging.getLogger(__name__)

_ON_OUTAGE = retry_if_exception_type(Unavailable)
_BACK_OFF = wait_exponential(multiplier=0.05, max=1)
# An attempt that has run for longer than any service's timeout has got through, and is long work.
_OVER_AFTER_SECONDS = 90


class Stopping(Exception):
    """The process was told to stop, and leaves its work for the next one."""


@dataclass
class Wait:
    """How long some work has been meeting outages, and the latest of them."""

    waiting: str
    role: str | None = field(default_factory=current_role.get)
    outage: str = ""
    _first: float = 0
    _last: float | None = None

    def note(self, outage: str) -> None:
        now = time.monotonic()
        if self.seconds() is None:
            self._first = now
        self.outage, self._last = outage, now

    def end(self) -> None:
        self._last = None

    def seconds(self) -> float | None:
        """Gives the length of the wait, or None if the work is not waiting."""
        now, last = time.monotonic(), self._last
        return None if last is None or now - last > _OVER_AFTER_SECONDS else now - self._first


# The work that this process is doing in `until_available`, in any thread.
_waits: dict[int, Wait] = {}


def longest_wait(*others: Wait, role: str | None = None) -> str | None:
    """Describes the longest of these waits and the process's, but for those of other roles."""
    ours = [it for it in _waits.copy().values() if it.role in (None, role)]
    waits = [(seconds, it) for it in (*ours, *others) if (seconds := it.seconds()) is not None]
    if not waits:
        return None
    seconds, wait = max(waits, key=lambda each: each[0])
    return f"{wait.waiting} for {seconds:.0f} s: {wait.outage}"


def until_available(
    work: Callable[[], T],
    waiting: str | None,
    stopping: threading.Event | None = None,
    on_outage: Callable[[Unavailable], None] = lambda outage: None,
) -> T:
    """Does the work, and again after each `Unavailable`. `on_outage` may give up by raising.

    Each outage is logged, and shown by `longest_wait`, after the words in `waiting`, if any.
    Raises `Stopping` once that event is set.
    """
    wait = Wait(waiting or "")

    def report(attempt: RetryCallState) -> None:
        outage = cast(Unavailable, attempt.outcome and attempt.outcome.exception())
        if waiting:
            log.warning("%s: %s", waiting, outage)
            metrics.OUTAGES.labels(outage.service).inc()
            wait.note(str(outage))
        liveness.note_progress()  # a restart would not end an outage
        on_outage(outage)

    def sleep(seconds: float) -> None:
        if (stopping or threading.Event()).wait(seconds):
            raise Stopping

    _waits[id(wait)] = wait
    try:
        return Retrying(retry=_ON_OUTAGE, wait=_BACK_OFF, before_sleep=report, sleep=sleep)(work)
    finally:
        del _waits[id(wait)]


def a_few_times(work: Callable[[], T], on: type[Unavailable], attempts: int) -> T:
    """Does the work again after this kind of outage, with the same back-off, and raises the last one."""
    retry, stop = retry_if_exception_type(on), stop_after_attempt(attempts)
    return Retrying(retry=retry, wait=_BACK_OFF, stop=stop, reraise=True)(work)
