"""A writer's relay, which stands by while a relay worker is running and well."""

import logging
import threading
import time

from streams.retry import until_available
from streams.service.backend import Backend
from streams.service.pipeline.heartbeat import INTERVAL_SECONDS, SILENT_SECONDS
from streams.service.pipeline.roles import RELAY
from streams.service.write import outbox_relay

log = logging.getLogger(__name__)


def relay_until(backend: Backend, stopping: threading.Event) -> None:
    """Relays whenever no relay worker does, until told to stop. The outbox's lock makes an overlap safe."""
    look_at, is_replaced = 0.0, False

    def stands_by() -> bool:
        nonlocal look_at, is_replaced
        if time.monotonic() > look_at:
            is_replaced = until_available(
                lambda: _has_relay_worker(backend), "the outbox is waiting", stopping
            )
            look_at = time.monotonic() + INTERVAL_SECONDS
        return is_replaced

    while not stopping.is_set():
        outbox_relay.relay_until(backend, stopping, stands_by)
        if is_replaced:
            log.info("leaving the outbox to a relay worker")
        while not stopping.is_set() and stands_by():
            stopping.wait(INTERVAL_SECONDS)


def _has_relay_worker(backend: Backend) -> bool:
    workers = backend.storage.run(lambda work: work.workers.live(SILENT_SECONDS))
    return any(it.role == RELAY and it.problem is None for it in workers)
