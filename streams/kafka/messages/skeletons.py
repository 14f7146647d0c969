"""A fast path: proposals and changes are cut into a skeleton that repeats, and the little that does not.

A skeleton is a whole message, with an empty URN, an empty aspect, and the last 20 bits of `lastObserved`
zero. The codec decodes each skeleton once, and is the oracle for all this in the tests.
"""

from typing import Any

from fastavro.schema import expand_schema

from streams.kafka.avro.primitives import FRAME_BYTES, decode_long
from streams.model.metamodel.schema import Json

_MAX_SKELETON_TAIL = 600
_NULL, _PRESENT = 0, 2

_GENERIC_ASPECT = ["null", {"value": "bytes", "contentType": "string"}]
_LEADING_FIELDS = {
    "entityType": "string",
    "entityUrn": ["null", "string"],
    "entityKeyAspect": _GENERIC_ASPECT,
    "changeType": "enum",
    "aspectName": ["null", "string"],
    "aspect": _GENERIC_ASPECT,
}


def has_usual_layout(schema: Any) -> bool:
    """Whether the schema's records begin as DataHub's proposals and changes do."""
    try:
        fields = list(layout_of(expand_schema(schema)).items())
        (first, audit_header), (last, metadata) = fields[0], fields[7]
        return (
            (first, audit_header[0]) == ("auditHeader", "null")
            and repr(fields[1:7]) == repr(list(_LEADING_FIELDS.items()))  # the order of fields counts
            and (last, metadata[0]) == ("systemMetadata", "null")
            and next(iter(metadata[1].items())) == ("lastObserved", ["long", "null"])
        )
    except Exception:  # a producer may register anything
        return False


def layout_of(schema: Any) -> Any:
    """An expanded schema without its names and notes. A record becomes a dict of its fields."""
    if isinstance(schema, list):
        return list(map(layout_of, schema))
    if not isinstance(schema, dict):
        return schema
    if schema["type"] == "record":
        return {field["name"]: layout_of(field["type"]) for field in schema["fields"]}
    return schema.get("logicalType", schema["type"])


def cut(message: bytes) -> tuple[bytes, str, bytes, int] | None:
    """The skeleton, the URN, the aspect, and what to add to `lastObserved`. None for an unusual message."""
    try:
        type_size = message[FRAME_BYTES + 1]
        head_end = FRAME_BYTES + 3 + (type_size >> 1)
        if message[FRAME_BYTES] != _NULL or type_size & 129 or message[head_end - 1] != _PRESENT:
            return None
        urn_start, urn_end = _sized(message, head_end)
        key_mark, change_type, name_mark, name_size = message[urn_end : urn_end + 4]
        middle_end = urn_end + 5 + (name_size >> 1)
        if key_mark != _NULL or (change_type | name_size) & 129:
            return None
        if name_mark != _PRESENT or message[middle_end - 1] != _PRESENT:
            return None
        aspect_start, aspect_end = _sized(message, middle_end)
        tail = message[aspect_end:]
        if tail[0] & 129 or len(tail) > _MAX_SKELETON_TAIL:
            return None
        time_at, ticks = 3 + (tail[0] >> 1), 0
        if tail.startswith(b"\2\0", time_at - 2):
            low, middle, high = tail[time_at : time_at + 3].ljust(3, b"\0")
            if low & middle & high & 128 and not low & 1:
                ticks = (low & 127) >> 1 | (middle & 127) << 6 | (high & 127) << 13
                tail = tail[:time_at] + b"\x80\x80\x80" + tail[time_at + 3 :]
        skeleton = b"\0".join((message[:head_end], message[urn_end:middle_end], tail))
        return skeleton, message[urn_start:urn_end].decode(), message[aspect_start:aspect_end], ticks
    except (IndexError, ValueError):
        return None


def with_ticks(metadata: Json | None, ticks: int) -> Json | None:
    """The system metadata of a message, from that of its skeleton."""
    if not ticks or metadata is None:
        return metadata
    metadata = metadata.copy()
    metadata["lastObserved"] += ticks
    return metadata


def _sized(message: bytes, at: int) -> tuple[int, int]:
    """Where the bytes begin and end whose length is written here."""
    size = message[at]
    if size & 1:
        raise ValueError("a negative length")
    if size < 128:
        return at + 1, at + 1 + (size >> 1)
    if message[at + 1] < 128:
        return at + 2, at + 2 + ((size & 127) >> 1 | message[at + 1] << 6)
    size, at = decode_long(message, at)
    return at, at + size
