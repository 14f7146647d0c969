"""Keeps a write's failures: in the table, on the failure topics and in the journal."""

import logging
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from streams.kafka.messages.failures import failure_message
from streams.model.pipeline.failure import Failure, cut_to_size, failure_of
from streams.model.pipeline.fetch import KeptRecord
from streams.model.pipeline.write_set import RefusedSideEffect
from streams.service.backend import Backend
from streams.service.write.outbox import Outgoing
from streams.storage.ports.unit_of_work import UnitOfWork

log = logging.getLogger(__name__)


def keep_failures(
    backend: Backend, work: UnitOfWork, failures: Sequence[tuple[Failure, int]], outgoing: Outgoing
) -> None:
    """Stores each failure with its entity's revision, and adds it to `outgoing`."""
    kept = cut_to_size((it for it, _ in failures), backend.settings.max_record_bytes)
    failures = [
        (replace(it, role="openlineage") if it.topic == backend.topics.openlineage else it, revision)
        for it, (_, revision) in zip(kept, failures, strict=True)
    ]
    limit = backend.settings.max_message_bytes
    for failure_id, (failure, revision) in zip(work.failures.add(failures), failures, strict=True):
        outgoing.redo.failures.append((failure_id, failure, revision))
        outgoing.messages.append(failure_message(backend.schemas, failure_id, failure, limit))
        source = {"topic": failure.topic, "partition": failure.partition, "offset": failure.offset}
        log.warning("refused a record: %s", failure.reason, extra={**source, "urn": failure.urn})


def keep_side_effects(
    backend: Backend, work: UnitOfWork, refused: Iterable[RefusedSideEffect], outgoing: Outgoing
) -> None:
    """Keeps refused side effects as failures of proposals that were never in Kafka."""
    record = KeptRecord(backend.topics.proposals)
    failures = [(failure_of(record, it.proposal, it.origin, it.refusal), it.revision) for it in refused]
    keep_failures(backend, work, failures, outgoing)
