"""What a worker does about an error: wait it out, start again, or stop. Faust never sees one."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn, TypeVar

from streams import metrics
from streams.agents.health import Health
from streams.errors import Fatal, MustRestart, Unavailable
from streams.service.pipeline import heartbeat

T = TypeVar("T")

log = logging.getLogger(__name__)

_EXIT_CRASHED = 70
_LONGEST_PAUSE_SECONDS = 2


class _Stopping(Exception):
    """The worker was told to stop during an outage. Its fetch is left for the next one."""


class Patience:
    def __init__(self, health: Health) -> None:
        self.stopping = threading.Event()
        self._health = health
        self._threads = ThreadPoolExecutor()

    def until_done(self, work: Callable[[], T]) -> T:
        """Does the work again after each outage."""
        pause = 0.05
        while True:
            try:
                # A rebuild of an index can take hours, and must not look like a hang.
                with heartbeat.after_each_transaction(self._health.note_step):
                    result = work()
            except Unavailable as outage:
                log.warning("waiting: %s", outage)
                metrics.OUTAGES.labels(outage.service).inc()
                self._health.note_progress(str(outage))
                if self.stopping.wait(pause):
                    raise _Stopping from None
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            else:
                self._health.note_progress()
                return result

    async def in_thread(self, work: Callable[[], T]) -> T | None:
        """None if the worker is stopping. Any error but an outage ends the process."""
        return await asyncio.wrap_future(self._threads.submit(self._or_exit, lambda: self.until_done(work)))

    def finish(self) -> None:
        """Waits for work that Faust gave up on. Once Python is exiting, that work could start no thread."""
        self._threads.shutdown()

    def in_background(self, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=self._or_exit, args=[work], daemon=True)
        thread.start()
        return thread

    def start_again(self, reason: str) -> NoReturn:
        """For what aiokafka does not recover from. A new program under the same pid needs no supervisor."""
        log.error("starting again: %s", reason)
        if self.stopping.wait(1):  # the new program would not know of the signal
            os._exit(0)
        os.execv(sys.executable, sys.orig_argv)

    def _or_exit(self, work: Callable[[], T]) -> T | None:
        try:
            return work()
        except _Stopping:
            return None
        except MustRestart as reason:
            self.start_again(str(reason))
        except Exception as error:
            log.critical("stopping: %s", error, exc_info=not isinstance(error, Fatal))
            os._exit(_EXIT_CRASHED)
