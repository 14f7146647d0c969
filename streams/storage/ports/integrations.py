"""Ports for what the OpenLineage and Alation integrations remember."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol

from streams.model.alation import Dataflow, Path
from streams.model.metamodel.schema import Json
from streams.model.pipeline.journal import DataflowWrites


class OpenLineageStates(Protocol):
    """The states into which OpenLineage events are merged."""

    def lock(self, keys: Collection[str]) -> dict[str, bytes]:
        """Locks the keys in order, and reads their states. A new key's is an empty JSON object."""

    def save(self, states: Mapping[str, bytes]) -> None: ...

    def forget_runs(self, idle_days: float) -> int:
        """Removes the states of idle runs. It skips those that are locked, and so never waits."""


class Dataflows(Protocol):
    """Alation's dataflows, paths and job reports."""

    def lock(self) -> None:
        """Makes writes take turns, since any two paths may share a dataflow or a target. Reads go on."""

    def all_dataflows(self) -> list[Dataflow]: ...
    def find_dataflows(self, *, ids: Collection[int] = (), keys: Collection[str] = ()) -> list[Dataflow]: ...

    def save_dataflows(self, dataflows: Sequence[Dataflow]) -> list[Dataflow]:
        """Stores dataflows, and returns them with their ids. A key keeps its first id for good."""

    def delete_dataflows(self, keys: Collection[str]) -> None: ...
    def all_paths(self) -> list[Path]: ...
    def find_paths(self, touching: Collection[str]) -> list[Path]: ...
    def delete_paths(self, touching: Collection[str]) -> list[Path]: ...

    def add_paths(self, paths: Iterable[tuple[Path, Collection[str]]]) -> None:
        """Stores each path with the keys that it touches. A path that is already there is kept once."""

    def add_report(self, report: Json) -> int: ...
    def find_report(self, job_id: int) -> Json | None: ...

    def redo(self, writes: DataflowWrites) -> None:
        """Stores what a call stored, with the ids that it gave."""
