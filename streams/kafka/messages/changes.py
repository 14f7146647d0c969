"""Encodes and decodes MetadataChangeLog messages. Their headers let a consumer skip one undecoded."""

from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from streams.errors import Cause, Refusal
from streams.kafka.avro.codec import Codec
from streams.kafka.messages.message import Message
from streams.kafka.messages.proposals import generic_aspect
from streams.kafka.messages.references import REFERENCE_HEADER, set_aside
from streams.kafka.registry.schemas import Schemas
from streams.model.metamodel.schema import Json
from streams.model.pipeline.fetch import KafkaRecord
from streams.model.pipeline.records import Change, ChangeType

REVISION_HEADER = "streams-revision"
ASPECT_HEADER = "streams-aspect"
DELETED_HEADER = "streams-deleted"
PREVIOUS_OMITTED_HEADER = "streams-previous-omitted"
VALUE_OMITTED_HEADER = "streams-value-omitted"

_CHANGE_TYPES = dict(ChangeType.__members__)  # quicker than the enum's own look-up
_NO_PREVIOUS = {"previousAspectValue": None, "previousSystemMetadata": None}
_OF_A_REFERENCE = (REFERENCE_HEADER, PREVIOUS_OMITTED_HEADER, VALUE_OMITTED_HEADER)
_NOT_OURS = "not a MetadataChangeLog with a revision header"


class ChangeHead(Struct, frozen=True, gc=False):
    revision: int
    aspect: str
    deleted: bool
    previous_omitted: bool
    value_omitted: bool


class ChangeWriter:
    """Writes the messages of one change-log topic."""

    def __init__(self, schemas: Schemas, topic: str, max_bytes: int) -> None:
        """Registers the topic's schema, unless that has been done."""
        self._topic, self._frame, self._max_bytes = topic, schemas.frame(topic), max_bytes
        self._encode = Codec(schemas.schema(topic)).encode

    def message(self, change: Change, large_values: dict[str, bytes]) -> Message:
        """Encodes a change. One that does not fit goes into `large_values`, and its message refers to that.

        Such a message leaves out the old value, and the new one too if need be. Headers say which.
        """
        headers = [(REVISION_HEADER, b"%d" % change.revision), (ASPECT_HEADER, change.aspect.encode())]
        if change.json is None:
            headers.append((DELETED_HEADER, b"true"))
        record = _record(change)
        value = self._frame + self._encode(record)
        message = Message(self._topic, change.urn.encode(), value, headers, change.time)
        if message.size() <= self._max_bytes:
            return message
        headers.append((REFERENCE_HEADER, set_aside(value, large_values)))
        if change.previous_json is not None:
            headers.append((PREVIOUS_OMITTED_HEADER, b"true"))
            record |= _NO_PREVIOUS
            message = replace(message, value=self._frame + self._encode(record))
        if message.size() > self._max_bytes:
            headers.append((VALUE_OMITTED_HEADER, b"true"))
            message = replace(message, value=self._frame + self._encode(record | {"aspect": None}))
        return message


change_writer = lru_cache(maxsize=8)(ChangeWriter)


def peek(record: KafkaRecord) -> ChangeHead | None:
    """Reads a change's Kafka headers. Returns None for a record that our relay did not write."""
    headers = dict(record.headers)
    try:
        if not 0 <= (revision := int(headers[REVISION_HEADER])) < 2**63:
            return None
        return ChangeHead(
            revision,
            headers[ASPECT_HEADER].decode(),
            DELETED_HEADER in headers,
            PREVIOUS_OMITTED_HEADER in headers,
            VALUE_OMITTED_HEADER in headers,
        )
    except (KeyError, ValueError, TypeError, AttributeError):
        return None


def headers_of_whole(record: KafkaRecord) -> list[tuple[str, bytes]]:
    """The headers that a record which went by reference would have had, had it fitted."""
    return [it for it in record.headers if it[0] not in _OF_A_REFERENCE]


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
