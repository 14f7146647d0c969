"""Makes derived browse paths follow containers, a bounded transaction at a time.

A change that places an entity queues it in its own transaction. A step takes entries and writes paths in
one transaction too, so a crash loses nothing. A path's own change queues nothing, so the work ends.
"""

import logging
import threading
from collections.abc import Sequence

from streams import metrics
from streams.db.database import Tx
from streams.errors import Unavailable
from streams.model.records import Entity
from streams.rules.browse_paths import MAX_CONTAINERS, PLACING_ASPECTS, container_of, follow_containers
from streams.rules.catalogue import Catalogue
from streams.service import batches, relay
from streams.service.backend import Backend
from streams.service.write import edit_in
from streams.store import browse_paths
from streams.store.reads import read_entities

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2


def follow_until(backend: Backend, stopping: threading.Event) -> None:
    """Works through the queue until told to stop. Every writer runs this."""
    while not stopping.is_set():
        try:
            if not (backend.db.run(browse_paths.causes) and follow_once(backend)):
                stopping.wait(_POLL_SECONDS)
        except Unavailable as outage:
            log.warning("browse paths are waiting: %s", outage)
            metrics.OUTAGES.labels(outage.service).inc()
            stopping.wait(1)


def follow_once(backend: Backend) -> bool:
    """Takes one step, and returns whether there was one to take."""

    def step(tx: Tx) -> bool:
        if urns := (taken := browse_paths.take(tx, batches.BATCH_ENTITIES, MAX_CONTAINERS)):
            edit_in(backend, tx, urns, lambda catalogue: derive_paths(tx, catalogue, urns))
        return taken is not None

    relay.wait_for_room(backend)
    worked = backend.db.run(step)
    relay.wake()
    return worked


def derive_paths(tx: Tx, catalogue: Catalogue, urns: Sequence[str]) -> None:
    """Derives the paths of locked entities.

    Their containers are read without locks: one that changes meanwhile queues its descendants again.
    """
    placings: dict[str, Entity] = {}
    level = set(urns)
    for _ in range(MAX_CONTAINERS + 1):
        placings |= (found := read_entities(tx, level, PLACING_ASPECTS))
        level = set(filter(None, map(container_of, found.values()))) - placings.keys()
        if not level:
            break
    for urn in urns:
        follow_containers(catalogue, urn, placings)
