"""Lets one thread cancel another's blocking work, up to the moment when that work makes its first change."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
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
        self.is_idle = False  # and no statement of its own is running meanwhile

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
    """Raises `Cancelled` if the work has been cancelled. Long work that calls no service calls this."""
    if cancellation := current.get():
        cancellation.check()


def shield() -> None:
    """Checks for the last time: the work then runs to its end. Call it before a change is made lasting."""
    if cancellation := current.get():
        cancellation.shield()


@contextmanager
def idle(service: str) -> Iterator[None]:
    """Checks, and marks the block as a wait for a service that uses none of this process's resources."""
    cancellation = current.get() or Cancellation()
    cancellation.check()
    cancellation.waiting_for, cancellation.is_idle = service, True
    try:
        yield
    finally:
        cancellation.waiting_for, cancellation.is_idle = None, False
