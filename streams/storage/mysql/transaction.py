"""Bulk statements and locks, as MySQL has them.

InnoDB waits for every locked row that a statement looks at, whether it matches or not. So rows are changed
by a join from their keys, which reads no others whatever the planner thinks of a small table.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice

from streams.storage.mysql.connection import BATCH_BYTES, Connection
from streams.storage.mysql.dialect import WRITE_TIME, json_table, respelt
from streams.storage.mysql.values import literal
from streams.storage.sql.transaction import Columns, Lock, Parameters, Row, quoted

# The rows that `advisory_lock` has for each lock.
_LOCK_PARTS = 256
_KEYS_AT_ONCE = 2_000
# Enough to save most round trips, while the server plans only a few queries at once.
_UNION_BYTES = 16 * 1024
# A column's default cannot read the session's `write_time`.
_DATED = {
    "run_entity": "written_at",
    "failure": "failed_at",
    "receipt": "created_at",
    "alation_job": "finished_at",
}
# The index of a table and a key's first column, where it is not the primary key.
_INDEXES = {("asserter", "id"): "by_id", ("entity", "id"): "by_id", ("aspect_mark", "entity_id"): "by_aspect"}
# Where it is not `id`.
_PRIMARY_KEYS = {
    "asserter": "urn",
    "awaited_sibling": "entity_id, sibling_id",
    "entity": "urn",
    "large_value": "digest",
    "lost_range": 'consumer_group, topic_id, "partition", first_offset',
    "openlineage_state": '"key"',
    "process": "host, pid",
    "refused_document": "urn",
    "worker": "host, pid, role",
}


class MysqlTx(Connection):
    """The `Tx` of MySQL."""

    def array(self, values: Sequence[object]) -> object:
        return values

    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        for row in rows:
            self.defer(statement, row)

    def fetch_together(self, queries: Iterable[tuple[str, Parameters]]) -> list[Row]:
        """Runs queries that have the same columns, many in one statement."""
        rows, bound = list[Row](), (respelt(query).bind(parameters) for query, parameters in queries)
        for statement in bound:
            while len(statement) < _UNION_BYTES and (query := next(bound, None)):
                statement += b" union all " + query
            self.queue(statement, takes_locks=False)
            rows += self.send()
        return rows

    def insert_rows(
        self, table: str, columns: Iterable[str], rows: Iterable[Sequence[object]], ending: str = ""
    ) -> None:
        """`ending` may say what to do `on duplicate key`."""
        for statement in _inserts(table, columns, rows, ending):
            self.queue(statement)

    def insert_numbered(self, table: str, columns: Columns, rows: Sequence[Sequence[object]]) -> list[int]:
        ids = list[int]()
        for statement in _inserts(table, columns, rows):
            self.queue(statement)
            result = self.send()
            # One statement's rows get consecutive ids, since their number is known beforehand.
            ids += range(result.first_id, result.first_id + result.rowcount * self.id_step, self.id_step)
        return ids

    def skip_used_ids(self, table: str) -> None:
        """InnoDB does so by itself."""

    def lock_rows(self, table: str, key: Columns, keys: Sequence[Row], selected: str) -> list[Row]:
        rows = list[Row]()
        for joined in _joins(table, key, {}, sorted(keys)):
            self.queue(b"select %b from %b for update of t" % (selected.encode(), joined))
            rows += self.send()
        return rows

    def update_rows(self, table: str, key: Columns, changed: Columns, rows: Sequence[Row]) -> None:
        new = ", ".join(f't."{name}" = given_{name}' for name in changed).encode()
        for joined in _joins(table, key, changed, rows):
            self.queue(b"update %b set %b" % (joined, new))

    def delete_rows(self, table: str, key: Columns, keys: Sequence[Row]) -> None:
        for joined in _joins(table, key, {}, keys):
            self.queue(b"delete t from " + joined)

    def delete_where(self, table: str, condition: str, parameters: Parameters) -> None:
        self._delete_selected(table, f"where {condition}", parameters, "1")

    def take(self, table: str, clauses: str, parameters: Parameters, returning: str = "1") -> list[Row]:
        return self._delete_selected(table, f"{clauses} for update skip locked", parameters, returning)

    def take_lock(self, lock: Lock, name: str = "") -> None:
        self._lock(lock, zlib.crc32(name.encode()) % _LOCK_PARTS, "")

    def try_lock(self, lock: Lock) -> bool:
        return self._lock(lock, 0, "skip locked")

    def prefer_indexes(self) -> None:
        """The session always does."""

    def backdate(self, time: int) -> None:
        self.defer("set @write_time = %s", [datetime.fromtimestamp(0, UTC) + timedelta(microseconds=time)])
        self.at_end("set @write_time = null")

    def _delete_selected(self, table: str, clauses: str, parameters: Parameters, returning: str) -> list[Row]:
        key = _PRIMARY_KEYS.get(table, "id")
        names = key.split(", ")
        rows = self.execute(f"select {key}, {returning} from {table} {clauses}", parameters)
        for start in range(0, len(rows), _KEYS_AT_ONCE):
            keys = b",".join(_tuple(it[: len(names)]) for it in rows[start : start + _KEYS_AT_ONCE])
            self.queue(f"delete t from {table} t force index (primary) where ({key}) in (%b)".encode() % keys)
        return [row[len(names) :] for row in rows]

    def _lock(self, lock: Lock, part: int, option: str) -> bool:
        query = f"select 1 from advisory_lock where name = %s and part = %s for update {option}"
        return bool(self.execute(query, [lock.name, part]))


def _tuple(row: Iterable[object]) -> bytes:
    return b"(%b)" % b",".join(map(literal, row))


def _inserts(
    table: str, columns: Iterable[str], rows: Iterable[Sequence[object]], ending: str = ""
) -> Iterator[bytes]:
    names, template = quoted(columns), b"(%b)"
    if dated := _DATED.get(table):
        names, template = f"{names}, {dated}", b"(%%b,%b)" % WRITE_TIME.encode()
    statement = f"insert into {table} ({names}) values %b {ending}".encode()
    values, size = list[bytes](), 0
    for row in rows:
        written = template % b",".join(map(literal, row))
        if values and size + len(written) > BATCH_BYTES:
            yield statement % b",".join(values)
            values, size = [], 0
        values.append(written)
        size += len(written)
    if values:
        yield statement % b",".join(values)


def _joins(table: str, key: Columns, others: Columns, rows: Iterable[Row]) -> Iterator[bytes]:
    """Joins the table `t` to some of the rows at a time, whose columns' names start with `given_`."""
    given = json_table("given", {f"given_{name}": kind for name, kind in {**key, **others}.items()})
    index = _INDEXES.get((table, next(iter(key))), "primary")
    same = " and ".join(f't."{name}" = given_{name}' for name in key)
    joined = given + f" straight_join {table} t force index ({index}) on {same}".encode()
    rows = iter(rows)
    while some := list(islice(rows, _KEYS_AT_ONCE)):
        yield joined % literal(some)
