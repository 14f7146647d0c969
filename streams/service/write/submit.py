"""Submissions: their ids, the messages of their proposals, and their receipts."""

import secrets
import time

from streams.errors import Cause, Refusal
from streams.kafka.messages.failures import UNENCODABLE
from streams.kafka.messages.message import Message
from streams.kafka.messages.proposals import proposal_record
from streams.model.pipeline.failure import POSITION_HEADER
from streams.model.pipeline.receipt import Receipt
from streams.model.pipeline.records import Proposal
from streams.model.text import printable
from streams.service.backend import Backend

# `Message.size` leaves room for this.
_POSITION_BYTES = 256


def new_submission_id() -> str:
    """Makes 32 hex digits that begin with the time in µs, which is the form of DataHub's trace ids."""
    return f"{time.time_ns() // 1000:016x}{secrets.token_hex(8)}"


def proposal_message(backend: Backend, proposal: Proposal, headers: list[tuple[str, bytes]]) -> Message:
    """Encodes a proposal as a message. Raises `Refusal` if it cannot be encoded, or is too large."""
    topic, limit = backend.topics.proposals, backend.settings.max_message_bytes
    encode = backend.schemas.encoder(topic)
    try:
        message = Message(
            topic, proposal.urn.encode() if proposal.urn else None, encode(proposal_record(proposal)), headers
        )
    except UNENCODABLE as error:
        reason = f"the URN, systemMetadata or headers cannot be written as Avro: {printable(str(error))}"
        raise Refusal(Cause.INVALID_PROPOSAL, reason) from None
    if message.size() > limit:
        raise Refusal(Cause.OVER_LIMIT, f"the message has {message.size()} bytes; the limit is {limit}")
    return message


def receipt_of(backend: Backend, submission: str) -> Receipt:
    return backend.storage.run(lambda work: work.receipts.read(submission))


def position_header(position: str) -> tuple[str, bytes]:
    return POSITION_HEADER, position.encode()[-_POSITION_BYTES:]
