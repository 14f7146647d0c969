"""Sends many rows or values in one statement."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice

import orjson
from psycopg.types.string import BytesBinaryDumper

from streams.storage.postgres.database import Tx
from streams.storage.postgres.pipelining import Row

# For up to so many rows, round trips and planning cost more than the work itself.
FEW_ROWS = 8
_PREFER_INDEXES = """
    select set_config('enable_seqscan', 'off', true), set_config('enable_hashjoin', 'off', true),
        set_config('enable_mergejoin', 'off', true)
"""


def copy_rows(tx: Tx, table: str, columns: Mapping[str, str], rows: Iterable[Sequence[object]]) -> None:
    """Inserts with binary COPY, or a few rows with deferred statements.

    `columns` gives the types as sent: UTF-8 bytes go into text as `bytea`.
    """
    rows = iter(rows)
    first = list(islice(rows, FEW_ROWS + 1))
    if len(first) <= FEW_ROWS:
        values = ", ".join(["%s"] * len(columns))
        insert = f"insert into {table} ({', '.join(columns)}) overriding system value values ({values})"
        for row in first:
            tx.defer(insert, row)
        return
    cursor = tx.cursor()
    cursor.adapters.register_dumper(None, BytesBinaryDumper)  # in C, where the default for bytea is in Python
    with cursor.copy(f"copy {table} ({', '.join(columns)}) from stdin (format binary)") as copy:
        copy.set_types(list(columns.values()))
        write_row = copy.write_row
        for row in chain(first, rows):
            write_row(row)


def change_rows(tx: Tx, statement: str, parameters: Sequence[object], count: int) -> None:
    """Runs a statement that changes about `count` rows. For a few, it is deferred."""
    if count <= FEW_ROWS:
        tx.defer(statement, parameters)
    else:
        tx.execute(statement, parameters)


def read_rows(tx: Tx, query: str, parameters: Sequence[object], count: int) -> list[Row]:
    """Runs a query for about `count` keys. For a few, it keeps its plan."""
    if count <= FEW_ROWS:
        return tx.look_up(query, parameters)
    return tx.execute(query, parameters, binary=True).fetchall()


def array_of(values: Sequence[object]) -> str | list[object]:
    """Makes a parameter for `%s::kind[]` of texts, numbers or booleans, ten times as fast as the driver."""
    with suppress(orjson.JSONEncodeError):
        # With nothing to escape, PostgreSQL's syntax for an array is JSON's but for the brackets.
        if "\\" not in (text := orjson.dumps(values).decode()):
            return f"{{{text[1:-1]}}}"
    return list(values)


def json_array(values: Iterable[object]) -> str:
    """Makes one JSON parameter of a list, which may hold pairs."""
    return orjson.dumps(list(values)).decode()


def prefer_indexes(tx: Tx) -> None:
    """Makes a transaction that only looks up keys use indexes. During a bulk load the planner would scan."""
    tx.defer(_PREFER_INDEXES)


def skip_used_ids(tx: Tx, table: str) -> None:
    """Moves a table's sequence past the rows that were inserted with ids of their own."""
    sequence = f"pg_get_serial_sequence('{table}', 'id')"
    tx.execute(f"select setval({sequence}, greatest(max(id), nextval({sequence}) - 1, 1)) from {table}")
