"""Child processes that can be started again, and found again by another process."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

import psutil

from streams.errors import Fatal

START_SECONDS = 300.0
STOP_SECONDS = 40.0
POLL_SECONDS = 0.05
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LARGE_LOG_BYTES = 20 * 1024 * 1024
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Identity:
    """A process's pid and start time. The pid alone may since have been given to another process."""

    pid: int
    started: float
    # Linux derives `started` from the clock's idea of when it booted, which moves when the clock is set.
    since_boot: float

    @classmethod
    def of(cls, pid: int) -> Self:
        started = psutil.Process(pid).create_time()
        return cls(pid, started, round(started - psutil.boot_time(), 2))

    def find(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            now, process = self.of(self.pid), psutil.Process(self.pid)
            if (now.started == self.started or now.since_boot == self.since_boot) and is_alive(process):
                return process
        return None


class Child:
    """A child process. With a log it writes there and gets a session of its own, out of reach of Ctrl-C."""

    stop_signal = signal.SIGTERM
    outlives_us = False

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        log: Path | None = None,
    ) -> None:
        self.name = name
        self.command = list(command)
        self.env = dict(os.environ if env is None else env)
        self.log = log
        self.identity: Identity | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    def launch(self) -> None:
        """Start the process without waiting for it to be of use."""
        self._spawn(self.command)

    def run(self) -> None:
        """Run the process to its end, and raise if it fails."""
        self.launch()
        self._finish("failed")

    def is_ready(self) -> bool:
        return self.running

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def exit_code(self) -> int | None:
        return self._process.poll() if self._process else None

    def stop(self) -> None:
        stop_all([self])

    def kill(self) -> None:
        """SIGKILL the process and its descendants."""
        if self._process and self.running:
            kill_tree(psutil.Process(self._process.pid))
            self._process.wait()

    def ask_to_stop(self) -> None:
        if self._process:
            self._process.send_signal(self.stop_signal)
            self._process.send_signal(signal.SIGCONT)  # a paused process would not hear it

    def output(self) -> str:
        """What the latest process has written to the log."""
        if self.log is None or not self.log.exists():
            return ""
        with self.log.open("rb") as file:
            file.seek(self._log_start)
            return file.read().decode(errors="replace")

    def failure(self, what: str) -> Fatal:
        """An error that quotes the end of the log, less Java's and Python's stack frames."""
        lines = [line[:400] for line in self.output().splitlines() if line[:1].strip()]
        quoted = "".join(f"\n  {line}" for line in lines[-4:])
        return Fatal(f"{self.name} {what}.{quoted}" + (f"\nIts log is {self.log}" if self.log else ""))

    def _finish(self, what: str) -> None:
        assert self._process
        try:
            if self._process.wait():
                raise self.failure(what)
        finally:
            self.kill()  # in case we were interrupted

    def _spawn(self, command: Sequence[str], **options: Any) -> None:
        options.setdefault("stdin", subprocess.DEVNULL)
        if not self.outlives_us:
            options["preexec_fn"] = _signal_when_orphaned(self.stop_signal)
        with _stop_signals_deferred(), ExitStack() as files:
            if self.log:
                log = files.enter_context(_open_log(self.log))
                self._log_start = log.tell()
                options |= {"stdout": log, "stderr": log, "start_new_session": True}
            try:
                self._process = subprocess.Popen(command, env=self.env, **options)
            except OSError as error:
                raise Fatal(f"cannot run {self.name}: {error}") from None
            self.identity = Identity.of(self._process.pid)


def wait_until_ready(children: Sequence[Child]) -> None:
    """Wait until every child is ready. Raises `Fatal` if one exits or the time runs out."""
    deadline = time.monotonic() + START_SECONDS
    waiting = list(children)
    while True:
        for child in children:
            if not child.running:
                raise child.failure(f"did not start (exit code {child.exit_code})")
        if not (waiting := [child for child in waiting if not child.is_ready()]):
            return
        if time.monotonic() > deadline:
            raise waiting[0].failure(f"was not ready after {START_SECONDS:.0f} s")
        time.sleep(2 * POLL_SECONDS)


def stop_all(children: Sequence[Child], seconds: float = STOP_SECONDS) -> None:
    """Ask all to stop at once, and kill those that have not in time."""
    for child in children:
        child.ask_to_stop()
    deadline = time.monotonic() + seconds
    while any(child.running for child in children) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    for child in children:
        child.kill()


def is_alive(process: psutil.Process) -> bool:
    # A zombie counts as gone: in a container there may be nobody to collect it. A dying process shows as
    # one while its other threads still hold its ports and locks.
    try:
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.NoSuchProcess:
        return False


def wait_until_gone(processes: Iterable[psutil.Process], seconds: float) -> list[psutil.Process]:
    """Wait for the processes to end, and return those still alive when the time is up."""
    deadline = time.monotonic() + seconds
    while (processes := [each for each in processes if is_alive(each)]) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return list(processes)


def kill_tree(root: psutil.Process) -> None:
    """SIGKILL a process and its descendants, and wait until they are gone."""
    family = [root]
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.suspend()  # first, or it could start a child that the listing misses
            family += process.children()
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until_gone(family, STOP_SECONDS)


@contextmanager
def _stop_signals_deferred() -> Iterator[None]:
    """Hold stop signals back during the block. A handler that raised in `Popen` would lose the child."""
    caught: list[int] = []
    handled = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in handled
        if callable(signal.getsignal(number))
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def _open_log(path: Path) -> BinaryIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and path.stat().st_size > _LARGE_LOG_BYTES:
        path.replace(f"{path}.old")
    return path.open("ab")


def _signal_when_orphaned(number: int) -> Callable[[], object] | None:
    """A `preexec_fn` that makes a new child get this signal if we are killed."""
    # Linux sends the signal when the *thread* that started the child ends.
    if sys.platform != "linux" or threading.current_thread() is not threading.main_thread():
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, int(number))
