"""Submissions: their ids, the messages of their proposals, and their receipts."""

import secrets
import time

from streams.errors import Cause, Refusal
from streams.kafka.messages.failures import UNENCODABLE
from streams.kafka.messages.message import Message
from streams.kafka.messages.proposals import proposal_record
from streams.kafka.messages.references import referring_proposal
from streams.model.pipeline.failure import POSITION_HEADER
from streams.model.pipeline.receipt import Receipt
from streams.model.pipeline.records import Proposal
from streams.model.text import printable
from streams.rules.proposals.system_metadata import check_aspect_size
from streams.service.backend import Backend
from streams.service.write import large_values

# `Message.size` leaves room for this.
_POSITION_BYTES = 256


def new_submission_id() -> str:
    """Makes 32 hex digits that begin with the time in µs, which is the form of DataHub's trace ids."""
    return f"{time.time_ns() // 1000:016x}{secrets.token_hex(8)}"


def proposal_message(backend: Backend, proposal: Proposal, headers: list[tuple[str, bytes]]) -> Message:
    """Encodes a proposal as a message. A payload that does not fit is stored, and goes by reference.

    Raises `Refusal` if the proposal cannot be encoded, or is too large even so.
    """
    limit = backend.settings.max_message_bytes
    check_aspect_size(len(proposal.payload or b""), backend.settings)
    if (message := _encoded(backend, proposal, headers)).size() <= limit:
        return message
    payloads: dict[str, bytes] = {}
    message = _encoded(backend, referring_proposal(proposal, payloads), headers)
    if message.size() > limit:
        reason = f"without its aspect, the message has {message.size()} bytes; the limit is {limit}"
        raise Refusal(Cause.OVER_LIMIT, reason)
    large_values.keep(backend, payloads)
    return message


def receipt_of(backend: Backend, submission: str) -> Receipt:
    return backend.storage.run(lambda work: work.receipts.read(submission))


def position_header(position: str) -> tuple[str, bytes]:
    return POSITION_HEADER, position.encode()[-_POSITION_BYTES:]


def _encoded(backend: Backend, proposal: Proposal, headers: list[tuple[str, bytes]]) -> Message:
    topic = backend.topics.proposals
    encode = backend.schemas.encoder(topic)
    try:
        key = proposal.urn.encode() if proposal.urn else None
        return Message(topic, key, encode(proposal_record(proposal)), headers)
    except UNENCODABLE as error:
        reason = f"the URN, systemMetadata or headers cannot be written as Avro: {printable(str(error))}"
        raise Refusal(Cause.INVALID_PROPOSAL, reason) from None
