"""Encodes and decodes MetadataChangeProposal messages, and the Kafka headers that say who sent them."""

import re
from functools import lru_cache

import msgspec

from streams.errors import Cause, Refusal
from streams.kafka.avro.codec import Codec
from streams.kafka.registry.schemas import Schemas
from streams.model.metamodel.schema import Json
from streams.model.pipeline.fetch import KafkaRecord
from streams.model.pipeline.records import JSON_TYPE, ChangeType, Origin, Proposal
from streams.model.privileges import decode_grants, encode_grants
from streams.model.text import printable, shortened
from streams.model.urns.urn import SYSTEM_ACTOR

SUBMISSION_HEADER = "streams-submission"
ACTOR_HEADER = "streams-actor"
TRACE_HEADER = "streams-trace"
GRANTS_HEADER = "streams-grants"

CHANGE_TYPES = dict(ChangeType.__members__)  # quicker than the enum's own look-up

_ANONYMOUS = Origin()
_SUBMISSION = re.compile(rb"[!-~]{1,128}")
_ACTOR = re.compile(r"urn:li:\w+:[^\0]{1,500}")


class _Payload(msgspec.Struct, gc=False, rename="camel"):
    value: bytes
    content_type: str


class _AuditHeader(msgspec.Struct, gc=False, rename="camel", omit_defaults=True):
    time: int
    server: str
    app_name: str
    message_id: bytes
    instance: str | None = None
    audit_version: int | None = None
    fabric_urn: str | None = None
    cluster_connection_string: str | None = None


class _Envelope(msgspec.Struct, gc=False, rename="camel"):
    """The fields that a decoded proposal is checked for, since a producer may register any schema."""

    entity_type: str
    change_type: ChangeType
    entity_urn: str | None = None
    aspect_name: str | None = None
    aspect: _Payload | None = None
    entity_key_aspect: _Payload | None = None
    system_metadata: Json | None = None
    headers: dict[str, str] | None = None
    audit_header: _AuditHeader | None = None


def decode_proposal(schemas: Schemas, topic: str, message: bytes | None) -> Proposal:
    """Decodes a message in whichever registered schema it names. Raises `Refusal`."""
    codec = schemas.codec_of(topic, message)
    record = codec.decode(message or b"")
    if not _has_our_schema(schemas, codec) or record["changeType"] not in CHANGE_TYPES:
        record = _checked(record)
    aspect, key = record.get("aspect"), record.get("entityKeyAspect")
    return Proposal(
        record["entityType"],
        record.get("entityUrn"),
        CHANGE_TYPES[record["changeType"]],
        record.get("aspectName"),
        aspect["value"] if aspect else None,
        aspect["contentType"] if aspect else JSON_TYPE,
        record.get("systemMetadata"),
        record.get("headers"),
        key["value"] if key else None,
        record.get("auditHeader"),
    )


@lru_cache(maxsize=64)
def _has_our_schema(schemas: Schemas, codec: Codec) -> bool:
    return bool(codec.schema == schemas.schema(schemas.topics.proposals))


def _checked(record: Json) -> Json:
    """Checks a record of another schema, and drops the fields of its audit header that ours lacks."""
    try:
        it = msgspec.convert(record, _Envelope, builtin_types=(bytes,))
    except msgspec.ValidationError as error:
        why = printable(shortened(str(error)))
        raise Refusal(Cause.UNDECODABLE, f"not a MetadataChangeProposal: {why}") from None
    return record | {"auditHeader": _audit_header(it.audit_header)} if it.audit_header else record


def proposal_record(proposal: Proposal) -> Json:
    return {
        "auditHeader": proposal.audit_header,
        "entityType": proposal.entity_type,
        "entityUrn": proposal.urn,
        "entityKeyAspect": generic_aspect(proposal.key_payload),
        "changeType": proposal.change_type,
        "aspectName": proposal.aspect,
        "aspect": generic_aspect(proposal.payload, proposal.content_type),
        "systemMetadata": proposal.system_metadata,
        "headers": proposal.headers,
    }


def generic_aspect(payload: bytes | None, content_type: str = JSON_TYPE) -> Json | None:
    return None if payload is None else {"value": payload, "contentType": content_type}


def origin_headers(origin: Origin) -> list[tuple[str, bytes]]:
    headers = {
        SUBMISSION_HEADER: origin.submission,
        ACTOR_HEADER: origin.actor if origin.actor != SYSTEM_ACTOR else None,
        TRACE_HEADER: "true" if origin.traced else None,
    }
    limit = [(GRANTS_HEADER, grants)] if (grants := encode_grants(origin.grants)) else []
    return [(name, value.encode()) for name, value in headers.items() if value] + limit


def origin_of(record: KafkaRecord) -> Origin:
    """Reads who sent a record. A malformed header is ignored, but malformed grants allow nothing."""
    if not record.headers:
        return _ANONYMOUS
    named = dict(record.headers)
    submission, actor = named.get(SUBMISSION_HEADER) or b"", named.get(ACTOR_HEADER) or b""
    return _origin(submission, actor, TRACE_HEADER in named, named.get(GRANTS_HEADER))


@lru_cache(maxsize=16)
def _origin(submission: bytes, actor: bytes, traced: bool, grants: bytes | None) -> Origin:
    actor_urn = actor.decode(errors="replace")
    return Origin(
        actor=actor_urn if _ACTOR.fullmatch(actor_urn) else SYSTEM_ACTOR,
        submission=submission.decode() if _SUBMISSION.fullmatch(submission) else None,
        traced=traced,
        grants=decode_grants(grants),
    )


def _audit_header(header: _AuditHeader) -> Json:
    if len(header.message_id) != 16:
        raise Refusal(Cause.UNDECODABLE, "auditHeader.messageId: expected 16 bytes")
    return dict(msgspec.to_builtins(header, builtin_types=(bytes,)))
