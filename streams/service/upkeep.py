"""What a worker does between batches: say that it is alive, measure its lag, and clear what has expired."""

from streams import metrics
from streams.service.backend import Backend
from streams.service.progress import partition_lags
from streams.service.roles import Role
from streams.store import outbox, receipts, workers
from streams.store.workers import WorkerReport

__all__ = ["WorkerReport", "expire_receipts", "measure_backlog", "report", "retire"]


def report(backend: Backend, worker: WorkerReport) -> None:
    backend.db.run(lambda tx: workers.save_report(tx, worker))


def retire(backend: Backend, worker: WorkerReport) -> None:
    backend.db.run(lambda tx: workers.remove_report(tx, worker))


def measure_backlog(backend: Backend, role: Role) -> None:
    for it in partition_lags(backend, role):
        metrics.LAG.labels(it.topic, it.partition).set(it.lag)
    backlog = backend.db.run(outbox.backlog)
    metrics.OUTBOX_AGE.set(backlog.oldest_seconds)
    metrics.OUTBOX_BYTES.set(backlog.size)


def expire_receipts(backend: Backend) -> None:
    backend.db.run(lambda tx: receipts.expire_receipts(tx, backend.settings.receipt_days))
