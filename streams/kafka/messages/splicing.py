"""A fast path: a change is spliced from pieces of Avro, most of which an earlier change has left behind."""

from collections.abc import Callable
from functools import lru_cache

import orjson
from fastavro.schema import expand_schema

from streams.kafka.avro.compiled import Unsupported, compile_writer
from streams.kafka.avro.primitives import encode_long, encode_string
from streams.kafka.messages.skeletons import has_usual_layout, layout_of
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import JSON_TYPE, Change

_LAST_FIELDS = ["headers", "previousAspectValue", "previousSystemMetadata", "created"]
_JSON_TYPE = encode_string(JSON_TYPE)
_MAX_REMEMBERED_BYTES = 1000
# Avro's first two bytes of a long number, by its last 13 bits.
_TICKS = tuple(bytes((ticks << 1 & 127 | 128, ticks >> 6 | 128)) for ticks in range(8192))


def compile_splicer(schema: Json, frame: bytes) -> Callable[[Change], bytes | None]:
    """It gives None for a change with any rare part. Raises `Unsupported`."""
    if not has_usual_layout(schema):
        raise Unsupported
    layout = layout_of(expand_schema(schema))
    if (
        list(layout)[8:] != _LAST_FIELDS
        or layout["headers"][0] != "null"
        or repr(layout["previousAspectValue"]) != repr(layout["aspect"])
        or repr(layout["previousSystemMetadata"]) != repr(layout["systemMetadata"])
    ):
        raise Unsupported

    write_kind = compile_writer(schema, only=["changeType", "aspectName"])
    write_metadata = compile_writer(schema, only=["systemMetadata"])
    write_created = compile_writer(schema, only=["created"])

    @lru_cache(maxsize=64)
    def entity(entity_type: str, urn: str) -> bytes:
        return b"%b\0%b\2%b\0" % (frame, encode_string(entity_type), encode_string(urn))

    @lru_cache(maxsize=512)
    def kind(change_type: str, aspect: str) -> bytes:
        return write_kind({"changeType": change_type, "aspectName": aspect})

    @lru_cache(maxsize=64)
    def created(time: int, actor: str) -> bytes:
        return write_created({"created": {"time": time, "actor": actor}})

    @lru_cache(maxsize=256)
    def metadata_after_ticks(json: bytes) -> bytes:
        return write_metadata({"systemMetadata": orjson.loads(json)})[4:]

    def metadata_bytes(metadata: Json | None) -> bytes:
        if metadata and (observed := metadata.get("lastObserved") or 0) >= len(_TICKS):
            ticks = observed % len(_TICKS)
            key = orjson.dumps(metadata | {"lastObserved": observed - ticks})
            if len(key) <= _MAX_REMEMBERED_BYTES:
                return b"".join((b"\2\0", _TICKS[ticks], metadata_after_ticks(key)))
        return write_metadata({"systemMetadata": metadata})

    last: tuple[Json | None, bytes] = None, metadata_bytes(None)

    def value_and_metadata(json: bytes | None, metadata: Json | None) -> bytes:
        nonlocal last
        value = b"\0" if json is None else b"".join((b"\2", encode_long(len(json)), json, _JSON_TYPE))
        known = last  # an entity's aspects often come with the same
        if metadata != known[0]:
            known = last = metadata, metadata_bytes(metadata)
        return value + known[1]

    def splice(it: Change) -> bytes | None:
        if it.headers is not None or it.key_payload is not None or it.audit_header is not None:
            return None
        is_first = it.previous_json is None and it.previous_system_metadata is None
        return b"".join(
            (
                entity(it.entity_type, it.urn),
                kind(it.change_type, it.aspect),
                value_and_metadata(it.json, it.system_metadata),
                b"\0",
                b"\0\0" if is_first else value_and_metadata(it.previous_json, it.previous_system_metadata),
                created(it.revision // 1000, it.actor),
            )
        )

    return splice
