"""Picks the runs that give a job its lineage: the last, and those that a chain of overlaps joins to it."""

from collections.abc import Mapping
from functools import reduce
from heapq import nlargest
from operator import or_

from msgspec import Struct
from msgspec.structs import replace

from streams.translate.openlineage.lineage import Lineage

_DAY = 24 * 3600 * 1_000_000
# A run that reports no end is taken to have died this long after its last event.
MAX_SILENCE = _DAY
# Runs that always overlap the next would otherwise keep the lineage of the first for ever.
MAX_AGE = _DAY
# These are kept even if they have been replaced, since a late event can show that they overlap.
KEPT_RECENT = 5
MAX_GENERATIONS = 100
MAX_RUNNING = 20


class Generation(Struct, frozen=True, array_like=True):
    """The runs of one job under one parent run, or a single run that has no parent."""

    start: int
    lineage: Lineage
    # The latest end of its runs, or 0. None if it was stored before ends were kept.
    end: int | None = None
    # The time of the last event of each run that has started and not ended.
    running: dict[str, int] = {}

    @property
    def last_seen(self) -> int:
        return max(self.start, self.end or 0, *self.running.values())

    @property
    def until(self) -> int:
        return max(self.start, self.end or 0, *(time + MAX_SILENCE for time in self.running.values()))

    def with_run(self, key: str, run: "Generation") -> "Generation":
        """The generation with all that is known of one more run merged in."""
        running = {other: time for other, time in self.running.items() if other != key} | run.running
        return Generation(
            min(self.start, run.start),
            self.lineage | run.lineage,
            max(self.end or 0, run.end or 0),
            dict(nlargest(MAX_RUNNING, running.items(), key=lambda item: (item[1], item[0]))),
        )


def current_lineage(generations: Mapping[str, Generation]) -> Lineage:
    lineages = [generations[name].lineage for name in _current(generations)]
    return reduce(or_, lineages) if lineages else Lineage()


def pruned(generations: Mapping[str, Generation]) -> dict[str, Generation]:
    """Keeps the most recent generations, and the current ones whose lineage those lack."""
    names = sorted(generations, key=lambda name: (generations[name].last_seen, name), reverse=True)
    kept = {name: generations[name] for name in names[:KEPT_RECENT]}
    current = _current(generations)
    for name in names[KEPT_RECENT:]:
        if name not in current:
            continue
        older = generations[name]
        if not any(kept[other].lineage.includes(older.lineage) for other in current & kept.keys()):
            if len(kept) < MAX_GENERATIONS:
                kept[name] = older
        elif overlapping := next(
            (other for other in reversed(kept) if kept[other].start < older.last_seen), None
        ):
            # One that overlaps it takes over its time, so that the chain to earlier runs holds.
            kept[overlapping] = replace(kept[overlapping], start=min(kept[overlapping].start, older.start))
    return kept


def _current(generations: Mapping[str, Generation]) -> set[str]:
    latest_first = sorted(((it.until, it.start, name) for name, it in generations.items()), reverse=True)
    if not latest_first:
        return set()
    oldest = max(start for _, start, _ in latest_first) - MAX_AGE
    current, since = set(), latest_first[0][1]
    for until, start, name in latest_first:
        # Runs that only touch do not overlap, but those that start together do, even if they take no time.
        if until < oldest or (until <= since and start < since):
            break
        current.add(name)
        since = min(since, start)
    return current
