"""Prometheus metrics. Each process serves its own at /metrics, unless it shares a port with others."""

import os
from collections import Counter as Tally
from collections.abc import Sequence
from typing import Any

from prometheus_client import Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

# Where this is set before the import, the client library keeps each process's values in that folder.
SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

RECORDS = Counter("streams_records", "Records consumed", ["role", "topic"])
BATCH_SECONDS = Histogram("streams_batch_seconds", "Time to handle one fetch", ["role"])
BATCH_BYTES = Histogram(
    "streams_batch_bytes", "Size of the values in one fetch", buckets=[4**power for power in range(6, 15)]
)
OUTCOMES = Counter("streams_outcomes", "Proposals by outcome", ["outcome"])
SET_ASIDE = Counter("streams_set_aside", "Records of the change log that a role could not handle", ["role"])
UNRESOLVED = Counter("streams_unresolved", "Proposals kept although a definition that they name is missing")
UNKNOWN_FIELDS = Counter("streams_unknown_fields", "Fields kept although the schema lacks them", ["aspect"])
LAG = Gauge("streams_lag", "Records left to read in this worker's partitions", ["role", "topic", "partition"])
OUTBOX_AGE = Gauge(
    "streams_outbox_age_seconds", "Age of the oldest change that is not yet in Kafka", multiprocess_mode="max"
)
OUTBOX_BYTES = Gauge(
    "streams_outbox_bytes", "Size of the changes that are not yet in Kafka", multiprocess_mode="max"
)
HOOKS = Gauge("streams_hooks", "Hooks that have yet to end", ["kind"], multiprocess_mode="max")
HOOK_AGE = Gauge("streams_hook_age_seconds", "Age of the oldest of those", ["kind"], multiprocess_mode="max")
OUTAGES = Counter("streams_outage_retries", "Attempts that met an outage", ["service"])
REWRITE_LOOPS = Gauge(
    "streams_rewrite_loops", "Entities on which the aspect is being rewritten in a loop", ["aspect"]
)
LOST_RECORDS = Counter("streams_lost_records", "Offsets that Kafka removed unread, or lost", ["topic"])


def exposition() -> bytes:
    """Gives this process's metrics, or the sums of all that share a folder. Dead ones still count."""
    if folder := os.environ.get(SHARED_FOLDER_VARIABLE):
        return generate_latest(MultiProcessCollector(None, folder))  # type: ignore[no-untyped-call]
    return generate_latest()


def count_outcomes(outcomes: Sequence[Any]) -> None:
    for status, count in Tally([outcome.status for outcome in outcomes]).items():
        OUTCOMES.labels(status).inc(count)
    UNRESOLVED.inc(sum(1 for outcome in outcomes if outcome.unresolved))
