"""The neo4j role: mirrors each entity that a change names, as the store has it now."""

from collections.abc import Iterable
from typing import NamedTuple

from streams.kafka.messages.changes import peek
from streams.model.pipeline.fetch import Fetch, KafkaRecord
from streams.projections.graph.edge_owner import tracked_aspects
from streams.service.backend import Backend
from streams.service.indexing.neo4j import fill
from streams.service.indexing.neo4j.mirror import Reading, mirror, mirror_dependents, read_ahead
from streams.service.pipeline.failure_policy import Attempts, Batch


class _Changed(NamedTuple):
    # Each entity whose node or edges may have changed, with a record that says so.
    records: dict[str, KafkaRecord]
    reading: Reading | None


def prepare(backend: Backend) -> None:
    """Stops a worker that lacks the settings or the driver."""
    _ = backend.neo4j


def read(backend: Backend, records: Iterable[KafkaRecord]) -> _Changed:
    """Does for a batch what needs no lock, while Neo4j works on the one before it."""
    changed = _by_entity(backend, records)
    return _Changed(changed, read_ahead(backend, changed))


def handle(backend: Backend, fetch: Fetch, ahead: _Changed | None = None) -> None:
    """Mirrors a fetch's entities and then claims it. A crash repeats that, harmlessly."""
    batch = Batch.of_fetch("neo4j", fetch, None)
    attempts = _attempt(backend, batch, ahead)
    fill.note_mirrored(backend, {it.partition_id: range(it.start, it.end) for it in fetch.spans})
    attempts.commit()


def follow(backend: Backend, batch: Batch) -> None:
    _attempt(backend, batch, None).commit()


def recover(backend: Backend) -> None:
    """Starts a fill, after Kafka lost changes that were unread."""
    fill.start_fill(backend, "Kafka has lost changes")


def _by_entity(backend: Backend, records: Iterable[KafkaRecord]) -> dict[str, KafkaRecord]:
    tracked = tracked_aspects(backend.model)
    return {
        (it.key or b"").decode(errors="replace"): it
        for it in records
        if (head := peek(it)) and head.aspect in tracked
    }


def _attempt(backend: Backend, batch: Batch, ahead: _Changed | None) -> Attempts:
    changed = ahead or _Changed(_by_entity(backend, batch.records), None)
    attempts = Attempts(backend, batch, by_entity=True)
    attempts.tried = len(changed.records)
    for urn, fault in mirror(backend, changed.records, changed.reading).items():
        attempts.note_fault(changed.records[urn], fault)
    mirror_dependents(backend, list(changed.records))
    return attempts
