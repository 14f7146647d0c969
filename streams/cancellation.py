"""Lets one thread cancel another's blocking work, up to the moment when that work makes its first change."""

import threading
from contextvars import ContextVar


class Cancelled(BaseException):
    """The work was cancelled before it changed anything. Like asyncio's, it passes `except Exception`."""


class Cancellation:
    """One piece of work's state. The clients of the database and the search engine check it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.cancelled = False
        self.shielded = False
        # The service whose answer the work is waiting for, if any.
        self.waiting_for: str | None = None

    def cancel(self) -> bool:
        """Makes the work's next check raise, and returns True, unless the work is shielded."""
        with self._lock:
            self.cancelled = not self.shielded
            return self.cancelled

    def check(self) -> None:
        if self.cancelled:
            raise Cancelled

    def shield(self) -> None:
        with self._lock:
            self.check()
            self.shielded = True


current: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


def check() -> None:
    """Raises `Cancelled` if this thread's work has been cancelled."""
    if cancellation := current.get():
        cancellation.check()


def shield() -> None:
    """Checks for the last time: the work then runs to its end. Call it before a change is made lasting."""
    if cancellation := current.get():
        cancellation.shield()
