"""What is remembered between events.

Every merge is a union, a minimum or a maximum, so neither order nor repeats change the result.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from streams.translate.openlineage.names import Orchestrator

# A shuffled START can show that the newest generation is older than it seemed, so a few more are kept.
KEPT_GENERATIONS = 5
# Runs that are corrected if a folder turns out to hold a table. Jobs are all corrected.
KEPT_RUNS_OF_FOLDER = 20

# For each name, the time of the newest event that gave a value, and that value as JSON.
Facts = dict[str, tuple[int, str]]
# The output dataset and column, the input dataset and column, and one label of the transformation.
ColumnEdge = tuple[str, str, str, str, str]


class Point(Struct, frozen=True, array_like=True):
    """A timeseries value that has been written."""

    urn: str
    aspect: str
    time: int
    json: str


class Lineage(Struct, frozen=True, omit_defaults=True):
    inputs: frozenset[str] = frozenset()
    outputs: frozenset[str] = frozenset()
    columns: frozenset[ColumnEdge] = frozenset()
    # Join, filter and sort columns, which shape a whole output. Their output column is empty.
    indirect: frozenset[ColumnEdge] = frozenset()

    def __or__(self, other: "Lineage") -> "Lineage":
        return Lineage(
            self.inputs | other.inputs,
            self.outputs | other.outputs,
            self.columns | other.columns,
            self.indirect | other.indirect,
        )

    def __bool__(self) -> bool:
        return bool(self.inputs or self.outputs)

    def datasets(self) -> frozenset[str]:
        return self.inputs | self.outputs | {edge[2] for edge in self.columns | self.indirect}


class RunState(Struct, omit_defaults=True):
    job: str = ""
    orchestrator: Orchestrator = (-1, "")
    first: int | None = None
    last: int = 0
    started: int | None = None
    # A rank, the time negated, and the event type: a failure beats a success, then the earliest wins.
    ending: tuple[int, int, str] | None = None
    lineage: Lineage = Lineage()
    facts: Facts = {}
    points: list[Point] = []

    def note(self, event_type: str | None, time: int) -> None:
        self.first, self.last = _earliest(self.first, time), max(self.last, time)
        if event_type in ("START", "RUNNING"):
            self.started = _earliest(self.started, time)
        elif event_type in _ENDINGS:
            ending = (_ENDINGS.index(event_type), -time, event_type)
            self.ending = max(self.ending or ending, ending)


class Generation(Struct, frozen=True, array_like=True):
    """The runs of one job under one parent run, or a single run that has no parent."""

    start: int
    lineage: Lineage


class EntityState(Struct, omit_defaults=True):
    """A job, a flow or a dataset. Its size does not depend on how many runs there have been."""

    first: int | None = None
    last: int = 0
    facts: Facts = {}
    # The one run that has named this job or flow so far; empty once another has.
    only_run: str | None = None
    generations: dict[str, Generation] = {}
    # Of a folder: the jobs and the latest runs that named it without a table.
    jobs: set[str] = set()
    runs: list[str] = []

    def note(self, time: int, facts: Facts) -> None:
        self.first, self.last = _earliest(self.first, time), max(self.last, time)
        merge_facts(self.facts, facts)

    def note_run(self, run: str) -> None:
        self.only_run = run if self.only_run in (None, run) else ""

    def add(self, name: str, generation: Generation) -> None:
        if known := self.generations.get(name):
            generation = Generation(min(known.start, generation.start), known.lineage | generation.lineage)
        self.generations[name] = generation
        self.generations = {name: self.generations[name] for name in self._newest_first()[:KEPT_GENERATIONS]}

    def lineage(self) -> Lineage:
        return self.generations[self._newest_first()[0]].lineage if self.generations else Lineage()

    def _newest_first(self) -> list[str]:
        return sorted(self.generations, key=lambda name: (self.generations[name].start, name), reverse=True)


_ENDINGS = ("COMPLETE", "ABORT", "FAIL")
_State = TypeVar("_State", RunState, EntityState)
_encode = msgspec.json.Encoder(order="deterministic").encode


class Memory:
    """States by URN. `load` is asked once for each, and leaves out those that have none."""

    def __init__(self, load: Callable[[Collection[str]], Mapping[str, bytes]]) -> None:
        self._load = load
        self._stored: dict[str, bytes] = {}
        self._states: dict[str, Any] = {}

    def need(self, urns: Iterable[str]) -> None:
        if missing := set(urns) - self._stored.keys():
            self._stored |= dict.fromkeys(missing, b"{}") | dict(self._load(missing))

    def run(self, urn: str) -> RunState:
        return self._state(urn, RunState)

    def entity(self, urn: str) -> EntityState:
        return self._state(urn, EntityState)

    def changed(self) -> dict[str, bytes]:
        encoded = {urn: _encode(state) for urn, state in self._states.items()}
        return {urn: data for urn, data in encoded.items() if data != self._stored[urn]}

    def _state(self, urn: str, kind: type[_State]) -> _State:
        if urn not in self._states:
            self.need([urn])
            self._states[urn] = msgspec.json.decode(self._stored[urn], type=kind)
        state: _State = self._states[urn]
        return state


def fingerprint(state: RunState | EntityState) -> bytes:
    return _encode(state)


def facts_at(time: int, values: Mapping[str, Any]) -> Facts:
    """None and empty text state nothing, and so erase nothing."""
    return {
        name: (time, _encode(value).decode()) for name, value in values.items() if value not in (None, "")
    }


def merge_facts(facts: Facts, others: Facts) -> None:
    for name, other in others.items():
        facts[name] = max(facts.get(name, other), other)


def fact(facts: Facts, name: str, default: Any = None) -> Any:
    return msgspec.json.decode(facts[name][1]) if name in facts else default


def facts_under(facts: Facts, prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): fact(facts, name) for name in facts if name.startswith(prefix)}


def _earliest(known: int | None, time: int) -> int:
    return time if known is None else min(known, time)
