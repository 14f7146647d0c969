"""The columns that the three tables of aspects share."""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from streams.model.pipeline.records import StoredAspect

# For a table aliased `a`. `textsend` gives the value's bytes without decoding them.
SELECTED = """
    textsend(a.value), a.version, a.revision, a.actor, textsend(a.system_metadata), a.submission,
    a.is_default, a.last_seen, a.written_revision, a.rolled_back_by
"""
SELECTED_TYPES = ("bytea", "int8", "int8", "text", "bytea", "text", "bool", "int8", "int8", "text")

NAMED = "(%(names)s::text[] is null or a.name = any(%(names)s))"

COPIED = {
    "entity_id": "int8",
    "name": "text",
    "version": "int8",
    "revision": "int8",
    "last_seen": "int8",
    "is_default": "bool",
    "actor": "text",
    "run_id": "text",
    "submission": "text",
    "written_revision": "int8",
    "rolled_back_by": "text",
    "system_metadata": "bytea",
    "value": "bytea",
}


def stored_aspect(row: Sequence[Any]) -> StoredAspect:
    """Reads a row that ends with the `SELECTED` columns."""
    value, version, revision, actor, metadata_json, submission, is_default, last_seen, written, by = row[-10:]
    metadata = orjson.loads(metadata_json)
    metadata["lastObserved"] = last_seen
    stored = StoredAspect(value, version, revision, actor, metadata, submission, is_default, written, by)
    stamp = metadata.setdefault("aspectModified", stored.audit_stamp())
    if version == 1:
        metadata.setdefault("aspectCreated", stamp)
    return stored


def aspect_row(entity_id: int, name: str, it: StoredAspect) -> tuple[object, ...]:
    """Makes a row in the order of `COPIED`. What its columns say is left out of the system metadata."""
    metadata = it.system_metadata.copy()
    last_seen, modified = metadata.pop("lastObserved"), metadata["aspectModified"]
    if it.version == 1 and metadata.get("aspectCreated") == modified:
        del metadata["aspectCreated"]
    if modified == it.audit_stamp():
        del metadata["aspectModified"]
    return (
        entity_id,
        name,
        it.version,
        it.revision,
        last_seen,
        it.is_default,
        it.actor,
        metadata["runId"],
        it.submission,
        it.written_revision,
        it.rolled_back_by,
        orjson.dumps(metadata),
        it.json,
    )


def storable(urns: Iterable[str]) -> list[str]:
    """Drops repeats, and URNs with NUL: no entity has one, and PostgreSQL would refuse the question."""
    return [urn for urn in dict.fromkeys(urns) if "\0" not in urn]
