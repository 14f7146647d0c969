"""The two sides, today's code and the release, and a namespace's processes on either."""

import json
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.install import release_python
from streams.local.processes.ports import answers, free_port
from streams.model.pipeline.receipt import Receipt
from streams.service.backend import Backend
from streams.service.pipeline.roles import DEFAULT_WORKERS, roles_of
from tests.support.stack import Stack, eventually


class RunDoesNotCount(Exception):
    """A side's work was incomplete or wrong."""


@dataclass(frozen=True)
class Side:
    name: str
    find_python: Callable[[], Path]
    # Those that its `streams up` starts.
    workers: tuple[str, ...]
    observer_arguments: tuple[str, str]

    def environment(self, inherited: dict[str, str]) -> dict[str, str]:
        """Keeps the release from importing today's code."""
        return inherited if self.name == "today" else inherited | {"PYTHONPATH": "", "PYTHONSAFEPATH": "1"}


TODAY = Side(
    "today",
    lambda: Path(sys.executable),
    DEFAULT_WORKERS,
    ("streams.service.pipeline.progress", "streams.service.write.submit"),
)
RELEASE = Side(
    "release",
    release_python,
    ("writer", "openlineage", "search", "graph", "events"),
    ("streams.service.progress", "streams.service.submit"),
)


class SideStack(Stack):
    """A side's processes. On the release, `backend` serves only for Kafka and the search engine."""

    def __init__(self, side: Side, backend: Backend, folder: Path) -> None:
        super().__init__(backend, folder)
        self.python = side.find_python()
        self.env = side.environment(self.env)
        self._side = side

    def __exit__(self, *error: object) -> None:
        if "_observer" in vars(self):
            self._observer.kill()
            self._observer.communicate()
        super().__exit__(*error)

    def start(self, *roles: str) -> None:
        """Starts the workers, or "api", and waits until each is ready."""
        probes = []
        for role in roles:
            self.launch(role, STREAMS_HEALTH_PORT=str(port := free_port()))
            probes.append((self.backend.settings.api_port, "/health") if role == "api" else (port, "/ready"))
        eventually(lambda: self._all_answer(probes), f"{roles} to start", 180)

    @contextmanager
    def last_paused(self) -> Iterator[None]:
        """Stops the last process that was started, so that its work piles up. `wait` passes it over."""
        process = self.processes.pop()
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)
            self.processes.append(process)

    def wait(self, submission: str = "none", count: int = 0) -> Receipt:
        """Waits until the submission has `count` outcomes and the started roles are idle."""
        roles = {role.name for it in self.processes if it.role != "api" for role in roles_of(it.role)}
        print(json.dumps([sorted(roles), submission, count]), file=self._observer.stdin, flush=True)
        if not (answer := self._observer.stdout.readline()):
            raise RunDoesNotCount(f"the {self._side.name} side did not become idle\n{self._logs()}")
        return Receipt(*json.loads(answer))

    @cached_property
    def _observer(self) -> Any:
        script = Path(__file__).with_name("observer.py")
        command = [self.python, "-P", script, *self._side.observer_arguments]
        return subprocess.Popen(
            command, env=self.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def _all_answer(self, probes: list[tuple[int, str]]) -> bool:
        if any(process.poll() is not None for process in self.processes):
            raise RunDoesNotCount(f"a process of the {self._side.name} side stopped\n{self._logs()}")
        return all(answers(*probe) for probe in probes)

    def _logs(self) -> str:
        return "\n".join(f"{it.log.name}: {it.log.read_text()[-1500:]}" for it in self.processes)
