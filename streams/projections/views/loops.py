"""Tells an aspect that is rewritten in a loop from one that a load or a run changes several times."""

from collections.abc import Sequence
from itertools import pairwise

from streams.model.pipeline.records import NO_RUN
from streams.model.pipeline.rewrites import Loop, Rewrite

_SECOND = 1_000_000  # a revision is a time in µs
# A loop is this many writes within the window. It has ended after a pause of half their time, or this long.
WRITES = 10
WINDOW = 3600 * _SECOND
QUIET = 60 * _SECOND
# Values that never come back are a loop only at this pace.
_FAST = 120 * _SECOND
# The revisions that one transaction gives an entity lie closer together than this.
_TRANSACTION = 1_000
# A list that grows with each write is being filled, until it has had more versions than any load makes.
_ENDLESS = 1_000
_SAID_NOTHING = (None, "", NO_RUN)


def loop_in(urn: str, aspect: str, versions: Sequence[Rewrite]) -> Loop | None:
    """Judges an aspect's latest versions, oldest first."""
    # One load, request or run is one write, with its last value.
    writes = [it for it, following in pairwise(versions) if not _sent_together(it, following)]
    writes += versions[-1:]
    if len(writes) < WRITES or not (_goes_round(writes[-WRITES:]) or _runs_on(writes)):
        return None
    first, last = versions[0], versions[-1]
    per_minute = (last.version - first.version) * 60 * _SECOND / max(last.revision - first.revision, _SECOND)
    return Loop(urn, aspect, per_minute, sorted(_writers(writes[-WRITES:])))


def _sent_together(one: Rewrite, other: Rewrite) -> bool:
    in_one_run = one.run_id == other.run_id and one.run_id not in _SAID_NOTHING
    return in_one_run or (one.submission is not None and one.submission == other.submission)


def _goes_round(writes: Sequence[Rewrite]) -> bool:
    """Whether a few values keep replacing each other."""
    return 1 < len({it.digest for it in writes}) <= len(writes) // 2


def _runs_on(writes: Sequence[Rewrite]) -> bool:
    """Whether transactions follow each other quickly, and neither fill a list nor empty one."""
    apart = [it for it, following in pairwise(writes) if following.revision - it.revision >= _TRANSACTION]
    last = [*apart, writes[-1]][-WRITES:]
    if len(last) < WRITES or last[-1].revision - last[0].revision > _FAST:
        return False
    steps = [following.items - it.items for it, following in pairwise(last)]
    return last[-1].version >= _ENDLESS or not (min(steps) > 0 or max(steps) < 0)


def _writers(writes: Sequence[Rewrite]) -> set[str]:
    """Names each by its pipeline, or else by its latest runs, with its actor."""
    runs: dict[str, list[str]] = {}
    names = set()
    for it in writes:
        if it.pipeline:
            names.add(f"the pipeline {it.pipeline} as {it.actor}")
        elif it.run_id in _SAID_NOTHING:
            names.add(it.actor)
        else:
            runs.setdefault(it.actor, []).append(it.run_id)
    return names | {f"the run {run} as {actor}" for actor, each in runs.items() for run in each[-2:]}
