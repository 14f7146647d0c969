"""A message that is too large for Kafka goes by reference: the store keeps its value, under its digest."""

from hashlib import sha256
from typing import NamedTuple

import cramjam

from streams.kafka.messages.message import Message
from streams.model.pipeline.fetch import KafkaRecord

# A change names its whole value in this header.
REFERENCE_HEADER = "streams-reference"
# A proposal names it in its payload, with this content type, so that no reader takes it for an aspect.
REFERENCE_TYPE = "application/vnd.streams.reference"


class LargeValue(NamedTuple):
    """A message's whole value, compressed."""

    digest: str
    packed: bytes


def large_value(message: Message) -> LargeValue:
    return LargeValue(sha256(message.value).hexdigest(), bytes(cramjam.lz4.compress_block(message.value)))


def unpack_value(packed: bytes) -> bytes:
    return bytes(cramjam.lz4.decompress_block(packed))


def is_reference(record: KafkaRecord) -> bool:
    """Whether a record of the change log stands for a larger one."""
    return any(name == REFERENCE_HEADER for name, _ in record.headers)
