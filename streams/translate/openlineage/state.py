"""The state of runs, jobs, flows and datasets that is kept between events.

Every merge is a union, a minimum or a maximum, so neither order nor repeats change the result.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from streams.translate.openlineage.facts import Facts, encode, fact, merge_facts
from streams.translate.openlineage.generations import Generation, current_lineage, pruned
from streams.translate.openlineage.labels import labels_in
from streams.translate.openlineage.lifecycle import Change, Kind, stated_kinds
from streams.translate.openlineage.lineage import Lineage
from streams.translate.openlineage.names import Orchestrator

# Runs that are corrected if a folder turns out to hold a table. Jobs are all corrected.
KEPT_RUNS_OF_FOLDER = 20

_FORMAT = 1


class Point(Struct, frozen=True, array_like=True):
    """A timeseries value that has been written."""

    urn: str
    aspect: str
    time: int
    json: str


class RunState(Struct, omit_defaults=True):
    """What the events of one run have said so far."""

    job: str = ""
    orchestrator: Orchestrator = (-1, "")
    first: int | None = None
    last: int = 0
    started: int | None = None
    # A rank, the time negated, and the event type: a failure beats a success, then the earliest wins.
    ending: tuple[int, int, str] | None = None
    # The time of the latest closing event, whichever it is.
    ended: int = 0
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
            self.ended = max(self.ended, time)

    def as_generation(self, key: str) -> Generation:
        if self.ending is not None:
            return Generation(self.first or 0, self.lineage, max(self.ended, -self.ending[1]))
        return Generation(self.first or 0, self.lineage, 0, {} if self.started is None else {key: self.last})

    def changes(self, resolve: Callable[[str], str]) -> dict[str, Change]:
        """What the run did to datasets: nothing until it succeeds, except that a stream writes as it goes.

        A plain write is dated by the run's start, so a run that was under way at a drop does not undo it.
        """
        succeeded = self.ending is not None and self.ending[2] == "COMPLETE"
        if not succeeded and not fact(self.facts, "streaming"):
            return {}
        kinds = dict.fromkeys(map(resolve, self.lineage.outputs), Kind.WRITE)
        kinds |= stated_kinds(self.facts, resolve)
        end = -self.ending[1] if self.ending else 0
        return {
            urn: Change(self.first or 0 if kind is Kind.WRITE else end, kind)
            for urn, kind in kinds.items()
            if succeeded or kind is Kind.WRITE
        }

    def snapshot(self) -> "RunState":
        return replace(self, facts=dict(self.facts))


class AssetState(Struct, omit_defaults=True):
    """What events have said of a job, a flow or a dataset. Its size is bounded, however many runs."""

    format: int = 0
    first: int | None = None
    last: int = 0
    facts: Facts = {}
    # The tags and owners that events put on the entity, as against those that were there already.
    added: frozenset[str] = frozenset()
    # The description that events last stored.
    description: str | None = None
    # The one run that has named this job or flow so far; empty once another has.
    only_run: str | None = None
    generations: dict[str, Generation] = {}
    # Of a dataset.
    changes: dict[str, Change] = {}
    # Of a dataset: the jobs that gave its column lineage, or named it as a folder without a table.
    jobs: set[str] = set()
    # Of a folder: the latest runs that named it without a table.
    runs: list[str] = []

    def __post_init__(self) -> None:
        """Fills in what format 0 did not keep."""
        if self.format == 0 and self.first is not None:
            self.format = _FORMAT
            self.added, self.description = labels_in(self.facts), fact(self.facts, "description")
            # Its last event may have been a write, which an earlier DROP must not undo.
            self.changes = {"": Change(self.last, Kind.WRITE)}

    def note(self, time: int, facts: Facts) -> None:
        self.format, self.first, self.last = _FORMAT, _earliest(self.first, time), max(self.last, time)
        merge_facts(self.facts, facts)

    def note_run(self, run: str) -> None:
        self.only_run = run if self.only_run in (None, run) else ""

    def add(self, name: str, key: str, run: Generation) -> None:
        """Adds a run to the generation of that name."""
        known = self.generations.get(name)
        self.generations = pruned(self.generations | {name: known.with_run(key, run) if known else run})

    def lineage(self) -> Lineage:
        return current_lineage(self.generations)

    def snapshot(self) -> "AssetState":
        return replace(self, facts=dict(self.facts), generations=dict(self.generations))


_ENDINGS = ("COMPLETE", "ABORT", "FAIL")
_State = TypeVar("_State", RunState, AssetState)


class StateCache:
    """A cache of states by URN. `load` is asked once for each, and leaves out those that have none."""

    def __init__(self, load: Callable[[Collection[str]], Mapping[str, bytes]]) -> None:
        self._load = load
        self._stored: dict[str, bytes] = {}
        self._states: dict[str, Any] = {}

    def need(self, urns: Iterable[str]) -> None:
        if missing := set(urns) - self._stored.keys():
            self._stored |= dict.fromkeys(missing, b"{}") | dict(self._load(missing))

    def run(self, urn: str) -> RunState:
        return self._state(urn, RunState)

    def entity(self, urn: str) -> AssetState:
        return self._state(urn, AssetState)

    def changed(self) -> dict[str, bytes]:
        encoded = {urn: encode(state) for urn, state in self._states.items()}
        return {urn: data for urn, data in encoded.items() if data != self._stored[urn]}

    def _state(self, urn: str, kind: type[_State]) -> _State:
        if urn not in self._states:
            self.need([urn])
            self._states[urn] = msgspec.json.decode(self._stored[urn], type=kind)
        state: _State = self._states[urn]
        return state


def _earliest(known: int | None, time: int) -> int:
    return time if known is None else min(known, time)
