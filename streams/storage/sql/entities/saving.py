"""Saves a write set, in a fixed number of statements."""

from streams.model.pipeline.records import StoredAspect
from streams.model.pipeline.write_set import WriteSet
from streams.projections.timeseries.terms import terms_of
from streams.storage.sql.entities.rows import COPIED, POINT_SLOT, SLOT, aspect_row
from streams.storage.sql.transaction import (
    Row,
    Tx,
    arrays_of,
    read_rows,
)

RUN_ENTITY = {"run_id": "text", "submission": "text", "entity_ids": "int8[]", "changes": "int4"}


def save_writes(tx: Tx, writes: WriteSet, retained_versions: int) -> None:
    _erase(tx, writes)
    _save_aspects(tx, writes)
    _save_history(tx, writes, retained_versions)
    _save_points(tx, writes)
    _save_sightings(tx, writes)
    _save_entities(tx, writes)
    _save_runs(tx, writes)
    _save_awaited(tx, writes)


def replaced_slots(writes: WriteSet) -> list[Row]:
    """Gives the keys of the rows of `aspect` that go, apart from those of erased entities."""
    return [(writes.entities[urn].id, name) for (urn, name), had_row in writes.written.items() if had_row]


def written_points(writes: WriteSet) -> dict[Row, StoredAspect | None]:
    """Gives each point that is set or removed, by its key."""
    return {(writes.entities[slot[0]].id, *slot[1:]): writes.points[slot] for slot in writes.written_points}


def _erase(tx: Tx, writes: WriteSet) -> None:
    erased = [(writes.entities[urn].id,) for urn in writes.erased]
    for table in ("aspect", "aspect_version", "timeseries_point"):
        tx.delete_rows(table, {"entity_id": "int8"}, erased)


def _save_aspects(tx: Tx, writes: WriteSet) -> None:
    entities, aspects = writes.entities, writes.aspects
    tx.delete_rows("aspect", SLOT, replaced_slots(writes))
    if rows := [
        aspect_row(entities[slot[0]].id, slot[1], it) for slot in writes.written if (it := aspects[slot])
    ]:
        tx.insert_rows("aspect", COPIED, rows)


def _save_history(tx: Tx, writes: WriteSet, retained: int) -> None:
    dropped = [
        (writes.entities[urn].id, name, cut, 2**63 - 1) for (urn, name), cut in writes.history_cuts.items()
    ]
    rows = []
    for (urn, name), versions in writes.retired.items():
        if versions:
            entity_id, newest_dropped = writes.entities[urn].id, versions[-1].version - retained
            rows += [aspect_row(entity_id, name, it) for it in versions if it.version > newest_dropped]
            if newest_dropped > 0:
                dropped.append((entity_id, name, 0, newest_dropped))
    if dropped:
        query = """
            select entity_id, name, version
            from unnest(%s::int8[], %s::text[], %s::int8[], %s::int8[]) as cut (id, aspect, first, last)
            join aspect_version on entity_id = id and name = aspect and version between first and last
        """
        keys = read_rows(tx, query, arrays_of(tx, dropped), len(dropped))
        tx.delete_rows("aspect_version", SLOT | {"version": "int8"}, keys)
    if rows:
        tx.insert_rows("aspect_version", COPIED, rows)


def _save_points(tx: Tx, writes: WriteSet) -> None:
    points = written_points(writes)
    tx.delete_rows("timeseries_point", POINT_SLOT, list(points))
    rows = [(*aspect_row(key[0], key[1], it), *key[2:], terms_of(it)) for key, it in points.items() if it]
    if rows:
        columns = COPIED | {"time": "int8", "point_id": "text", "terms": "int4[]"}
        tx.insert_rows("timeseries_point", columns, rows)


def _save_sightings(tx: Tx, writes: WriteSet) -> None:
    rows = [
        (writes.entities[slot[0]].id, slot[1], it.last_seen, False)
        for slot in writes.seen_again
        if slot not in writes.written and (it := writes.aspects[slot])
    ]
    tx.update_rows("aspect", SLOT, {"last_seen": "int8", "is_default": "bool"}, rows)


def _save_entities(tx: Tx, writes: WriteSet) -> None:
    rows = [(it.id, it.revision, it.present, it.is_undone) for it in writes.entities.values() if it.changed]
    tx.update_rows(
        "entity", {"id": "int8"}, {"revision": "int8", "present": "bool", "is_undone": "bool"}, rows
    )


def _save_runs(tx: Tx, writes: WriteSet) -> None:
    if rows := [(*run, sorted(set(ids)), len(ids)) for run, ids in writes.runs.items()]:
        tx.insert_rows("run_entity", RUN_ENTITY, rows)


def _save_awaited(tx: Tx, writes: WriteSet) -> None:
    if pairs := [(writes.entities[urn].id, writes.entities[sibling].id) for urn, sibling in writes.awaited]:
        query = "insert into awaited_sibling (entity_id, sibling_id) values (%s, %s) on conflict do nothing"
        tx.execute_many(query, pairs)
