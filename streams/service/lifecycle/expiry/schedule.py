"""Runs each job of expiry once an hour, in one worker, a short transaction at a time."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

from streams.errors import StreamsError
from streams.retry import Stopping, until_available
from streams.service.backend import Backend
from streams.service.journal.position import expire_entry_ids
from streams.service.lifecycle.expiry.aged_rows import expire_aged_rows
from streams.service.lifecycle.expiry.large_values import expire_large_values
from streams.service.lifecycle.expiry.runs import compact_runs
from streams.service.lifecycle.expiry.tombstones import expire_tombstones
from streams.service.lifecycle.expiry.users_data import (
    expire_past_edges,
    expire_points,
    expire_process_instances,
)

log = logging.getLogger(__name__)

# A job yields after each transaction, with the number of rows that it removed. It may stop anywhere.
Job: TypeAlias = Callable[[Backend], Iterator[int]]

# By the role whose workers run them.
JOBS: dict[str, list[Job]] = {
    "writer": [
        expire_entry_ids,
        expire_aged_rows,
        expire_large_values,
        compact_runs,
        expire_points,
        expire_past_edges,
        expire_process_instances,
    ],
    "search": [expire_tombstones],
}

_INTERVAL_SECONDS = 3600
_POLL_SECONDS = 60


def expire_until(backend: Backend, role: str, stopping: threading.Event) -> None:
    """Runs the role's jobs whenever they are due, until told to stop."""
    while not stopping.is_set():
        for job in JOBS[role]:
            try:
                if until_available(partial(_take_turn, backend, job), None, stopping):
                    _run(backend, job, stopping)
            except Stopping:
                return
            except Exception as error:  # rows that stay another hour are no reason to stop the role's work
                log.warning(
                    "%s ended early: %s", job.__name__, error, exc_info=not isinstance(error, StreamsError)
                )
        stopping.wait(_POLL_SECONDS)


def _take_turn(backend: Backend, job: Job) -> bool:
    return backend.storage.run(lambda work: work.expiry.take_turn(job.__name__, _INTERVAL_SECONDS))


def _run(backend: Backend, job: Job, stopping: threading.Event) -> None:
    total, started = 0, time.monotonic()
    for removed in job(backend):
        total += removed
        # Resting as long as the step took leaves the database to the writers half of the time.
        if stopping.wait(time.monotonic() - started):
            break
        started = time.monotonic()
    if total:
        log.info("%s removed %d rows", job.__name__, total)
