"""Compares the whole mirror with the store and mends it, whenever the change log may not be enough.

A fill goes a page at a time beside the role's other work. Its position is in Neo4j, so any worker can go on.
"""

import logging
import secrets
import threading
from collections.abc import Mapping
from functools import partial

from streams.model.pipeline.fetch import PartitionId
from streams.neo4j import progress, reads
from streams.neo4j.cypher import Run
from streams.neo4j.progress import Fill, Progress
from streams.projections.neo4j.layout import format_of
from streams.retry import until_available
from streams.service.backend import Backend
from streams.service.indexing.neo4j.lock import claim, prepare, refuse_another_catalogue, under_lock
from streams.service.indexing.neo4j.marker import is_held, new_marker
from streams.service.indexing.neo4j.mirror import mirror
from streams.service.journal.roll_forward import ensure_current
from streams.storage.ports.unit_of_work import UnitOfWork

log = logging.getLogger(__name__)

PAGE = 500
_POLL_SECONDS = 1


def fill_until(backend: Backend, stopping: threading.Event) -> None:
    """Fills the mirror whenever that is due, until told to stop."""
    until_available(partial(prepare, backend), "waiting", stopping)
    step = partial(fill_once, backend)
    while not stopping.is_set():
        if not until_available(step, "waiting", stopping):
            stopping.wait(_POLL_SECONDS)


def fill_once(backend: Backend) -> bool:
    """Takes a step if one is due, and says whether to take another. A worker that is behind gives way."""
    ensure_current(backend)
    found, reason = _look(backend)
    if found is None or reason:
        start_fill(backend, reason)
        return True
    if (fill := found.fill) is None:
        return False
    urns, following = next_page(backend, fill, found.labels)
    for urn, fault in mirror(backend, urns).items():
        log.warning("some edges are not mirrored: %s", fault.reason, extra={"urn": urn})

    def advance(run: Run, now: Progress) -> bool:
        if is_ours := now.fill == fill:
            now.fill = following
            progress.save(run, now)
        return is_ours

    is_ours = under_lock(backend, advance)
    if is_ours and following is None:
        log.info("Neo4j has been filled from the store")
    return is_ours


def why_unfilled(backend: Backend) -> str | None:
    """Says why the mirror may lack what the role has read, or gives None if it does not."""
    found, reason = _look(backend)
    return reason or ("its fill from the store is not finished" if found and found.fill else None)


def start_fill(backend: Backend, reason: str | None) -> None:
    """Starts a fill from the beginning. It will bring all that the role has read so far."""
    log.warning("filling Neo4j from the store: %s", reason)
    offsets = _stored_offsets(backend)

    def start(run: Run, now: Progress) -> None:
        claim(backend, now)
        now.marker = backend.storage.run(new_marker)
        now.format, now.fill = format_of(backend.model), Fill(secrets.token_hex(8))
        _raise_offsets(now, offsets)
        progress.save(run, now)

    under_lock(backend, start)


def note_mirrored(backend: Backend, spans: Mapping[PartitionId, range]) -> None:
    """Notes in Neo4j that it has these changes, unless it has lost some that came before them."""

    def note(run: Run, now: Progress) -> None:
        ends = {each: it.stop for each, it in spans.items() if it.start <= now.offsets.get(_name(each), 0)}
        _raise_offsets(now, ends)
        progress.save(run, now)

    under_lock(backend, note)


def next_page(
    backend: Backend, fill: Fill, labels: list[str], like: str | None = None
) -> tuple[list[str], Fill | None]:
    """Gives the next of the store's entities, or of those that only the mirror has, and the position then."""
    if fill.label is None:
        urns = scanned = backend.storage.read(lambda work: work.entities.scan(fill.after, PAGE, like))
    else:
        with backend.neo4j.transaction() as run:
            scanned = reads.entities_after(run, fill.label, fill.after, PAGE)
        written = backend.storage.read(lambda work: work.entities.presence(scanned))
        urns = [it for it in scanned if it not in written]
    if len(scanned) == PAGE:
        return urns, Fill(fill.id, fill.label, scanned[-1])
    label = min((it for it in labels if it > (fill.label or "")), default=None)
    return urns, Fill(fill.id, label) if label else None


def _look(backend: Backend) -> tuple[Progress | None, str | None]:
    """Reads the mirror's progress, and says why a fill must start, if one must."""
    offsets = _stored_offsets(backend)  # first, since the role notes them in Neo4j before it stores them
    with backend.neo4j.transaction() as run:
        found = progress.read(run)
    if found is None or not found.format:
        return found, "it is new, or has been emptied"
    refuse_another_catalogue(backend, found)
    reasons = {
        "the store may have lost commits": not backend.storage.read(partial(_has_commits, found)),
        "the schemas or the layout have changed": _is_format_due(backend, found),
        "it has lost changes": any(it > found.offsets.get(_name(each), 0) for each, it in offsets.items()),
    }
    return found, next((reason for reason, holds in reasons.items() if holds), None)


def _has_commits(found: Progress, work: UnitOfWork) -> bool:
    return found.store_id == work.journal.state().store_id and is_held(work, found.marker)


def _is_format_due(backend: Backend, found: Progress) -> bool:
    """A worker of another format would undo the fill, so that waits until the last has gone."""
    if found.format == (ours := format_of(backend.model)):
        return False
    running = backend.storage.read(lambda work: work.processes.live())
    return all(ours in it.upgrades for it in running if it.kind == "neo4j")


def _stored_offsets(backend: Backend) -> dict[PartitionId, int]:
    return backend.storage.read(lambda work: work.offsets.read(backend.group("neo4j")))


def _raise_offsets(now: Progress, offsets: Mapping[PartitionId, int]) -> None:
    for partition, offset in offsets.items():
        now.offsets[_name(partition)] = max(offset, now.offsets.get(_name(partition), 0))


def _name(partition: PartitionId) -> str:
    return f"{partition.topic_id}:{partition.partition}"
