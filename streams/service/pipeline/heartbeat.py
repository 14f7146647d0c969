"""What a worker does between batches: say that it is alive, measure its lag, and clear what has expired."""

from collections.abc import Mapping

from streams import metrics
from streams.kafka.admin import Partition
from streams.service.backend import Backend
from streams.storage.postgres.database import after_each_transaction
from streams.storage.postgres.pipeline import outbox, receipts, workers
from streams.storage.postgres.pipeline.workers import WorkerReport

__all__ = [
    "WorkerReport",
    "after_each_transaction",
    "expire_receipts",
    "measure_lag",
    "measure_outbox",
    "report",
    "retire",
]


def report(backend: Backend, worker: WorkerReport) -> None:
    backend.db.run(lambda tx: workers.save_report(tx, worker))


def retire(backend: Backend, worker: WorkerReport) -> None:
    backend.db.run(lambda tx: workers.remove_report(tx, worker))


def measure_lag(stored: Mapping[Partition, int], ends: Mapping[Partition, int]) -> None:
    """Shows only the partitions in `ends`, so that the sum over a role's workers is its lag."""
    metrics.LAG.clear()
    for partition, end in ends.items():
        metrics.LAG.labels(*partition).set(max(end - stored[partition], 0))


def measure_outbox(backend: Backend) -> None:
    backlog = backend.db.run(outbox.backlog)
    metrics.OUTBOX_AGE.set(backlog.oldest_seconds)
    metrics.OUTBOX_BYTES.set(backlog.size)


def expire_receipts(backend: Backend) -> None:
    backend.db.run(lambda tx: receipts.expire_receipts(tx, backend.settings.receipt_days))
