"""Encodes PlatformEvent messages. A bulk load gives several a proposal, so the Avro is written by hand."""

from functools import lru_cache

from msgspec.structs import replace

from streams.kafka.avro.primitives import encode_long, encode_string
from streams.kafka.messages.changes import REVISION_HEADER
from streams.kafka.messages.message import Message
from streams.model.pipeline.records import JSON_TYPE

CLIPPED_HEADER = "streams-clipped"

_CONTENT_TYPE = encode_string(JSON_TYPE)


def event_message(topic: str, frame: bytes, revision: int, name: str, urn: str, payload: bytes) -> Message:
    """Encodes one event of the change with this revision. `urn` goes into its key, and `payload` is JSON."""
    time = revision // 1000
    value = b"".join((_start(frame, time, name), encode_long(len(payload)), payload, _CONTENT_TYPE))
    return Message(topic, f"{name}-{urn}".encode(), value, [(REVISION_HEADER, b"%d" % revision)], time)


def marked_as_clipped(message: Message) -> Message:
    return replace(message, headers=[*(message.headers or ()), (CLIPPED_HEADER, b"true")])


@lru_cache(maxsize=64)  # the changes of one batch share their time
def _start(frame: bytes, time: int, name: str) -> bytes:
    return frame + encode_long(time) + encode_string(name)
