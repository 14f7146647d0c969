"""Encodes and decodes MetadataChangeLog messages. Their headers let a consumer skip one undecoded."""

from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from streams.errors import Cause, Refusal
from streams.kafka.avro.codec import Codec
from streams.kafka.messages.message import Message
from streams.kafka.messages.proposals import generic_aspect
from streams.kafka.registry.schemas import Schemas
from streams.model.metamodel.schema import Json
from streams.model.pipeline.fetch import KafkaRecord
from streams.model.pipeline.records import Change, ChangeType

REVISION_HEADER = "streams-revision"
ASPECT_HEADER = "streams-aspect"
DELETED_HEADER = "streams-deleted"
PREVIOUS_OMITTED_HEADER = "streams-previous-omitted"

_CHANGE_TYPES = dict(ChangeType.__members__)  # quicker than the enum's own look-up
_NO_PREVIOUS = {"previousAspectValue": None, "previousSystemMetadata": None}
_NOT_OURS = "not a MetadataChangeLog with a revision header"


class ChangeHead(Struct, frozen=True, gc=False):
    revision: int
    aspect: str
    deleted: bool
    previous_omitted: bool


class ChangeWriter:
    """Writes the messages of one change-log topic."""

    def __init__(self, schemas: Schemas, topic: str, max_bytes: int) -> None:
        """Registers the topic's schema, unless that has been done."""
        self._topic, self._frame, self._max_bytes = topic, schemas.frame(topic), max_bytes
        self._encode = Codec(schemas.schema(topic)).encode

    def message(self, change: Change) -> Message:
        """Encodes a change. Where both values would not fit, it leaves out the old one and sets a header."""
        headers = [(REVISION_HEADER, b"%d" % change.revision), (ASPECT_HEADER, change.aspect.encode())]
        if change.json is None:
            headers.append((DELETED_HEADER, b"true"))
        record = _record(change)
        value = self._frame + self._encode(record)
        message = Message(self._topic, change.urn.encode(), value, headers, change.time)
        if change.previous_json is None or message.size() <= self._max_bytes:
            return message
        shortened = self._frame + self._encode(record | _NO_PREVIOUS)
        return replace(message, value=shortened, headers=[*headers, (PREVIOUS_OMITTED_HEADER, b"true")])


change_writer = lru_cache(maxsize=8)(ChangeWriter)


def peek(record: KafkaRecord) -> ChangeHead | None:
    """Reads a change's Kafka headers. Returns None for a record that our relay did not write."""
    headers = dict(record.headers)
    try:
        return ChangeHead(
            int(headers[REVISION_HEADER]),
            headers[ASPECT_HEADER].decode(),
            DELETED_HEADER in headers,
            PREVIOUS_OMITTED_HEADER in headers,
        )
    except (KeyError, ValueError, TypeError, AttributeError):
        return None


def decode_change(schemas: Schemas, record: KafkaRecord, head: ChangeHead | None = None) -> Change:
    """Decodes a change. Raises `Refusal` for a record that our relay did not write."""
    codec = schemas.codec_of(record.topic, record.value)
    if (head := head or peek(record)) is None:
        raise Refusal(Cause.UNDECODABLE, _NOT_OURS)
    it = codec.decode(record.value or b"")
    try:
        return Change(
            it["entityUrn"],
            it["entityType"],
            it["aspectName"],
            _CHANGE_TYPES[it["changeType"]],
            head.revision,
            it["created"]["actor"],
            it["aspect"]["value"] if "aspect" in it else None,
            it.get("systemMetadata"),
            it["previousAspectValue"]["value"] if "previousAspectValue" in it else None,
            it.get("previousSystemMetadata"),
            it.get("headers"),
            previous_omitted=head.previous_omitted,
        )
    except (KeyError, ValueError, TypeError):
        raise Refusal(Cause.UNDECODABLE, _NOT_OURS) from None


def _record(change: Change) -> Json:
    return {
        "auditHeader": change.audit_header,
        "entityType": change.entity_type,
        "entityUrn": change.urn,
        "entityKeyAspect": generic_aspect(change.key_payload),
        "changeType": change.change_type,
        "aspectName": change.aspect,
        "aspect": generic_aspect(change.json),
        "systemMetadata": change.system_metadata,
        "headers": change.headers,
        "previousAspectValue": generic_aspect(change.previous_json),
        "previousSystemMetadata": change.previous_system_metadata,
        "created": {"time": change.revision // 1000, "actor": change.actor},
    }
