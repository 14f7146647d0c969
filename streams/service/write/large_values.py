"""Keeps and reads the values of the proposals and changes that go by reference."""

from msgspec.structs import replace

from streams.errors import Cause, Refusal
from streams.kafka.messages import references
from streams.kafka.messages.changes import headers_of_whole
from streams.model.pipeline.fetch import KafkaRecord, KeptRecord
from streams.model.pipeline.journal import Redo
from streams.model.pipeline.records import Proposal
from streams.service.backend import Backend
from streams.service.journal.roll_forward import when_current
from streams.service.write import outbox, outbox_relay
from streams.storage.ports.pipeline import OutboxRow
from streams.storage.ports.unit_of_work import UnitOfWork


def keep(backend: Backend, large_values: dict[str, bytes]) -> None:
    """Stores payloads, and returns once the journal has them too, so that no failover loses one."""

    def store(work: UnitOfWork) -> OutboxRow | None:
        outgoing = outbox.Outgoing(work.journal.current_clock(), redo=Redo(large_values=large_values))
        return outbox.enqueue(work, outgoing)

    if row := when_current(backend, lambda: backend.storage.run(store)):
        backend.storage.run(lambda work: outbox_relay.publish_entries(backend, work, [row]))


def resolved_proposal(backend: Backend, proposal: Proposal) -> Proposal:
    """Gives a proposal the payload that it refers to. Raises `Refusal` if that is gone."""
    digest, content_type = references.referred_payload(proposal)
    payload = when_current(backend, lambda: backend.storage.run(lambda work: _read(work, digest)))
    return replace(proposal, payload=payload, content_type=content_type)


def resolved(work: UnitOfWork, record: KafkaRecord) -> KafkaRecord:
    """Gives the whole record of a change that went by reference. Raises `Refusal` if that is gone."""
    value = _read(work, references.digest_of_change(record))
    return KeptRecord(
        record.topic, record.partition, record.offset, record.key, value, headers_of_whole(record)
    )


def _read(work: UnitOfWork, digest: str) -> bytes:
    if (packed := work.large_values.get(digest)) is None:
        work.journal.current_clock()  # raises while a roll-forward may yet bring the value back
        packed = work.large_values.get(digest)
    if packed is None:
        raise Refusal(
            Cause.UNDECODABLE, f"it went by reference, and the store does not have the value {digest}"
        )
    return references.unpack_value(packed)
