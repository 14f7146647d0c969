"""The graph role: turns the change log into edges.

A fetch's edges, revisions and offsets commit together, so a change takes effect once.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter

from msgspec import Struct

from streams.errors import Fatal, Refusal, Unavailable
from streams.kafka.avro.primitives import FRAME_BYTES
from streams.kafka.messages.changes import ChangeHead, decode_change, peek
from streams.model.limits import MAX_COLUMN_URN_BYTES
from streams.model.metamodel.registry import Model
from streams.model.pipeline.fetch import Fetch, KafkaRecord
from streams.model.pipeline.records import is_removed
from streams.model.text import printable
from streams.projections.graph.aspect_edges import AspectEdges
from streams.projections.graph.edge_owner import ERASED, STATUS, EdgeOwner, Stamp, stamp_of, tracked_aspects
from streams.projections.graph.edges import edges_of, might_hold_edges
from streams.service.backend import Backend
from streams.service.indexing import edge_pages
from streams.service.indexing.verify_edges import rebuild_edges
from streams.storage.ports.unit_of_work import UnitOfWork

log = logging.getLogger(__name__)

_by_revision = attrgetter("revision")


class _Entry(Struct, frozen=True, gc=False):
    """A change, known so far by its headers alone."""

    revision: int
    # The aspect's name, or `ERASED` for a hard delete.
    slot: str
    head: ChangeHead
    record: KafkaRecord


def handle(backend: Backend, fetch: Fetch) -> None:
    _load_codecs(backend, fetch.records())
    backend.storage.run(lambda work: _index(backend, work, work.offsets.claim(fetch)))


def recover(backend: Backend) -> None:
    """Rebuilds the edges from the store, after Kafka lost changes that were unread."""
    log.warning("rebuilt the edges of %d entities from the store", rebuild_edges(backend))


def _load_codecs(backend: Backend, records: Iterable[KafkaRecord]) -> None:
    """Loads the writers' schemas before the transaction, since that takes a connection of its own."""
    for record in {(record.value or b"")[:FRAME_BYTES]: record for record in records}.values():
        with suppress(Refusal):
            backend.schemas.codec_of(record.topic, record.value)


def _index(backend: Backend, work: UnitOfWork, records: Sequence[KafkaRecord]) -> None:
    entries = _by_entity(backend.model, records)
    if not entries:
        return
    last_revisions = {urn: {entry.slot: entry.revision for entry in each} for urn, each in entries.items()}
    new, known = work.edges.lock(last_revisions)
    _update(backend, work, new, entries)
    for group in edge_pages.loaded_groups(work, [(owner, _touched(entries[owner.urn])) for owner in known]):
        _update(backend, work, group, entries)
    work.edges.save_revisions(known)


def _update(
    backend: Backend, work: UnitOfWork, owners: Sequence[EdgeOwner], entries: Mapping[str, Sequence[_Entry]]
) -> None:
    saver = edge_pages.Saver(work)
    for owner in owners:
        for entry in entries[owner.urn]:
            _apply(backend, owner, entry)
            saver.note_change(owner)
    saver.flush()


def _by_entity(model: Model, records: Iterable[KafkaRecord]) -> dict[str, list[_Entry]]:
    """Groups the changes that can alter the graph by entity, in the order of their revisions."""
    tracked = tracked_aspects(model)
    entries = defaultdict(list)
    for record in records:
        head = peek(record)
        if (
            head is not None
            and head.aspect in tracked
            and record.key
            and len(record.key) <= MAX_COLUMN_URN_BYTES
        ):
            erases = head.deleted and model.aspects[head.aspect].is_key
            entries[record.key].append(_Entry(head.revision, ERASED if erases else head.aspect, head, record))
    return {
        printable(key.decode(errors="replace")): sorted(each, key=_by_revision)
        for key, each in entries.items()
    }


def _touched(entries: Sequence[_Entry]) -> set[str] | None:
    slots = {entry.slot for entry in entries}
    return None if ERASED in slots else slots


def _apply(backend: Backend, owner: EdgeOwner, entry: _Entry) -> None:
    if owner.has_applied(entry.slot, entry.revision):
        return
    if entry.slot == ERASED:
        owner.erase(entry.head.aspect, entry.revision)
    else:
        try:
            _set_aspect(backend, owner, entry)
        except (Unavailable, Fatal):
            raise
        except Exception:
            record = entry.record
            source = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
            log.exception(
                "skipped a change to %s; `streams verify --repair` mends it", owner.urn, extra=source
            )
    owner.mark_applied(entry.slot, entry.revision)


def _set_aspect(backend: Backend, owner: EdgeOwner, entry: _Entry) -> None:
    model, aspect, revision = backend.model, entry.slot, entry.revision
    # The aspect's JSON lies in the message as it is, so most statuses and schemas need no decoding.
    message = entry.record.value or b""
    if model.aspects[aspect].is_key:
        owner.set_deleted(False, revision, hard=True)
    elif aspect == STATUS:
        removed = b"true" in message and is_removed(
            decode_change(backend.schemas, entry.record, entry.head).json
        )
        owner.set_deleted(removed, revision, hard=False)
    if might_hold_edges(model, aspect, message):
        change = decode_change(backend.schemas, entry.record, entry.head)
        edges = edges_of(model, owner.urn, aspect, change.json)
        owner.update(aspect, edges, stamp_of(revision, change.actor, change.system_metadata))
    elif aspect in owner.open_edges or aspect in owner.unloaded:
        owner.update(aspect, AspectEdges(), Stamp(revision))
