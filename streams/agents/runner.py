"""Runs a worker's blocking work in threads. After an error it retries, restarts or exits, unseen by Faust."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn, TypeVar

from streams import liveness
from streams.agents.health import Health
from streams.errors import Fatal, MustRestart
from streams.retry import Stopping, until_available

T = TypeVar("T")

log = logging.getLogger(__name__)

_EXIT_CRASHED = 70


class Runner:
    def __init__(self, health: Health) -> None:
        self.stopping = threading.Event()
        self._health = health
        self._threads = ThreadPoolExecutor()

    def until_done(self, work: Callable[[], T]) -> T:
        """Does the work again after each outage."""
        # A rebuild of an index can take hours, and must not look like a hang.
        with liveness.on_progress(self._health.note_step):
            result = until_available(work, "waiting", self.stopping, lambda _: self._health.note_step())
        self._health.note_progress()
        return result

    async def in_thread(self, work: Callable[[], T]) -> T | None:
        """Awaits the work, or None if the worker is stopping. Any error but an outage ends the process."""
        return await asyncio.wrap_future(self._threads.submit(self._or_exit, lambda: self.until_done(work)))

    def finish(self) -> None:
        """Waits for work that Faust gave up on. Once Python is exiting, that work could start no thread."""
        self._threads.shutdown()

    def in_background(self, work: Callable[[], None]) -> threading.Thread:
        def until_stopped() -> None:
            try:
                work()
            except RuntimeError:
                # Work that outlasts a stop finds Faust's loop closed, or can start no thread.
                if not self.stopping.is_set():
                    raise

        thread = threading.Thread(target=self._or_exit, args=[until_stopped], daemon=True)
        thread.start()
        return thread

    def start_again(self, reason: str) -> NoReturn:
        """Replaces this program, for what aiokafka does not recover from. That needs no supervisor."""
        log.error("starting again: %s", reason)
        if self.stopping.wait(1):  # the new program would not know of the signal
            os._exit(0)
        os.execv(sys.executable, sys.orig_argv)

    def _or_exit(self, work: Callable[[], T]) -> T | None:
        try:
            return work()
        except Stopping:
            return None
        except MustRestart as reason:
            self.start_again(str(reason))
        except Exception as error:
            log.critical("stopping: %s", error, exc_info=not isinstance(error, Fatal))
            os._exit(_EXIT_CRASHED)
