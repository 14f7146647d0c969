"""Keeps people's edits of tags, owners and the like through an ingestion.

A version's system metadata marks each item that a person has added, changed or removed, by a digest of its
key. So the marks go with the value through a rollback, a restore and an export, and cost no read.
"""

from collections.abc import Iterable
from hashlib import blake2b

import orjson

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import StoredAspect
from streams.projections.views.curated_items import ARRAYS, SINGLE, Key, changed_keys, items_of, with_items

_MARKS = "manualEdits"


def is_marked(metadata: Json) -> bool:
    return "properties" in metadata and _MARKS in metadata["properties"]


def marks_in(metadata: Json) -> set[str]:
    return set(metadata.get("properties", {}).get(_MARKS, "").split())


def marks_of(keys: Iterable[Key]) -> set[str]:
    return {blake2b(orjson.dumps(tuple(key)), digest_size=8).hexdigest() for key in keys}


def with_marks(metadata: Json, marks: set[str]) -> Json:
    return metadata | {"properties": metadata.get("properties", {}) | {_MARKS: " ".join(sorted(marks))}}


def keep_edits(
    aspect: str, value: Json, given: Json, stored: StoredAspect, is_ingestion: bool
) -> tuple[Json, Json]:
    """The value and the system metadata to store in place of a marked version.

    An ingestion leaves each marked item as it is stored. Any other write ends the edits that it contradicts.
    """
    old, marks = stored.value(), marks_in(stored.system_metadata)
    before, sent = items_of(aspect, old), items_of(aspect, value)
    changed = changed_keys(before, sent)
    if not is_ingestion:
        marks -= marks_of(changed)
    elif aspect in SINGLE:
        value = old if marks & marks_of(before | sent) else value
    elif kept := {key: before.get(key) for key in changed if marks_of([key]) <= marks}:
        value = with_items(aspect, value, kept)
        # Only the order and the stamps can differ then, which would make a version of each ingestion.
        if aspect in ARRAYS and items_of(aspect, value) == before:
            value = old
    return value, with_marks(given, marks) if marks else given
