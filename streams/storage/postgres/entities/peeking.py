"""Reads the rows of entities as a write would lock them, with no lock."""

from collections.abc import Iterable

from streams.model.pipeline.write_set import LockedEntity, WriteSet
from streams.storage.postgres.bulk import array_of, prefer_indexes, read_rows
from streams.storage.postgres.database import Tx
from streams.storage.postgres.entities.rows import storable
from streams.storage.postgres.entities.subjects import IS_SUBJECT

_ROWS = f"""
    select entity.urn, coalesce(e.id, 0), coalesce(e.revision, 0), e.present is true, e.is_undone is true,
        case when e.present then false else {IS_SUBJECT} end
    from unnest(%s::text[]) as entity (urn)
    left join lateral (select * from entity stored where stored.urn = entity.urn offset 0) e on true
"""


def peek_entities(tx: Tx, urns: Iterable[str]) -> WriteSet:
    wanted, writes = storable(urns), WriteSet({})
    prefer_indexes(tx)
    for urn, entity_id, revision, present, is_undone, is_subject in read_rows(
        tx, _ROWS, [array_of(wanted)], len(wanted)
    ):
        writes.entities[urn] = LockedEntity(entity_id, revision, present, present, False, is_undone)
        if is_subject:
            writes.subjects[urn] = set()
    return writes
