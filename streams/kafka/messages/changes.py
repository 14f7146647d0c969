"""MetadataChangeLog on the wire. Its Kafka headers let a consumer skip a change undecoded."""

from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from streams.errors import Cause, Refusal
from streams.kafka.avro.codec import Codec
from streams.kafka.avro.compiled import Unsupported
from streams.kafka.messages.message import Message
from streams.kafka.messages.proposals import generic_aspect
from streams.kafka.messages.skeletons import cut, with_ticks
from streams.kafka.messages.splicing import compile_splicer
from streams.kafka.registry.schemas import Schemas
from streams.model.metamodel.schema import Json
from streams.model.pipeline.fetch import KafkaRecord
from streams.model.pipeline.records import JSON_TYPE, Change, ChangeType

REVISION_HEADER = "streams-revision"
ASPECT_HEADER = "streams-aspect"
DELETED_HEADER = "streams-deleted"
PREVIOUS_OMITTED_HEADER = "streams-previous-omitted"

_JSON_TYPE = JSON_TYPE.encode()
_NOT_OURS = "not a MetadataChangeLog with a revision header"


class ChangeHead(Struct, frozen=True, gc=False):
    revision: int
    aspect: str
    deleted: bool
    previous_omitted: bool


class ChangeWriter:
    """Writes the messages of one change-log topic."""

    def __init__(self, topic: str, schema: Json, frame: bytes, max_bytes: int) -> None:
        self._topic, self._frame, self._max_bytes = topic, frame, max_bytes
        self._encode = Codec(schema).encode
        try:
            self._splice = compile_splicer(schema, frame)
        except Unsupported:
            self._splice = lambda change: None

    def message(self, change: Change) -> Message:
        """Leaves out the old value, and says so in a header, where both values would not fit."""
        headers = [(REVISION_HEADER, b"%d" % change.revision), (ASPECT_HEADER, change.aspect.encode())]
        if change.json is None:
            headers.append((DELETED_HEADER, b"true"))
        value = self._splice(change) or self.whole_value(change)
        message = Message(self._topic, change.urn.encode(), value, headers)
        if change.previous_json is None or message.size() <= self._max_bytes:
            return message
        shortened = self.whole_value(replace(change, previous_json=None, previous_system_metadata=None))
        return replace(message, value=shortened, headers=[*headers, (PREVIOUS_OMITTED_HEADER, b"true")])

    def whole_value(self, change: Change) -> bytes:
        """Without the fast path."""
        return self._frame + self._encode(_record(change))


@lru_cache(maxsize=8)
def change_writer(schemas: Schemas, topic: str, max_bytes: int) -> ChangeWriter:
    """The first call for a topic may ask the registry."""
    return ChangeWriter(topic, schemas.schema(topic), schemas.frame(topic), max_bytes)


def peek(record: KafkaRecord) -> ChangeHead | None:
    """None for a record that our relay did not write."""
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
    """Raises `Refusal` for a record that our relay did not write."""
    codec = schemas.codec_of(record.topic, record.value)
    if (head := head or peek(record)) is None:
        raise Refusal(Cause.UNDECODABLE, _NOT_OURS)
    return read_change(codec, record.value or b"", head)


def read_change(codec: Codec, message: bytes, head: ChangeHead) -> Change:
    # With an old value, a skeleton seldom comes twice.
    if not codec.has_skeletons or (pieces := cut(message)) is None or pieces[0].count(_JSON_TYPE) > 1:
        return read_whole_change(codec, message, head)
    skeleton, urn, json, ticks = pieces
    it = _recent_skeleton(codec, skeleton)
    return Change(
        urn,
        it.entity_type,
        it.aspect,
        it.change_type,
        head.revision,
        it.actor,
        json,
        with_ticks(it.system_metadata, ticks),
        it.previous_json,
        it.previous_system_metadata,
        it.headers,
        previous_omitted=head.previous_omitted,
    )


def read_whole_change(codec: Codec, message: bytes, head: ChangeHead) -> Change:
    """The same without the fast path."""
    it = codec.decode(message)
    try:
        return Change(
            it["entityUrn"],
            it["entityType"],
            it["aspectName"],
            ChangeType[it["changeType"]],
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


@lru_cache(maxsize=256)
def _recent_skeleton(codec: Codec, skeleton: bytes) -> Change:
    return read_whole_change(codec, skeleton, ChangeHead(0, "", False, False))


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
