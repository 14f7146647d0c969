"""PlatformEvent on the wire. A bulk load gives several for each proposal, so its Avro is written by hand."""

from functools import cache, lru_cache

from streams.model.records import JSON_TYPE, Change
from streams.wire.avro import encode_long, encode_string
from streams.wire.changes import REVISION_HEADER
from streams.wire.messages import Message

CLIPPED_HEADER = "streams-clipped"

_CONTENT_TYPE = encode_string(JSON_TYPE)
_encoded_name = cache(encode_string)
_encoded_time = lru_cache(maxsize=64)(encode_long)  # the changes of one batch share it


class EventWriter:
    """Writes the events of one change, which share its time and revision."""

    __slots__ = ("_headers", "_start", "_topic")

    def __init__(self, topic: str, frame: bytes, change: Change) -> None:
        self._topic = topic
        self._start = frame + _encoded_time(change.time)
        self._headers = [(REVISION_HEADER, b"%d" % change.revision)]

    def message(self, name: str, urn: str, payload: bytes, clipped: bool = False) -> Message:
        value = b"".join(
            (self._start, _encoded_name(name), encode_long(len(payload)), payload, _CONTENT_TYPE)
        )
        headers = [*self._headers, (CLIPPED_HEADER, b"true")] if clipped else self._headers
        return Message(self._topic, f"{name}-{urn}".encode(), value, headers)
