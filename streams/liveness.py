"""Lets long work show that it is moving, so that its worker is not taken for stuck and restarted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[], None]] = ContextVar("liveness", default=lambda: None)


def note_progress() -> None:
    """Says that a step is done. Every transaction does, so only work that lasts between two need call it."""
    _listener.get()()


@contextmanager
def on_progress(listener: Callable[[], None]) -> Iterator[None]:
    """Calls `listener` whenever this thread notes progress inside the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
