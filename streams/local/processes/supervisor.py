"""Keeps child processes running."""

import logging
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from streams.errors import Fatal
from streams.local.processes.process import STOP_SIGNALS, Child, stop_all

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.2
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 15.0
_STEADY_SECONDS = 30.0  # a process that ran this long did not fail at start-up


@dataclass
class Backoff:
    """When to start a dead child again: soon, but later each time that it fails at start-up."""

    launched: float = float("-inf")
    pause: float = 0.0
    due: float | None = None

    def died(self, now: float) -> None:
        steady = now - self.launched >= _STEADY_SECONDS
        self.pause = _FIRST_PAUSE if steady else min(2 * self.pause, _LONGEST_PAUSE)
        self.due = now + self.pause

    def relaunched(self, now: float) -> None:
        self.launched, self.due = now, None


class Supervisor:
    def __init__(self) -> None:
        self._backoffs: defaultdict[Child, Backoff] = defaultdict(Backoff)

    def revive(self, children: Sequence[Child]) -> bool:
        """Launch again each dead child whose pause is over, and say whether there was one."""
        revived = [self._revive(child) for child in children if not child.running]
        return any(revived)

    def _revive(self, child: Child) -> bool:
        backoff, now = self._backoffs[child], time.monotonic()
        if backoff.due is None:
            backoff.died(now)
            log.warning(
                "%s exited with code %s; restarting in %g s", child.name, child.exit_code, backoff.pause
            )
        elif now >= backoff.due:
            backoff.relaunched(now)
            try:
                child.launch()
                return True
            except (Fatal, OSError) as error:
                log.error("%s", error)
        return False


def supervise(children: Sequence[Child]) -> None:
    """Run the children, restarting any that exits, until a signal asks us to stop. Main thread only."""
    supervisor = Supervisor()
    with until_signalled(finish=lambda: stop_all(children)):
        for child in children:
            child.launch()
        while True:
            supervisor.revive(children)
            time.sleep(CHECK_SECONDS)


class _Signalled(BaseException):
    pass


@contextmanager
def until_signalled(finish: Callable[[], None]) -> Iterator[None]:
    """Run the block until SIGINT, SIGTERM or SIGHUP. However it ends, `finish` then runs uninterrupted."""
    listening = True

    def interrupt(number: int, frame: object) -> None:
        nonlocal listening
        if listening:
            listening = False
            raise _Signalled

    # Under `nohup`, SIGHUP stays ignored.
    wanted = [
        each for each in STOP_SIGNALS if (each, signal.getsignal(each)) != (signal.SIGHUP, signal.SIG_IGN)
    ]
    before = {number: signal.signal(number, interrupt) for number in wanted}
    try:
        yield
    except _Signalled:
        pass
    finally:
        listening = False
        finish()
        for number, handler in before.items():
            signal.signal(number, handler)
