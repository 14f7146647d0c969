"""Sends many rows or values in one statement."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import orjson
from psycopg.types.string import BytesBinaryDumper

from streams.storage.postgres.database import Tx


def copy_rows(tx: Tx, table: str, columns: Mapping[str, str], rows: Iterable[Sequence[object]]) -> None:
    """Inserts with binary COPY. `columns` gives the types as sent: UTF-8 bytes go into text as `bytea`."""
    cursor = tx.cursor()
    cursor.adapters.register_dumper(None, BytesBinaryDumper)  # in C, where the default for bytea is in Python
    with cursor.copy(f"copy {table} ({', '.join(columns)}) from stdin (format binary)") as copy:
        copy.set_types(list(columns.values()))
        write_row = copy.write_row
        for row in rows:
            write_row(row)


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
    tx.execute(
        "set local enable_seqscan = off; set local enable_hashjoin = off; set local enable_mergejoin = off"
    )


def skip_used_ids(tx: Tx, table: str) -> None:
    """Moves a table's sequence past the rows that were inserted with ids of their own."""
    sequence = f"pg_get_serial_sequence('{table}', 'id')"
    tx.execute(f"select setval({sequence}, greatest(max(id), nextval({sequence}) - 1, 1)) from {table}")
