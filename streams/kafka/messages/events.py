"""Encodes PlatformEvent messages. A bulk load gives several a proposal, so the Avro is written by hand."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from msgspec.structs import replace

from streams.kafka.avro.primitives import encode_long, encode_string
from streams.kafka.messages.changes import REVISION_HEADER
from streams.kafka.messages.message import Message
from streams.model.pipeline.records import JSON_TYPE

CLIPPED_HEADER = "streams-clipped"

# An event's name, the URN in its key, and its JSON.
EncodedEvent: TypeAlias = tuple[str, str, bytes]

_CONTENT_TYPE = encode_string(JSON_TYPE)


def write_events(topic: str, frame: bytes, revision: int, events: Iterable[EncodedEvent]) -> list[Message]:
    """Encodes the events of one change, which share its time and revision."""
    time, headers, messages = revision // 1000, [(REVISION_HEADER, b"%d" % revision)], []
    for name, urn, payload in events:
        value = b"".join((_start(frame, time, name), encode_long(len(payload)), payload, _CONTENT_TYPE))
        messages.append(Message(topic, f"{name}-{urn}".encode(), value, headers, time))
    return messages


def marked_as_clipped(message: Message) -> Message:
    return replace(message, headers=[*(message.headers or ()), (CLIPPED_HEADER, b"true")])


@lru_cache(maxsize=64)  # the changes of one batch share their time
def _start(frame: bytes, time: int, name: str) -> bytes:
    return frame + encode_long(time) + encode_string(name)
