"""The base class of the servers: a child process with a data folder, a port and a log."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from streams.errors import Fatal
from streams.local.installer.install import Programs
from streams.local.processes.process import Child, wait_until_ready
from streams.local.servers import account
from streams.local.servers.class_archive import ClassArchive

# A throughput collector does less work for each request than G1, whose short pauses need spare cores.
JAVA_OPTIONS = ("-XX:+UseParallelGC", "-XX:+ExitOnOutOfMemoryError", "-XX:-UsePerfData")

LOG4J_CONSOLE = """\
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=%d %p %c{1}: %m%n
rootLogger.appenderRef.out.ref=out
"""


class Server(Child, ABC):
    """A server's process. After `stop` or `kill`, `start` brings it back with the same port and data."""

    def __init__(self, name: str, programs: Programs, folder: Path, port: int, log: Path | None) -> None:
        # The user's PG*, JAVA_* and locale variables are meant for other programs.
        env = {"PATH": os.defpath, "LC_ALL": "C.UTF-8", "HOME": str(folder)}
        super().__init__(name, [], env=env, log=log or folder.with_suffix(".log"))
        self.programs = programs
        self.folder = folder
        self.port = port

    def start(self) -> None:
        self.launch()
        wait_until_ready([self])

    def launch(self) -> None:
        account.make_folder(self.folder)
        for needed in (self.folder, self.programs.prefix):
            if not account.can_reach(needed):
                raise Fatal(
                    f"{self.name} refuses to run as root, and the user {account.UNPRIVILEGED} cannot enter "
                    f"{needed}. Open the folders above it with `chmod o+x`, or choose another "
                    "(STREAMS_CACHE names the programs' folder)."
                )
        self._spawn(self._prepare(), cwd=self.folder, **account.as_server())

    @abstractmethod
    def _prepare(self) -> list[str]:
        """Write the configuration, create the data if this is the first start, and return the command."""

    def _run_tool(self, command: Sequence[str]) -> None:
        self._spawn(command, cwd=self.folder, **account.as_server())
        self._finish("could not create its data folder")


class JavaServer(Server, ABC):
    """A server in Java. One that `archives_classes` saves them as it stops, and starts sooner next time."""

    archives_classes = False
    _archive: ClassArchive | None = None

    def keep_classes(self) -> None:
        """Keep the classes that the server saved as it stopped, unless it had to be killed meanwhile."""
        if self._archive and self.exit_code == 128 + self.stop_signal:
            self._archive.keep_draft()

    def _java(self, *arguments: str) -> list[str]:
        return [str(self.programs.java_home / "bin" / "java"), *JAVA_OPTIONS, *arguments]

    def _java_server(self, *arguments: str) -> list[str]:
        if not self.archives_classes:
            return self._java(*arguments)
        self._archive = ClassArchive(self.folder, self.programs, self._java(*arguments))
        return self._java(*self._archive.java_options(), *arguments)
