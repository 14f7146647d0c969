"""Makes derived browse paths follow containers, a bounded transaction at a time.

A change that places an entity queues it in its own transaction. A step takes entries and writes paths in
one transaction too, so a crash loses nothing. A path's own change queues nothing, so the work ends.
"""

import logging
import threading
import time
from collections.abc import Sequence
from functools import partial

from streams import metrics
from streams.errors import Unavailable
from streams.rules.derived.browse_paths import (
    MAX_CONTAINERS,
    PLACING_ASPECTS,
    Placing,
    follow_containers,
    placing_of,
)
from streams.rules.entity_state import EntityState
from streams.service.backend import Backend
from streams.service.pipeline import relay
from streams.service.write import batches
from streams.service.write.transaction import edit_in
from streams.storage.postgres.database import Tx
from streams.storage.postgres.entities import browse_paths
from streams.storage.postgres.entities.reads import read_entities

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.3
_MAX_DELAY_SECONDS = 5


def follow_until(backend: Backend, stopping: threading.Event) -> None:
    """Works through the queue until told to stop. Every writer runs this."""
    while not stopping.is_set():
        try:
            is_pending = partial(browse_paths.is_pending, queued=_await_pause(backend, stopping))
            while not stopping.is_set() and backend.db.run(is_pending) and follow_once(backend):
                pass
        except Unavailable as outage:
            log.warning("browse paths are waiting: %s", outage)
            metrics.OUTAGES.labels(outage.service).inc()
            stopping.wait(1)


def follow_once(backend: Backend) -> bool:
    """Takes one step, and returns whether there was one to take."""

    def step(tx: Tx) -> bool:
        if urns := browse_paths.take(tx, batches.BATCH_ENTITIES):
            edit_in(backend, tx, urns, lambda state: derive_paths(tx, state, urns))
        return bool(urns)

    expanded = backend.db.run(browse_paths.expand_containers)
    relay.wait_for_room(backend)
    derived = backend.db.run(step)
    relay.wake()
    return expanded or derived


def derive_paths(tx: Tx, state: EntityState, urns: Sequence[str]) -> None:
    """Derives the paths of locked entities.

    Their containers are read without locks: one that changes meanwhile queues its descendants again.
    """
    placings: dict[str, Placing] = {}
    level = set(urns)
    for _ in range(MAX_CONTAINERS + 1):
        found = {urn: placing_of(it) for urn, it in read_entities(tx, level, PLACING_ASPECTS).items()}
        placings |= found
        level = {it.container for it in found.values() if it.container} - placings.keys()
        if not level:
            break
    for urn in urns:
        follow_containers(state, urn, placings)


def _await_pause(backend: Backend, stopping: threading.Event) -> range:
    """Waits until the queue stops growing, and returns its causes.

    A load brings containers in any order, and would otherwise have each path written again for each of them.
    """
    deadline, queued = time.monotonic() + _MAX_DELAY_SECONDS, backend.db.run(browse_paths.causes)
    while not stopping.wait(_PAUSE_SECONDS) and time.monotonic() < deadline:
        earlier, queued = queued, backend.db.run(browse_paths.causes)
        if queued and queued.stop <= earlier.stop:
            break
    return queued
