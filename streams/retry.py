"""Waits out an outage of Kafka, the database or the search engine, with exponential back-off."""

import logging
import threading
from collections.abc import Callable
from typing import TypeVar, cast

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from streams import metrics
from streams.errors import Unavailable

T = TypeVar("T")
log = logging.getLogger(__name__)

_ON_OUTAGE = retry_if_exception_type(Unavailable)
_BACK_OFF = wait_exponential(multiplier=0.05, max=1)


class Stopping(Exception):
    """The process was told to stop, and leaves its work for the next one."""


def until_available(
    work: Callable[[], T],
    waiting: str | None,
    stopping: threading.Event | None = None,
    on_outage: Callable[[Unavailable], None] = lambda outage: None,
) -> T:
    """Does the work, and again after each `Unavailable`. `on_outage` may give up by raising.

    Each outage is logged after the words in `waiting`, if any. Raises `Stopping` once that event is set.
    """

    def report(attempt: RetryCallState) -> None:
        outage = cast(Unavailable, attempt.outcome and attempt.outcome.exception())
        if waiting:
            log.warning("%s: %s", waiting, outage)
            metrics.OUTAGES.labels(outage.service).inc()
        on_outage(outage)

    def sleep(seconds: float) -> None:
        if (stopping or threading.Event()).wait(seconds):
            raise Stopping

    return Retrying(retry=_ON_OUTAGE, wait=_BACK_OFF, before_sleep=report, sleep=sleep)(work)
