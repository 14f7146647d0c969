"""Encodes and decodes MetadataChangeLog messages. Their headers let a consumer skip one undecoded."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from streams.errors import Cause, Refusal
from streams.kafka.avro.codec import Codec
from streams.kafka.avro.envelopes import field_schemas
from streams.kafka.avro.primitives import encode_long
from streams.kafka.messages.message import Message
from streams.kafka.messages.proposals import CHANGE_TYPES, generic_aspect
from streams.kafka.messages.references import REFERENCE_HEADER, set_aside
from streams.kafka.registry.schemas import Schemas
from streams.model.pipeline.fetch import KafkaRecord
from streams.model.pipeline.records import Change, ChangeType

REVISION_HEADER = "streams-revision"
ASPECT_HEADER = "streams-aspect"
DELETED_HEADER = "streams-deleted"
PREVIOUS_OMITTED_HEADER = "streams-previous-omitted"
VALUE_OMITTED_HEADER = "streams-value-omitted"

_OF_A_REFERENCE = (REFERENCE_HEADER, PREVIOUS_OMITTED_HEADER, VALUE_OMITTED_HEADER)
# What the first change of a batch is compared with.
_FIRST = Change("", "", "", ChangeType.UPSERT, 0, "", None, None)
_FIRST_RECORD = {
    "entityType": "",
    "entityUrn": "",
    "changeType": "UPSERT",
    "created": {"time": 0, "actor": ""},
}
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
        self._encoders = {name: Codec(it).encode for name, it in field_schemas(schemas.schema(topic)).items()}
        self._first_fields = {name: encode(_FIRST_RECORD) for name, encode in self._encoders.items()}
        # The encoding of an empty value is its length, a zero, amid what is the same for every value.
        self._around_json = self._field("aspect", generic_aspect(b"")).rpartition(encode_long(0))
        self._recent = lru_cache(maxsize=1024)(self._field)

    def messages(self, changes: Sequence[Change], large_values: dict[str, bytes]) -> list[Message]:
        """Encodes changes. One that does not fit goes into `large_values`, and its message refers to that."""
        messages, topic = [], self._topic
        for change, value in zip(changes, self._values(changes), strict=True):
            headers = [(REVISION_HEADER, b"%d" % change.revision), _aspect_header(change.aspect)]
            if change.json is None:
                headers.append((DELETED_HEADER, b"true"))
            message = Message(topic, change.urn.encode(), value, headers, change.revision // 1000)
            if message.size() > self._max_bytes:
                headers.append((REFERENCE_HEADER, set_aside(value, large_values)))
                message = self._shortened(message, change, headers)
            messages.append(message)
        return messages

    def _shortened(self, message: Message, change: Change, headers: list[tuple[str, bytes]]) -> Message:
        """Leaves out the old value, and the new one too if need be. The headers then say which."""
        if change.previous_json is not None:
            headers.append((PREVIOUS_OMITTED_HEADER, b"true"))
            change = replace(change, previous_json=None, previous_system_metadata=None)
            message = replace(message, value=next(self._values([change])))
        if message.size() > self._max_bytes:
            headers.append((VALUE_OMITTED_HEADER, b"true"))
            message = replace(message, value=next(self._values([replace(change, json=None)])))
        return message

    def _values(self, changes: Iterable[Change]) -> Iterator[bytes]:
        """Encodes only the fields in which a change differs from the one before it, which are few."""
        field, recent, last = self._field, self._recent, _FIRST
        no_aspect, (before, _, after) = self._first_fields["aspect"], self._around_json
        fields = {"": self._frame, **self._first_fields}  # in the schema's order
        for it in changes:
            if it.audit_header is not last.audit_header:
                fields["auditHeader"] = field("auditHeader", it.audit_header)
            if it.entity_type != last.entity_type:
                fields["entityType"] = recent("entityType", it.entity_type)
            if it.urn != last.urn:
                fields["entityUrn"] = field("entityUrn", it.urn)
            if it.key_payload is not last.key_payload:
                fields["entityKeyAspect"] = field("entityKeyAspect", generic_aspect(it.key_payload))
            if it.change_type is not last.change_type:
                fields["changeType"] = recent("changeType", it.change_type)
            fields["aspectName"] = recent("aspectName", it.aspect)
            json = it.json
            fields["aspect"] = (
                no_aspect if json is None else b"".join((before, encode_long(len(json)), json, after))
            )
            if it.system_metadata is not last.system_metadata:
                fields["systemMetadata"] = field("systemMetadata", it.system_metadata)
            if it.headers is not last.headers:
                fields["headers"] = field("headers", it.headers)
            if it.previous_json is not last.previous_json:
                fields["previousAspectValue"] = field("previousAspectValue", generic_aspect(it.previous_json))
            if it.previous_system_metadata is not last.previous_system_metadata:
                fields["previousSystemMetadata"] = field(
                    "previousSystemMetadata", it.previous_system_metadata
                )
            if it.revision // 1000 != last.revision // 1000 or it.actor != last.actor:
                fields["created"] = field("created", {"time": it.time, "actor": it.actor})
            last = it
            yield b"".join(fields.values())

    def _field(self, name: str, value: object) -> bytes:
        return self._encoders[name]({name: value})


@lru_cache(maxsize=1024)
def _aspect_header(aspect: str) -> tuple[str, bytes]:
    return ASPECT_HEADER, aspect.encode()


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
            CHANGE_TYPES[it["changeType"]],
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
