"""A `streams` command that imports its code while the servers start, and runs when it is told to."""

import gc
import importlib
import runpy
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from streams.local.processes.process import Child

# -P: a folder named `streams` in the user's working directory must not stand in for this package.
_PYTHON = (sys.executable, "-P", "-m")
STREAMS = (*_PYTHON, "streams")

# What each command would import when it runs. A module that is left out is only imported later.
MODULES = {
    "migrate": ("streams.service.admin.setup", "streams.service.indexing.search_role"),
    "serve": ("streams.service.admin.setup", "streams.api.server"),
    "worker": ("streams.agents.worker",),
}


class Command(Child):
    """A `streams` command. After `preload`, the next `launch` lets that process go on."""

    def __init__(
        self, name: str, arguments: Sequence[str], *, env: Mapping[str, str] | None = None, log: Path
    ) -> None:
        super().__init__(name, [*STREAMS, *arguments], env=env, log=log)
        self._arguments = arguments

    def preload(self) -> None:
        """Start the process. It reads no setting and opens no connection until `launch`."""
        self._spawn([*_PYTHON, __name__, *self._arguments], stdin=subprocess.PIPE, bufsize=0)

    def launch(self) -> None:
        if self._process and self.running and (pipe := self._process.stdin) and not pipe.closed:
            with pipe, suppress(BrokenPipeError):  # it has just died, which whoever waits for it will see
                pipe.write(b"\n")
        else:
            super().launch()


def main(arguments: Sequence[str]) -> None:
    gc.disable()  # imports make many objects and no garbage
    for module in ("streams.cli.main", "streams.bootstrap", *MODULES[arguments[0]]):
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    if sys.stdin.readline():  # or else the daemon has gone
        sys.orig_argv = [*STREAMS, *arguments]  # what a worker runs when it starts itself again
        runpy.run_module("streams", run_name="__main__")


if __name__ == "__main__":
    main(sys.argv[1:])
