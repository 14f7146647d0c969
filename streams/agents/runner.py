"""Runs a role's blocking work in threads. After an error it retries, restarts or exits, unseen by Faust."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NoReturn, TypeVar

from streams import liveness
from streams.agents.health import Health
from streams.errors import Fatal, MustRestart
from streams.logs import current_role
from streams.retry import Stopping, until_available

T = TypeVar("T")

log = logging.getLogger(__name__)

_EXIT_CRASHED = 70
_THREAD_STOP_SECONDS = 5


class Runner:
    def __init__(self, health: Health, stopping: threading.Event, threads: int | None = None) -> None:
        self.health, self.stopping = health, stopping
        self._threads = ThreadPoolExecutor(threads)
        self._background: list[threading.Thread] = []

    def until_done(self, work: Callable[[], T], others: Sequence[Health] = ()) -> T:
        """Does the work again after each outage. Its progress counts for this role and the `others`."""

        def note_step() -> None:
            for health in (self.health, *others):
                health.note_step()

        # A rebuild of an index can take hours, and must not look like a hang.
        with liveness.on_progress(note_step):
            result = until_available(work, "waiting", self.stopping)
        self.health.note_progress()
        return result

    def submit(self, work: Callable[[], T]) -> Future[T | None]:
        """Does the work in a thread, or gives None if the worker stops. Any error but an outage exits."""
        return self._threads.submit(self._or_exit, lambda: self.until_done(work))

    def finish(self) -> None:
        """Waits for work that Faust gave up on. Once Python is exiting, that work could start no thread."""
        self._threads.shutdown()
        for thread in self._background:
            thread.join(_THREAD_STOP_SECONDS)

    def in_background(self, work: Callable[[], None]) -> None:
        def until_stopped() -> None:
            try:
                work()
            except RuntimeError:
                # Work that outlasts a stop finds Faust's loop closed, or can start no thread.
                if not self.stopping.is_set():
                    raise

        thread = threading.Thread(target=self._or_exit, args=[until_stopped], daemon=True)
        thread.start()
        self._background.append(thread)

    def start_again(self, reason: str) -> NoReturn:
        """Replaces this program, for what aiokafka does not recover from. That needs no supervisor."""
        log.error("starting again: %s", reason)
        if self.stopping.wait(1):  # the new program would not know of the signal
            os._exit(0)
        os.execv(sys.executable, sys.orig_argv)

    def _or_exit(self, work: Callable[[], T]) -> T | None:
        current_role.set(self.health.role)
        try:
            return work()
        except Stopping:
            return None
        except MustRestart as reason:
            self.start_again(str(reason))
        except Exception as error:
            log.critical("stopping: %s", error, exc_info=not isinstance(error, Fatal))
            os._exit(_EXIT_CRASHED)
