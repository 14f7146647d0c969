"""The columns that the three tables of aspects share."""

from collections.abc import Sequence
from typing import Any

import orjson

from streams.model.records import StoredAspect

# For a table aliased `a`. `textsend` gives the value's bytes without decoding them.
SELECTED = """
    textsend(a.value), a.version, a.revision, a.actor, textsend(a.system_metadata), a.submission,
    a.is_default, a.last_seen
"""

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
    "system_metadata": "bytea",
    "value": "bytea",
}


def stored_aspect(row: Sequence[Any]) -> StoredAspect:
    """From a row that ends with the `SELECTED` columns."""
    value, version, revision, actor, metadata_json, submission, is_default, last_seen = row[-8:]
    metadata = orjson.loads(metadata_json)
    metadata["lastObserved"] = last_seen
    return StoredAspect(value, version, revision, actor, metadata, submission, is_default)


def aspect_row(entity_id: int, name: str, it: StoredAspect) -> tuple[object, ...]:
    """In the order of `COPIED`."""
    metadata = it.system_metadata
    return (
        entity_id,
        name,
        it.version,
        it.revision,
        metadata["lastObserved"],
        it.is_default,
        it.actor,
        metadata["runId"],
        it.submission,
        orjson.dumps(metadata),
        it.json,
    )
