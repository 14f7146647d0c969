"""Saves a write set, in a fixed number of statements."""

from collections.abc import Sequence

from streams.model.pipeline.write_set import WriteSet
from streams.projections.timeseries.terms import terms_of
from streams.storage.postgres.bulk import array_of, change_rows, copy_rows
from streams.storage.postgres.database import Tx
from streams.storage.postgres.entities.rows import COPIED, aspect_row


def save_writes(tx: Tx, writes: WriteSet, retained_versions: int) -> None:
    _erase(tx, writes)
    _save_aspects(tx, writes)
    _save_history(tx, writes, retained_versions)
    _save_points(tx, writes)
    _save_sightings(tx, writes)
    _save_entities(tx, writes)
    _save_runs(tx, writes)
    _save_awaited(tx, writes)


def _erase(tx: Tx, writes: WriteSet) -> None:
    erased = [(writes.entities[urn].id,) for urn in writes.erased]
    for table in ("aspect", "aspect_version", "timeseries_point"):
        _for_rows(tx, f"delete from {table} where entity_id = any(%s::bigint[])", erased)


def _save_aspects(tx: Tx, writes: WriteSet) -> None:
    entities, aspects = writes.entities, writes.aspects
    query = """
        delete from aspect a using unnest(%s::bigint[], %s::text[]) as old (id, name)
        where a.entity_id = old.id and a.name = old.name
    """
    _for_rows(
        tx, query, [(entities[urn].id, name) for (urn, name), had_row in writes.written.items() if had_row]
    )
    if rows := [
        aspect_row(entities[slot[0]].id, slot[1], it) for slot in writes.written if (it := aspects[slot])
    ]:
        copy_rows(tx, "aspect", COPIED, rows)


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
    query = """
        delete from aspect_version a
        using unnest(%s::bigint[], %s::text[], %s::bigint[], %s::bigint[]) as old (id, name, first, last)
        where a.entity_id = old.id and a.name = old.name and a.version between old.first and old.last
    """
    _for_rows(tx, query, dropped)
    if rows:
        copy_rows(tx, "aspect_version", COPIED, rows)


def _save_points(tx: Tx, writes: WriteSet) -> None:
    points = {(writes.entities[slot[0]].id, *slot[1:]): writes.points[slot] for slot in writes.written_points}
    query = """
        delete from timeseries_point a
        using unnest(%s::bigint[], %s::text[], %s::bigint[], %s::text[]) as old (id, name, time, point_id)
        where (a.entity_id, a.name, a.time, a.point_id) = (old.id, old.name, old.time, old.point_id)
    """
    _for_rows(tx, query, list(points))
    if rows := [(*aspect_row(*key[:2], it), *key[2:], terms_of(it)) for key, it in points.items() if it]:
        columns = COPIED | {"time": "int8", "point_id": "text", "terms": "int4[]"}
        copy_rows(tx, "timeseries_point", columns, rows)


def _save_sightings(tx: Tx, writes: WriteSet) -> None:
    query = """
        update aspect a set last_seen = seen.time, is_default = false
        from unnest(%s::bigint[], %s::text[], %s::bigint[]) as seen (id, name, time)
        where a.entity_id = seen.id and a.name = seen.name
    """
    _for_rows(
        tx,
        query,
        [
            (writes.entities[slot[0]].id, slot[1], it.last_seen)
            for slot in writes.seen_again
            if slot not in writes.written and (it := writes.aspects[slot])
        ],
    )


def _save_entities(tx: Tx, writes: WriteSet) -> None:
    query = """
        update entity e set revision = new.revision, present = new.present, is_undone = new.is_undone
        from unnest(%s::bigint[], %s::bigint[], %s::boolean[], %s::boolean[])
            as new (id, revision, present, is_undone)
        where e.id = new.id
    """
    changed = (it for it in writes.entities.values() if it.changed)
    _for_rows(tx, query, [(it.id, it.revision, it.present, it.is_undone) for it in changed])


def _save_runs(tx: Tx, writes: WriteSet) -> None:
    if rows := [(*run, sorted(set(ids)), len(ids)) for run, ids in writes.runs.items()]:
        columns = {"run_id": "text", "submission": "text", "entity_ids": "int8[]", "changes": "int4"}
        copy_rows(tx, "run_entity", columns, rows)


def _save_awaited(tx: Tx, writes: WriteSet) -> None:
    _for_rows(
        tx,
        "insert into awaited_sibling select * from unnest(%s::bigint[], %s::bigint[]) on conflict do nothing",
        [(writes.entities[urn].id, writes.entities[sibling].id) for urn, sibling in writes.awaited],
    )


def _for_rows(tx: Tx, statement: str, rows: Sequence[tuple[object, ...]]) -> None:
    """Runs the statement with one array for each column of the rows, unless there are none."""
    if rows:
        change_rows(tx, statement, list(map(array_of, zip(*rows, strict=True))), len(rows))
