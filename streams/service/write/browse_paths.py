"""Makes derived browse paths follow containers, a bounded transaction at a time.

A change that places an entity queues it in its own transaction. A step takes entries and writes paths in
one transaction too, so a crash loses nothing. A path's own change queues nothing, so the work ends.
"""

import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from streams.errors import Unavailable
from streams.model.pipeline.fetch import PartitionId
from streams.retry import until_available
from streams.rules.derived.browse_paths import MAX_CONTAINERS, PathNode, follow_containers, path_node_of
from streams.rules.entity_state import EntityState
from streams.service.backend import Backend
from streams.service.write import outbox
from streams.service.write.bulk_edits import NextBatch
from streams.service.write.transaction import commit
from streams.storage.ports.unit_of_work import UnitOfWork

_BATCH_PATHS = 1000  # more than other edits take, because each batch reads the containers above it again
_PAUSE_SECONDS = 0.3
_MAX_DELAY_SECONDS = 5
_MAX_BACKLOG_SECONDS = 25


def follow_until(backend: Backend, stopping: threading.Event) -> None:
    """Works through the queue until told to stop. Every writer runs this."""
    while not stopping.is_set():
        until_available(partial(_follow_queued, backend, stopping), "browse paths are waiting", stopping)


def follow_once(backend: Backend) -> bool:
    """Takes one step, and returns whether there was one to take."""
    expanded = backend.storage.run(lambda work: work.browse_paths.expand_containers())
    outbox.wait_for_room(backend)
    derived = commit(backend, NextBatch(lambda work: work.browse_paths.take(_BATCH_PATHS), derive_paths))
    return expanded or derived


def derive_paths(work: UnitOfWork, state: EntityState, urns: Sequence[str]) -> None:
    """Derives the paths of locked entities.

    Their containers are read without locks: one that changes meanwhile queues its descendants again.
    """
    nodes: dict[str, PathNode] = {}
    level = set(urns)
    for _ in range(MAX_CONTAINERS + 1):
        found = {it[0]: path_node_of(*it[1:]) for it in work.browse_paths.placements(level)}
        nodes |= found
        level = {it.container for it in found.values() if it.container} - nodes.keys()
        if not level:
            break
    for urn in urns:
        follow_containers(state, urn, nodes)


def _follow_queued(backend: Backend, stopping: threading.Event) -> None:
    """Takes the steps for what is queued, once the writing has paused.

    A load brings containers in any order, and would otherwise have each path written again for each of them.
    """
    if not _await_pause(backend, stopping):
        return
    with suppress(Unavailable):  # paths need no Kafka
        _await_writers(backend, stopping)
    queued = backend.storage.read(lambda work: work.browse_paths.causes())
    while not stopping.is_set() and backend.storage.read(lambda work: work.browse_paths.is_pending(queued)):
        if not follow_once(backend):
            break


def _await_pause(backend: Backend, stopping: threading.Event) -> range:
    """Waits until the queue stops growing, and returns its causes."""
    deadline, queued = (
        time.monotonic() + _MAX_DELAY_SECONDS,
        backend.storage.read(lambda work: work.browse_paths.causes()),
    )
    while not stopping.wait(_PAUSE_SECONDS) and time.monotonic() < deadline:
        earlier, queued = queued, backend.storage.read(lambda work: work.browse_paths.causes())
        if queued and queued.stop <= earlier.stop:
            break
    return queued


def _await_writers(backend: Backend, stopping: threading.Event) -> None:
    """Waits until the writers have less than a batch to read. A long batch looks like a pause."""
    deadline = time.monotonic() + _MAX_BACKLOG_SECONDS
    topics = backend.admin.find([backend.topics.proposals, backend.topics.snapshots]).values()
    while _is_behind(backend, ends := backend.admin.ends_by_id(topics)):
        while _is_behind(backend, ends):
            if stopping.wait(_PAUSE_SECONDS) or time.monotonic() > deadline:
                return


def _is_behind(backend: Backend, ends: Mapping[PartitionId, int]) -> bool:
    stored = backend.storage.read(lambda work: work.offsets.read(backend.group("writer")))
    return sum(end - stored.get(each, end) for each, end in ends.items()) >= backend.settings.batch_records
