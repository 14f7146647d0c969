"""MetadataChangeLog on the wire. Its Kafka headers let a consumer skip a change undecoded."""

from msgspec import Struct

from streams.errors import Cause, Refusal
from streams.model.fetch import KafkaRecord
from streams.model.records import Change, ChangeType
from streams.model.schema import Json
from streams.wire.messages import Message
from streams.wire.proposals import generic_aspect
from streams.wire.schemas import Encoder, Schemas

REVISION_HEADER = "streams-revision"
ASPECT_HEADER = "streams-aspect"
DELETED_HEADER = "streams-deleted"
PREVIOUS_OMITTED_HEADER = "streams-previous-omitted"


class ChangeHead(Struct, frozen=True, gc=False):
    revision: int
    aspect: str
    deleted: bool


def change_message(change: Change, topic: str, encode: Encoder, max_bytes: int) -> Message:
    """Leaves out the old value, and says so in a header, where both values would not fit."""
    key, record = change.urn.encode(), _record(change)
    headers = [(REVISION_HEADER, b"%d" % change.revision), (ASPECT_HEADER, change.aspect.encode())]
    if change.json is None:
        headers.append((DELETED_HEADER, b"true"))
    message = Message(topic, key, encode(record), headers)
    if change.previous_json is None or message.size() <= max_bytes:
        return message
    shortened = encode(record | {"previousAspectValue": None, "previousSystemMetadata": None})
    return Message(topic, key, shortened, [*headers, (PREVIOUS_OMITTED_HEADER, b"true")])


def peek(record: KafkaRecord) -> ChangeHead | None:
    """None for a record that our relay did not write."""
    headers = dict(record.headers)
    try:
        return ChangeHead(
            int(headers[REVISION_HEADER]), headers[ASPECT_HEADER].decode(), DELETED_HEADER in headers
        )
    except (KeyError, ValueError, TypeError, AttributeError):
        return None


def decode_change(schemas: Schemas, record: KafkaRecord) -> Change:
    """Raises `Refusal` for a record that our relay did not write."""
    it = schemas.codec_of(record.topic, record.value).decode(record.value or b"")
    headers = dict(record.headers)
    try:
        return Change(
            it["entityUrn"],
            it["entityType"],
            it["aspectName"],
            ChangeType[it["changeType"]],
            int(headers[REVISION_HEADER]),
            it["created"]["actor"],
            it["aspect"]["value"] if "aspect" in it else None,
            it.get("systemMetadata"),
            it["previousAspectValue"]["value"] if "previousAspectValue" in it else None,
            it.get("previousSystemMetadata"),
            it.get("headers"),
            previous_omitted=PREVIOUS_OMITTED_HEADER in headers,
        )
    except (KeyError, ValueError, TypeError):
        raise Refusal(Cause.UNDECODABLE, "not a MetadataChangeLog with a revision header") from None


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
