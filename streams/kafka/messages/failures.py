"""Encodes the failure topics' messages. Each names its source offset and its row in the failure table."""

from collections.abc import Callable
from contextlib import suppress

import orjson

from streams.errors import Refusal
from streams.kafka.messages.message import Message
from streams.kafka.messages.proposals import proposal_record
from streams.kafka.registry.schemas import Schemas
from streams.model.pipeline.failure import Failure
from streams.model.pipeline.records import ChangeType, Proposal

ID_HEADER = "streams-failure-id"
SOURCE_HEADER = "streams-source"
BY_REFERENCE_HEADER = "streams-by-reference"
BYTES_TYPE = "application/octet-stream"

# What an encoder raises on a record whose fields are of the wrong types.
UNENCODABLE = (TypeError, ValueError, KeyError, AttributeError)

_MAX_KEY_BYTES = 4096


def failure_message(schemas: Schemas, failure_id: int, failure: Failure, max_bytes: int) -> Message:
    """Encodes a failure in the fullest form that fits: as decoded, else as bytes, else as a reference."""
    source = f"{failure.topic}:{failure.partition}:{failure.offset}"
    headers = [(ID_HEADER, b"%d" % failure_id), (SOURCE_HEADER, source.encode())]
    as_bytes = Proposal("", failure.urn, ChangeType.UPSERT, failure.aspect, failure.value, BYTES_TYPE)
    forms: list[Callable[[], Message | None]] = [
        lambda: _failed_snapshot(schemas, failure, headers),
        lambda: _failed_proposal(schemas, failure, failure.proposal, headers) if failure.proposal else None,
        lambda: _failed_proposal(schemas, failure, as_bytes, headers) if not failure.is_cut else None,
    ]
    for form in forms:
        with suppress(Refusal, *UNENCODABLE):
            if (message := form()) and message.size() <= max_bytes:
                return message
    reference = Proposal("", failure.urn, ChangeType.UPSERT, failure.aspect, None)
    return _failed_proposal(schemas, failure, reference, [*headers, (BY_REFERENCE_HEADER, b"true")])


def _failed_snapshot(schemas: Schemas, failure: Failure, headers: list[tuple[str, bytes]]) -> Message | None:
    if failure.topic != schemas.topics.snapshots or failure.proposal is None or failure.is_cut:
        return None
    event = schemas.codec_of(failure.topic, failure.value).decode_with_names(failure.value or b"")
    topic = schemas.topics.failed_snapshots
    value = schemas.encoder(topic)(
        {"metadataChangeEvent": event, "error": f"{failure.aspect}: {failure.reason}"}
    )
    return Message(topic, _key(failure), value, headers)


def _failed_proposal(
    schemas: Schemas, failure: Failure, proposal: Proposal, headers: list[tuple[str, bytes]]
) -> Message:
    error = orjson.dumps([{"message": failure.reason, "exceptionClass": failure.cause, "stackTrace": []}])
    topic = schemas.topics.failed_proposals
    value = schemas.encoder(topic)(
        {"metadataChangeProposal": proposal_record(proposal), "error": error.decode()}
    )
    return Message(topic, _key(failure), value, headers)


def _key(failure: Failure) -> bytes | None:
    return failure.urn.encode()[:_MAX_KEY_BYTES] if failure.urn else None
