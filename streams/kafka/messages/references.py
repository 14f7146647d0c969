"""What is too large for Kafka goes by reference: the message has its digest, and the store has its bytes."""

import re
from hashlib import sha256

import cramjam
from msgspec.structs import replace

from streams.errors import Cause, Refusal
from streams.model.pipeline.fetch import KafkaRecord
from streams.model.pipeline.records import Proposal

# On a change: the digest of the message that has both its values.
REFERENCE_HEADER = "streams-reference"
# The content type of a proposal whose payload is the digest of the real one, a space, and that one's type.
REFERENCE_TYPE = "application/vnd.streams.reference"

_DIGEST = re.compile(rb"[0-9a-f]{64}")


def set_aside(value: bytes, large_values: dict[str, bytes]) -> bytes:
    """Adds a value, compressed, to those that are to be stored, and returns its digest."""
    digest = sha256(value).hexdigest()
    large_values[digest] = bytes(cramjam.lz4.compress_block(value))
    return digest.encode()


def unpack_value(packed: bytes) -> bytes:
    return bytes(cramjam.lz4.decompress_block(packed))


def is_reference(record: KafkaRecord) -> bool:
    """Whether a record of the change log stands for a larger one."""
    return any(name == REFERENCE_HEADER for name, _ in record.headers)


def digest_of_change(record: KafkaRecord) -> str:
    return _checked(dict(record.headers).get(REFERENCE_HEADER) or b"")


def referring_proposal(proposal: Proposal, large_values: dict[str, bytes]) -> Proposal:
    digest = set_aside(proposal.payload or b"", large_values)
    return replace(
        proposal, payload=b"%s %s" % (digest, proposal.content_type.encode()), content_type=REFERENCE_TYPE
    )


def referred_payload(proposal: Proposal) -> tuple[str, str]:
    """Gives the digest and the content type of the payload that a proposal refers to."""
    digest, _, content_type = (proposal.payload or b"").partition(b" ")
    return _checked(digest), content_type.decode(errors="replace")


def _checked(digest: bytes) -> str:
    if not _DIGEST.fullmatch(digest):
        raise Refusal(Cause.UNDECODABLE, "its reference is not a SHA-256 digest")
    return digest.decode()
