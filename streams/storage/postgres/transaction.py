"""Bulk statements, lists as parameters, and locks, as PostgreSQL has them."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice

import orjson
from psycopg import capabilities
from psycopg.types.string import BytesBinaryDumper

from streams.storage.postgres.connection import Connection
from streams.storage.sql.transaction import (
    FEW_ROWS,
    Columns,
    Lock,
    Parameters,
    Row,
    arrays_of,
    quoted,
    unnest,
)

_STREAMED_AT_ONCE = 8
_PREFER_INDEXES = """
    select set_config('enable_seqscan', 'off', true), set_config('enable_hashjoin', 'off', true),
        set_config('enable_mergejoin', 'off', true)
"""


def array_of(values: Sequence[object]) -> str | list[object]:
    """Makes a parameter for `%s::kind[]` of texts, numbers or booleans, ten times as fast as the driver."""
    with suppress(orjson.JSONEncodeError):
        # With nothing to escape, PostgreSQL's syntax for an array is JSON's but for the brackets.
        if "\\" not in (text := orjson.dumps(values).decode()):
            return f"{{{text[1:-1]}}}"
    return list(values)


class PostgresTx(Connection):
    """The `Tx` of PostgreSQL."""

    def array(self, values: Sequence[object]) -> object:
        return array_of(values)

    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        self.cursor().executemany(statement, rows)

    def fetch(self, query: str, parameters: Parameters) -> list[Row]:
        return self.execute(query, parameters, binary=True).fetchall()

    def stream(self, query: str, parameters: Parameters) -> Generator[Row, None, None]:
        size = _STREAMED_AT_ONCE if capabilities.has_stream_chunked() else 1
        yield from self.cursor().stream(query, parameters, binary=True, size=size)

    def insert_rows(self, table: str, columns: Columns, rows: Iterable[Sequence[object]]) -> None:
        """Inserts with binary COPY, or a few rows with deferred statements."""
        rows = iter(rows)
        first = list(islice(rows, FEW_ROWS + 1))
        if len(first) <= FEW_ROWS:
            values = ", ".join(["%s"] * len(columns))
            insert = f"insert into {table} ({', '.join(columns)}) overriding system value values ({values})"
            for row in first:
                self.defer(insert, row)
            return
        cursor = self.cursor()
        cursor.adapters.register_dumper(None, BytesBinaryDumper)  # in C; the default for bytea is in Python
        with cursor.copy(f"copy {table} ({', '.join(columns)}) from stdin (format binary)") as copy:
            copy.set_types(list(columns.values()))
            write_row = copy.write_row
            for row in chain(first, rows):
                write_row(row)

    def insert_numbered(self, table: str, columns: Columns, rows: Sequence[Sequence[object]]) -> list[int]:
        drawn = self.execute(
            f"select nextval({_sequence_of(table)}) from generate_series(1, %s)", [len(rows)]
        )
        ids = [number for (number,) in drawn]
        self.insert_rows(table, {"id": "int8", **columns}, ((ids[at], *row) for at, row in enumerate(rows)))
        return ids

    def skip_used_ids(self, table: str) -> None:
        sequence = _sequence_of(table)
        self.execute(f"select setval({sequence}, greatest(max(id), nextval({sequence}) - 1, 1)) from {table}")

    def lock_rows(self, table: str, key: Columns, keys: Sequence[Row], selected: str) -> list[Row]:
        query = f"""
            select {selected} from {table} where ({quoted(key)}) in (select * from {unnest("wanted", key)})
            order by {quoted(key)} for update
        """
        return self.look_up(query, arrays_of(self, keys)) if keys else []

    def update_rows(self, table: str, key: Columns, changed: Columns, rows: Sequence[Row]) -> None:
        new = ", ".join(f"{name} = given.{name}" for name in changed)
        given = unnest("given", {**key, **changed})
        self._change(f"update {table} t set {new} from {given} where {_is_given(key)}", rows)

    def delete_rows(self, table: str, key: Columns, keys: Sequence[Row]) -> None:
        self._change(f"delete from {table} t using {unnest('given', key)} where {_is_given(key)}", keys)

    def delete_where(self, table: str, condition: str, parameters: Parameters) -> None:
        self.execute(f"delete from {table} where {condition}", parameters)

    def take(self, table: str, clauses: str, parameters: Parameters, returning: str = "1") -> list[Row]:
        query = f"""
            delete from {table} where ctid = any(array(
                select ctid from {table} {clauses} for update skip locked
            )) returning {returning}
        """
        return self.fetch(query, parameters)

    def take_lock(self, lock: Lock, name: str = "") -> None:
        if name:
            self.execute("select pg_advisory_xact_lock(%s::int, hashtext(%s))", [int(lock), name])
        else:
            self.execute("select pg_advisory_xact_lock(%s)", [int(lock)])

    def try_lock(self, lock: Lock) -> bool:
        query = "select not current_setting('transaction_read_only')::bool and pg_try_advisory_xact_lock(%s)"
        return bool(self.look_up(query, [int(lock)])[0][0])

    def prefer_indexes(self) -> None:
        self.defer(_PREFER_INDEXES)

    def backdate(self, time: int) -> None:
        query = """
            select set_config('streams.write_time', (to_timestamp(0) + %s * interval '1 us')::text, true)
        """
        self.execute(query, [time])

    def _change(self, statement: str, rows: Sequence[Row]) -> None:
        if len(rows) > FEW_ROWS:
            self.execute(statement, arrays_of(self, rows))
        elif rows:
            self.defer(statement, arrays_of(self, rows))


def _is_given(key: Columns) -> str:
    return " and ".join(f"t.{name} = given.{name}" for name in key)


def _sequence_of(table: str) -> str:
    return f"pg_get_serial_sequence('{table}', 'id')"
