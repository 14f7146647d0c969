"""A worker's heartbeat: it reports its state and measures its lag."""

import os
import socket
from collections.abc import Mapping

from streams import metrics
from streams.kafka.admin import Partition
from streams.service.backend import Backend
from streams.storage.ports.pipeline import WorkerReport
from streams.storage.ports.processes import INTERVAL_SECONDS, SILENT_SECONDS

__all__ = ["INTERVAL_SECONDS", "SILENT_SECONDS", "WorkerReport"]


def report_of(
    role: str, health_port: int, problem: str | None, partitions: int = 0, records: int = 0
) -> WorkerReport:
    return WorkerReport(socket.gethostname(), os.getpid(), role, health_port, partitions, records, problem)


def report(backend: Backend, worker: WorkerReport) -> None:
    """Stores the worker's state, and sets the metrics of the outbox and the hooks."""
    backend.storage.run(lambda work: work.workers.save(worker))
    measure_queues(backend)


def measure_queues(backend: Backend) -> None:
    backlog, hooks = backend.storage.run(lambda work: (work.outbox.backlog(), work.hooks.backlog()))
    metrics.OUTBOX_AGE.set(backlog.oldest_seconds)
    metrics.OUTBOX_BYTES.set(backlog.size)
    for kind, queued in hooks.items():
        metrics.HOOKS.labels(kind).set(queued.hooks)
        metrics.HOOK_AGE.labels(kind).set(queued.oldest_seconds)


def retire(backend: Backend, worker: WorkerReport) -> None:
    backend.storage.run(lambda work: work.workers.remove(worker))


def measure_lag(role: str, stored: Mapping[Partition, int], ends: Mapping[Partition, int]) -> None:
    """Sets the lag metric, only for the partitions in `ends`, so that a role's workers add up."""
    metrics.LAG.remove_by_labels({"role": role})
    for partition, end in ends.items():
        metrics.LAG.labels(role, *partition).set(max(end - stored[partition], 0))
