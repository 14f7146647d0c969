"""Asks the same questions of some data and of ten times as much, and compares the times of the answers."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx

from benchmarks.rig import Rig, RunDoesNotCount
from streams.service.backend import Backend

GROWTH = 10
_MIN_PAIRS, _MAX_PAIRS = 3, 25
_SECONDS_A_CASE = 1.0


@dataclass(frozen=True)
class Site:
    """A subject's data at one size, in a namespace of its own, with an API process and no workers."""

    size: int
    backend: Backend
    http: httpx.Client

    def get(self, path: str, **parameters: Any) -> Any:
        return self.http.get(path, params=parameters).raise_for_status().json()

    def post(self, path: str, **body: Any) -> Any:
        return self.http.post(path, json=body).raise_for_status().json()

    def graphql(self, query: str, **variables: Any) -> Any:
        answer = self.post("/api/graphql", query=query, variables=variables)
        if answer.get("errors"):
            raise RunDoesNotCount(f"GraphQL answered {answer['errors']}")
        return answer["data"]


@dataclass(frozen=True)
class Case:
    """A question. `ask` is timed; `is_right` is given the site and each answer."""

    key: str
    ask: Callable[[Site], Any]
    is_right: Callable[[Site, Any], bool]
    # The answer itself grows with the size, so its time is taken for each unit of that.
    is_large: bool = False
    # No index serves it. It is part of `small_answer_at_10x`, and not of `indexed_answer_at_10x`.
    scans: bool = False


@dataclass(frozen=True)
class Subject:
    """Data that `build` makes at `size` and at ten times that, and the questions about it."""

    size: int
    build: Callable[[Backend, int], None]
    cases: Sequence[Case]


@contextmanager
def built(rig: Rig, subjects: Iterable[Subject]) -> Iterator[Callable[[], dict[str, float]]]:
    """Builds the subjects, and gives the function that takes one round of readings."""
    with ExitStack() as opened:
        asked = []
        for subject in subjects:
            small, large = (
                opened.enter_context(_site(rig, subject, size))
                for size in (subject.size, GROWTH * subject.size)
            )
            asked += [(case, small, large) for case in subject.cases]
        yield partial(_round, asked)


@contextmanager
def _site(rig: Rig, subject: Subject, size: int) -> Iterator[Site]:
    with rig.stack() as stack, httpx.Client(base_url=stack.url, timeout=300) as http:
        subject.build(stack.backend, size)
        with stack.backend.storage.database.session() as connection:
            connection.autocommit = True
            connection.execute("vacuum analyze")  # or autovacuum would, in the middle of a reading
        stack.start("api")
        yield Site(size, stack.backend, http)


def _round(asked: Sequence[tuple[Case, Site, Site]]) -> dict[str, float]:
    readings = {}
    for case, small, large in asked:
        before, after = _median_seconds(case, small, large)
        readings[f"{case.key}_ms"] = after * 1000
        readings[f"{case.key}_at_10x"] = after / before / (GROWTH if case.is_large else 1)
    ratios = [(readings[f"{case.key}_at_10x"], case.scans) for case, _, _ in asked]
    indexed = max((ratio for ratio, scans in ratios if not scans), default=0)
    return readings | {"small_answer_at_10x": max(ratios)[0], "indexed_answer_at_10x": indexed}


def _median_seconds(case: Case, *sites: Site) -> list[float]:
    """Asks the sites in turn. The first answer of each warms it up, and is not counted."""
    for site in sites:
        _seconds(case, site)
    pairs: list[list[float]] = []
    deadline = time.perf_counter() + _SECONDS_A_CASE
    while len(pairs) < _MIN_PAIRS or (len(pairs) < _MAX_PAIRS and time.perf_counter() < deadline):
        pairs.append([_seconds(case, site) for site in sites])
    return [statistics.median(times) for times in zip(*pairs, strict=True)]


def _seconds(case: Case, site: Site) -> float:
    started = time.perf_counter()
    answer = case.ask(site)
    seconds = time.perf_counter() - started
    if not case.is_right(site, answer):
        raise RunDoesNotCount(f"{case.key} at size {site.size} answered {str(answer)[:1000]}")
    return seconds
