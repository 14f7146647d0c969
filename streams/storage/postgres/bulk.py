"""Many rows in one statement."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import orjson
from psycopg.types.string import BytesBinaryDumper

from streams.storage.postgres.database import Tx


def copy_rows(tx: Tx, table: str, columns: Mapping[str, str], rows: Iterable[Sequence[object]]) -> None:
    """Binary COPY. `columns` gives each one's type as sent; UTF-8 bytes go into a text column as `bytea`."""
    cursor = tx.cursor()
    cursor.adapters.register_dumper(None, BytesBinaryDumper)  # in C, where the default for bytea is in Python
    with cursor.copy(f"copy {table} ({', '.join(columns)}) from stdin (format binary)") as copy:
        copy.set_types(list(columns.values()))
        write_row = copy.write_row
        for row in rows:
            write_row(row)


def array_of(values: Sequence[object]) -> str | list[object]:
    """A parameter for `%s::kind[]`, of texts, numbers or booleans. The driver is ten times as slow at it."""
    with suppress(orjson.JSONEncodeError):
        # With nothing to escape, PostgreSQL's syntax for an array is JSON's but for the brackets.
        if "\\" not in (text := orjson.dumps(values).decode()):
            return f"{{{text[1:-1]}}}"
    return list(values)


def prefer_indexes(tx: Tx) -> None:
    """For a transaction that only looks up keys. During a bulk load the planner would scan instead."""
    tx.execute(
        "set local enable_seqscan = off; set local enable_hashjoin = off; set local enable_mergejoin = off"
    )
