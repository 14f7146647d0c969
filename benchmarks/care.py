"""Times the filters for what needs care: `python -m benchmarks.care [DATASETS]`."""

import sys
import time
from collections.abc import Iterator

from streams.model.pipeline.records import Origin, Proposal, propose
from streams.model.queries.search import SearchRequest
from streams.service.backend import Backend
from streams.service.search.queries import search
from streams.service.write.proposals import write
from tests.support.aspects import owners
from tests.support.samples import dataset, upstreams
from tests.support.stack import drain, named_or_new_services, namespace

_DAY = 86_400_000
_BATCH = 2_000
_FILTERS = (
    "isOwned:false",
    "isDescribed:false",
    'lastSeen:<"30d ago"',
    "hasDownstreams:false",
    'lastUsed:<"30d ago"',
)


def _proposals(number: int, now: int) -> Iterator[Proposal]:
    """A fifth of the datasets are in pairs of siblings, and each filter finds from 20% to 70%."""
    platform, other = {0: ("dbt", "postgres"), 1: ("postgres", "dbt")}.get(number % 10, ("hive", None))
    name = f"warehouse.schema_{number // 1000}.table_{number - (platform == 'postgres')}"
    aspects: list[tuple[str, object]] = [
        ("datasetProperties", {"name": name, "description": "Orders by day" if number % 3 else ""})
    ]
    if other:
        aspects.append(("siblings", {"siblings": [dataset(name, other)], "primary": platform == "dbt"}))
    if number % 2 == 0:
        aspects.append(("ownership", owners("ann")))
    if number % 10 > 4:
        read = (dataset(f"warehouse.schema_{number // 1000}.table_{number - it}") for it in (2, 3))
        aspects.append(("upstreamLineage", upstreams(*read)))
    if number % 4 == 0:
        points = ({"timestampMillis": now - days * _DAY, "totalSqlQueries": days - 1} for days in (1, 9, 40))
        aspects += (("datasetUsageStatistics", point) for point in points)
    metadata = {"runId": "load", "lastObserved": now - (40 * _DAY if number % 5 == 2 else 0)}
    return (propose(dataset(name, platform), *each, system_metadata=metadata) for each in aspects)


def load(backend: Backend, count: int) -> None:
    now = time.time_ns() // 1_000_000
    for start in range(0, count, _BATCH):
        numbers = range(start, min(start + _BATCH, count))
        write(backend, [it for number in numbers for it in _proposals(number, now)], Origin())
        drain(backend, "search", "graph")


def measure(backend: Backend) -> None:
    """Prints the best of three times for a first page with its total and facets."""
    for text in ("hasOwners:false", *_FILTERS, " ".join(_FILTERS), "platform:dbt isOwned:false"):
        times = []
        for _ in range(3):
            started = time.perf_counter()
            total = search(backend, SearchRequest(text=f"/q {text}", types=["dataset"], facets=None)).total
            times.append(time.perf_counter() - started)
        print(f"{min(times):6.2f} s {total:8,} results  {text}", flush=True)


if __name__ == "__main__":
    with named_or_new_services() as services, namespace(services) as made:
        load(made, int(sys.argv[1]) if sys.argv[1:] else 100_000)
        measure(made)
