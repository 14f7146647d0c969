"""Metrics of the whole pipeline, which the API reads from the services at each scrape.

They depend on no worker and on no process's memory, so they hold while a role is down, and through restarts.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from itertools import product
from typing import Any

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streams.errors import StreamsError, Unavailable
from streams.model.pipeline.drift import DriftKind
from streams.service.backend import Backend
from streams.service.indexing.search_index import has_several_formats
from streams.service.pipeline import heartbeat
from streams.service.pipeline.backlog_age import oldest_unread_seconds
from streams.service.pipeline.roles import ROLES, configured_roles
from streams.service.pipeline.status import used_roles
from streams.storage.opening import server_name
from streams.storage.ports.unit_of_work import UnitOfWork

log = logging.getLogger(__name__)

# A scrape waits this long, well within Prometheus's timeout, and then takes the reading before.
_WAIT_SECONDS = 4
_KEPT_SECONDS = 150
_SEARCH_SECONDS = 10
_RECENT_SECONDS = 15 * 60


class _Source:
    """One service's metrics. They are read in a thread, one reading at a time, so that no scrape hangs."""

    def __init__(self, service: str, read: Callable[[], Iterable[Metric]]) -> None:
        self.service, self._read = service, read
        self._thread, self._lock = ThreadPoolExecutor(1), threading.Lock()
        self._reading: Future[None] | None = None
        self._last: tuple[float, list[Metric] | None] = 0, None

    def refresh(self) -> Future[None]:
        with self._lock:
            if self._reading is None or self._reading.done():
                self._reading = self._thread.submit(self._take_reading)
            return self._reading

    def latest(self) -> list[Metric] | None:
        """Gives the last reading, or None if it failed or is too old."""
        ended_at, found = self._last
        return found if time.monotonic() - ended_at < _KEPT_SECONDS else None

    def _take_reading(self) -> None:
        found = None
        try:
            found = list(self._read())
        except Exception as error:
            log.warning("metrics are missing: %s", error, exc_info=not isinstance(error, StreamsError))
        self._last = time.monotonic(), found


class PipelineMetrics(Collector):
    def __init__(self, backend: Backend) -> None:
        roles = used_roles(backend)
        self._sources = [
            _Source(server_name(backend.settings), partial(_of_database, backend, roles)),
            _Source("Kafka", partial(_of_kafka, backend, roles)),
        ]
        if "search" in roles:
            self._sources.append(_Source("the search engine", partial(_of_search, backend)))

    def collect(self) -> Iterator[Metric]:
        wait([it.refresh() for it in self._sources], _WAIT_SECONDS)
        found = {it.service: it.latest() for it in self._sources}
        answered = {(service,): it is not None for service, it in found.items()}
        yield _gauge("service_up", "Whether the service answered the API", answered, "service")
        for families in found.values():
            yield from families or ()


def _of_search(backend: Backend) -> list[Metric]:
    backend.search.probe(_SEARCH_SECONDS)
    return []


def _of_kafka(backend: Backend, roles: list[str]) -> Iterator[Metric]:
    admin = backend.admin
    topics = admin.find({topic for role in roles for topic in ROLES[role].topics(backend)})
    ends = admin.ends_by_id(topics.values())
    earliest = admin.earliest_offsets(it.in_kafka for it in ends)
    try:
        stored = backend.storage.read(lambda work: {it: work.offsets.read(backend.group(it)) for it in roles})
    except Unavailable:
        return  # the database's own source reports that
    lags, ages = {}, {}
    for role in roles:
        own = [it for it in ends if it.topic in ROLES[role].topics(backend)]
        starts = {it: max(stored[role].get(it, 0), earliest[it.in_kafka]) for it in own}
        unread = {it: start for it, start in starts.items() if start < ends[it]}
        lags[role,] = sum(ends[it] - start for it, start in unread.items())
        ages[role,] = oldest_unread_seconds(admin, {it.in_kafka: start for it, start in unread.items()})
    yield _gauge("unapplied_records", "Offsets that the role has yet to read", lags, "role")
    yield _gauge("oldest_unapplied_seconds", "Age of the oldest of those records", ages, "role")
    ids = {name: it.id for name, it in admin.find(backend.topics.all()).items()}
    recreated = backend.storage.read(lambda work: work.losses.recreated_topics(ids))
    gone = {(it,): it in recreated or it not in ids for it in backend.topics.all()}
    yield _gauge("topic_deleted", "Whether the topic is missing, or was made again", gone, "topic")


def _of_database(backend: Backend, roles: list[str]) -> Iterator[Metric]:
    heartbeat.measure_queues(backend)
    is_mixed = {(): has_several_formats(backend)}
    yield _gauge("search_formats_differ", "Whether processes and indexes have several formats", is_mixed)
    with backend.storage.snapshot() as work:
        workers = Counter(it.role for it in work.workers.live(heartbeat.SILENT_SECONDS))
        yield _gauge("workers", "Workers that are running", {(it,): workers[it] for it in roles}, "role")
        yield from _of_failures(work, roles)
        yield from _of_losses(backend, work)
        yield from _of_drift(backend, work)


def _of_failures(work: UnitOfWork, roles: list[str]) -> Iterator[Metric]:
    # Nobody misses what a follower that is off has set aside. A write can fail with no writer running.
    counted = {*roles, *(it.name for it in ROLES.values() if it.writes)}
    tallies = [it for it in work.failures.tally(_RECENT_SECONDS) if it.role in counted]
    listed = {(it.role, it.cause): it.listed for it in tallies}
    recent = {(it.role, it.cause): it.recent for it in tallies}
    yield _gauge("open_failures", "Failures that have not been replayed", listed, "role", "cause")
    yield _gauge("recent_failures", "Those of them from the last 15 minutes", recent, "role", "cause")


def _of_losses(backend: Backend, work: UnitOfWork) -> Iterator[Metric]:
    lost = work.losses.lost_offsets()
    by_topic = {(it,): lost.get(it, 0) for role in ROLES.values() for it in role.topics(backend)}
    yield _gauge("lost_offsets", "Offsets that Kafka lost unread, until acknowledged", by_topic, "topic")
    has_gap = {(): work.journal.state().gap is not None}
    yield _gauge("restore_incomplete", "Whether a roll-forward lost writes, until acknowledged", has_gap)


def _of_drift(backend: Backend, work: UnitOfWork) -> Iterator[Metric]:
    counts, age = work.verification.last()
    yield _gauge("unverified_seconds", "Time since the last whole `streams verify`", {(): age})
    if counts is not None:
        indexes = [it.name for it in configured_roles(backend.settings) if it.is_index]
        kinds = list(product(indexes, DriftKind))
        left, repaired = ({it: counts.get((*it, is_so), 0) for it in kinds} for is_so in (False, True))
        yield _gauge("drift", "Differences that it found and left", left, "index", "kind")
        yield _gauge("drift_repaired", "Differences that it found and repaired", repaired, "index", "kind")


def _gauge(name: str, meaning: str, values: Mapping[Any, float], *labels: str) -> Metric:
    family = GaugeMetricFamily(f"streams_{name}", meaning, labels=labels)
    for label_values, value in values.items():
        family.add_metric(label_values, value)
    return family
