"""The port for the processes that are running, of whichever release."""

from typing import Protocol

from msgspec import Struct

# How often a running process is saved, and a worker reports.
INTERVAL_SECONDS = 2
# One that has been silent for this long counts as gone.
SILENT_SECONDS = 4 * INTERVAL_SECONDS


class Process(Struct, frozen=True):
    """A worker or an API process, with what its release and its schemas know."""

    host: str
    pid: int
    kind: str
    # The names of the upgrades of stored data.
    upgrades: list[str]
    # The format of the search documents that it writes, if it writes any.
    search_format: str | None

    def __str__(self) -> str:
        return f"the {self.kind} process on {self.host} with pid {self.pid}"


class Processes(Protocol):
    def save(self, process: Process) -> None:
        """Notes that the calling process is running now, and which migrations it has."""

    def remove(self, process: Process) -> None: ...

    def live(self, lacking_migration: str | None = None) -> list[Process]:
        """Lists those that are running by host and pid: all of them, or those without this migration."""
