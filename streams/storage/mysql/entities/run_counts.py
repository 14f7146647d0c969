"""Keeps the counts of each run's current aspects and points. A trigger would run once for each row."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from streams.model.pipeline.write_set import WriteSet
from streams.storage.mysql.transaction import MysqlTx
from streams.storage.sql.entities.rows import IS_SOFT_DELETE, POINT_SLOT, SLOT, rows_of
from streams.storage.sql.entities.saving import replaced_slots, written_points
from streams.storage.sql.transaction import Columns, Lock, Row, arrays_of, quoted, unnest

_KEY = {"with_soft": "bool", "run_id": "text", "time": "int8"}
_COLUMNS = _KEY | {"count": "int8", "newest": "int8"}
_ADDED_ONCE_IN = 64
_LAST = "order by with_soft desc, run_id desc, time desc limit 1"
_SAME_RUN = "k.with_soft = c.with_soft and k.run_id = c.run_id"

# What `run_count` will hold for the runs that have changes. A run's newest row is in a millisecond that has
# changed and still has rows, or in the last one that has not changed.
CHANGED = f"""
    with times as (
        select c.*, c.count + coalesce(k.count, 0) as total, greatest(c.newest, coalesce(k.newest, 0)) as last
        from (
            select with_soft, run_id, time, sum(count) as count, max(newest) as newest
            from run_count_change group by 1, 2, 3
        ) c left join run_count_by_time k on {_SAME_RUN} and k.time = c.time
    )
    select c.with_soft, c.run_id, c.count + coalesce(k.count, 0) as count, greatest(c.newest, coalesce((
        select newest from run_count_by_time k force index (primary) where {_SAME_RUN} and not exists (
            select /*+ no_semijoin() */ 1 from times c where {_SAME_RUN} and c.time = k.time
        ) {_LAST}
    ), 0)) as newest
    from (
        select with_soft, run_id, sum(count) as count, max(case when total > 0 then last else 0 end) as newest
        from times group by 1, 2
    ) c left join run_count k on {_SAME_RUN}
"""


class Changes:
    """By how much the count of each run and millisecond changes."""

    def __init__(self) -> None:
        self._counts = Counter[Row]()
        self._newest: dict[Row, int] = {}

    def add(self, rows: Iterable[Row], hidden: Collection[int], sign: int) -> None:
        """Counts rows, each an entity id, a run and a revision. The `hidden` entities are soft-deleted."""
        for entity_id, run, revision in rows:
            key = entity_id in hidden, run, revision // 1000
            self._counts[key] += sign
            if revision > self._newest.get(key, 0):
                self._newest[key] = revision

    def save(self, tx: MysqlTx) -> None:
        rows = [
            (with_soft, *key[1:], count, self._newest[key])
            for key, count in self._counts.items()
            for with_soft in ((True,) if key[0] else (True, False))
            if count
        ]
        ids = tx.insert_numbered("run_count_change", _COLUMNS, rows)
        if any(it // tx.id_step % _ADDED_ONCE_IN == 0 for it in ids) and tx.try_lock(Lock.RUN_COUNTS):
            _add_changes(tx)


@contextmanager
def counting_writes(tx: MysqlTx, writes: WriteSet) -> Iterator[None]:
    """Counts what the block saves of a write set."""
    entities, changes = writes.entities, Changes()
    slots, points = replaced_slots(writes), written_points(writes)
    erased = {entities[urn].id for urn in writes.erased}
    was_hidden = hidden_among(tx, [it.id for it in entities.values() if it.has_rows or it.id in erased])
    is_hidden = was_hidden - erased
    added = [(key[0], it.run_id, it.revision) for key, it in points.items() if it]
    for urn, name in writes.written:
        entity_id, aspect = entities[urn].id, writes.aspects[urn, name]
        if aspect:
            added.append((entity_id, aspect.run_id, aspect.revision))
        if name == "status":
            (is_hidden.add if aspect and b'"removed":true' in aspect.json else is_hidden.discard)(entity_id)
    # All the rows of these go, or are hidden, or are shown again.
    whole = erased | (was_hidden ^ is_hidden)
    changes.add(_all_rows(tx, whole), was_hidden, -1)
    for table, key, keys in (("aspect", SLOT, slots), ("timeseries_point", POINT_SLOT, points)):
        changes.add(_rows(tx, table, key, [it for it in keys if it[0] not in whole]), was_hidden, -1)
    yield
    changes.add((it for it in added if it[0] not in whole), is_hidden, 1)
    changes.add(_all_rows(tx, whole), is_hidden, 1)
    changes.save(tx)


def hidden_among(tx: MysqlTx, ids: list[int]) -> set[int]:
    query = f"""
        select id from unnest(%s::int8[]) as e (id)
        straight_join aspect on entity_id = id and {IS_SOFT_DELETE}
    """
    return {entity_id for (entity_id,) in tx.fetch(query, [ids])} if ids else set()


def _all_rows(tx: MysqlTx, ids: Collection[int]) -> Iterable[Row]:
    query = rows_of("entity_id = any(%(ids)s)", "entity_id, run_id, revision", ("aspect", "timeseries_point"))
    return tx.stream(query, {"ids": list(ids)}) if ids else ()


def _rows(tx: MysqlTx, table: str, key: Columns, keys: list[Row]) -> list[Row]:
    query = (
        f"select entity_id, run_id, revision from {unnest('wanted', key)} join {table} using ({quoted(key)})"
    )
    return tx.fetch(query, arrays_of(tx, keys)) if keys else []


def _add_changes(tx: MysqlTx) -> None:
    """Moves the changes that are committed, or this transaction's, into the counts."""
    rows = tx.execute(f"select id, {quoted(_COLUMNS)} from run_count_change")
    tx.delete_rows("run_count_change", {"id": "int8"}, [it[:1] for it in rows])
    add = """
        as new on duplicate key update
        count = {0}.count + new.count, newest = greatest({0}.newest, new.newest)
    """
    tx.insert_rows("run_count_by_time", _COLUMNS, (it[1:] for it in rows), add.format("run_count_by_time"))
    _delete_emptied(tx, "run_count_by_time", _KEY, {it[1:4] for it in rows})

    run, runs = {"with_soft": "bool", "run_id": "text"}, {it[1:3] for it in rows}
    counts = ((*it[1:3], *it[4:]) for it in rows)
    tx.insert_rows("run_count", [*run, "count", "newest"], counts, add.format("run_count"))
    _delete_emptied(tx, "run_count", run, runs)
    query = f"""
        select c.*, newest from {unnest("c", run)}, lateral (
            select newest from run_count_by_time k where {_SAME_RUN} {_LAST}
        ) last
    """
    tx.update_rows("run_count", run, {"newest": "int8"}, tx.fetch(query, arrays_of(tx, runs)))


def _delete_emptied(tx: MysqlTx, table: str, key: Columns, keys: Iterable[Row]) -> None:
    query = f"select wanted.* from {unnest('wanted', key)} join {table} using ({quoted(key)}) where count = 0"
    tx.delete_rows(table, key, tx.fetch(query, arrays_of(tx, keys)))
