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
COLUMNS = ", ".join(COPIED)
SLOT = {"entity_id": "int8", "name": "text"}
POINT_SLOT = SLOT | {"time": "int8", "point_id": "text"}
# For a row of `aspect`.
IS_SOFT_DELETE = """(name = 'status' and strpos(value, '"removed":true') > 0)"""

# The last system metadata that was encoded, the columns that it depends on, and the result.
# A new entity's aspects share theirs, and it is never changed.
_last: tuple[object, object, bytes] = None, None, b""


def rows_of(where: str, columns: str = COLUMNS, tables: Sequence[str] = ("aspect", "aspect_version")) -> str:
    """Selects from several tables. MySQL would not take a condition on an outer row into the union."""
    # The columns are named, because a later release may add one to only one of the tables.
    return f"({' union all '.join(f'select {columns} from {table} a where {where}' for table in tables)})"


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
    """Makes a row in the order of `COPIED`."""
    global _last
    metadata, said = it.system_metadata, (it.version, it.actor, (it.written_revision or it.revision) // 1000)
    if (last := _last)[0] is not metadata or last[1] != said:
        last = _last = metadata, said, _stored_metadata(it)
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
        it.written_revision,
        it.rolled_back_by,
        last[2],
        it.json,
    )


def _stored_metadata(it: StoredAspect) -> bytes:
    """Encodes the system metadata, less what the row's columns say."""
    metadata = it.system_metadata.copy()
    del metadata["lastObserved"]
    modified = metadata["aspectModified"]
    if it.version == 1 and metadata.get("aspectCreated") == modified:
        del metadata["aspectCreated"]
    if modified == it.audit_stamp():
        del metadata["aspectModified"]
    return orjson.dumps(metadata)


def storable(urns: Iterable[str]) -> list[str]:
    """Drops repeats, and URNs with NUL: no entity has one, and PostgreSQL would refuse the question."""
    return [urn for urn in dict.fromkeys(urns) if "\0" not in urn]
