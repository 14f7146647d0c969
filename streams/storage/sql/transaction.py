"""What the repositories need of a connection, on either database."""

import re
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any, Protocol, TypeAlias

import orjson

Row: TypeAlias = tuple[Any, ...]
# For `%s`, or for `%(name)s`.
Parameters: TypeAlias = Sequence[Any] | Mapping[str, Any]
# Names of columns, each with PostgreSQL's name for the type of what is sent.
Columns: TypeAlias = Mapping[str, str]

# For up to so many rows, round trips and planning cost more than the work itself.
FEW_ROWS = 8
# The highest `limit` and `offset`.
MAX_ROWS = 2**63 - 1
_NAMED_PARAMETER = re.compile(r"%\((\w+)\)s")


class Lock(IntEnum):
    """The locks that belong to no row."""

    MIGRATION = 0x5354_0001
    RELAY = 0x5354_0002
    REGISTRY = 0x5354_0003
    SUBMISSION = 0x5354_0004
    DATAFLOWS = 0x5354_0006
    RUN_COUNTS = 0x5354_0007  # on PostgreSQL, a trigger has a lock of its own
    INDEX_BUILD = 0x5354_0501


class Result(Protocol):
    @property
    def rowcount(self) -> int:
        """How many rows were read, or matched an update or a delete. It says nothing of an upsert."""

    def __iter__(self) -> Iterator[Row]: ...

    def fetchone(self) -> Row | None: ...

    def fetchall(self) -> list[Row]: ...


class Tx(Protocol):
    """A connection, as a rule inside a transaction. An error in any method leaves that to be rolled back."""

    def execute(self, query: str, parameters: Parameters | None = None, /) -> Result: ...

    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None: ...

    def fetch(self, query: str, parameters: Parameters) -> list[Row]:
        """Runs a query that gives many rows, or long values."""

    def stream(self, query: str, parameters: Parameters) -> Generator[Row, None, None]:
        """Yields rows as they arrive. Close it before the next statement."""

    def defer(self, statement: str, parameters: Sequence[object] = ()) -> None:
        """Has a statement sent with the next one, which raises its error, if any.

        It may be prepared, with one plan for all parameters: it must be one of few texts and touch few rows.
        """

    def look_up(self, statement: str, parameters: Sequence[object] = ()) -> list[Row]:
        """Runs a statement that `defer` would take at once, and gives its rows."""

    def array(self, values: Sequence[object]) -> object:
        """Makes the parameter for `%s::kind[]` that is quickest to send. A plain list does as well."""

    def insert_rows(self, table: str, columns: Columns, rows: Iterable[Sequence[object]]) -> None:
        """Inserts any number of rows. UTF-8 bytes go into text as `bytea`."""

    def insert_numbered(self, table: str, columns: Columns, rows: Sequence[Sequence[object]]) -> list[int]:
        """Inserts rows, and gives the ids that they got."""

    def skip_used_ids(self, table: str) -> None:
        """Has new ids begin after the rows that were inserted with ids of their own."""

    def lock_rows(self, table: str, key: Columns, keys: Sequence[Row], selected: str) -> list[Row]:
        """Locks the rows with these keys, in the keys' order and no others, and reads them."""

    def update_rows(self, table: str, key: Columns, changed: Columns, rows: Sequence[Row]) -> None:
        """Updates by key. Each of `rows` has a key and then the new values."""

    def delete_rows(self, table: str, key: Columns, keys: Sequence[Row]) -> None:
        """Deletes by the primary key, or by its first columns."""

    def delete_where(self, table: str, condition: str, parameters: Parameters) -> None:
        """Deletes the rows that met a condition as it began, and waits for no others."""

    def take(self, table: str, clauses: str, parameters: Parameters, returning: str = "1") -> list[Row]:
        """Deletes and reads the rows that `where`, `order by` and `limit` select. It skips locked ones."""

    def take_lock(self, lock: Lock, name: str = "") -> None:
        """Waits for a lock, and holds it until the transaction ends. Two names may share one."""

    def try_lock(self, lock: Lock) -> bool:
        """Takes a lock if it is free and the server takes writes."""

    def prefer_indexes(self) -> None:
        """Says that the transaction only looks up keys. During a bulk load a planner might scan."""

    def backdate(self, time: int) -> None:
        """Sets `write_time()`, in µs. It dates runs, failures, receipts and reports."""

    def begin(self, snapshot: bool = False) -> None:
        """Begins a transaction. A snapshot is read-only, and any other sees each commit."""

    def end(self, discard: bool) -> None:
        """Commits, or with `discard` rolls back, once what was deferred has succeeded."""

    def abort(self) -> None:
        """Rolls back whatever is open, or else closes the connection. It raises no error of its own."""


class Repository:
    """The base of each port's implementation: it runs its SQL in one transaction."""

    def __init__(self, tx: Tx) -> None:
        self.tx = tx

    def scalar(self, query: str, parameters: Parameters | None = None) -> Any:
        """Gives the first column of the first row, or None if there is no row."""
        row = self.tx.execute(query, parameters).fetchone()
        return row[0] if row else None

    def clock(self) -> int:
        return int(self.scalar(f"select {CLOCK}"))


# The database's time, in µs.
CLOCK = "cast(extract(epoch from clock_timestamp()) * 1000000 as bigint)"


def read_rows(tx: Tx, query: str, parameters: Sequence[object], count: int) -> list[Row]:
    """Runs a query for about `count` keys. For a few, it keeps its plan."""
    return tx.look_up(query, parameters) if count <= FEW_ROWS else tx.fetch(query, parameters)


def look_up_named(tx: Tx, query: str, parameters: Mapping[str, Any]) -> list[Any]:
    """Runs a query that only probes, with a kept plan, as `look_up` does for `%s`."""
    names = _NAMED_PARAMETER.findall(query)
    return tx.look_up(_NAMED_PARAMETER.sub("%s", query), [parameters[name] for name in names])


def unnest(alias: str, columns: Columns) -> str:
    """A table made of parameters, which `arrays_of` gives."""
    kinds = ", ".join(f"%s::{kind}[]" for kind in columns.values())
    return f"unnest({kinds}) as {alias} ({quoted(columns)})"


def arrays_of(tx: Tx, rows: Iterable[Sequence[object]]) -> list[object]:
    """Makes a parameter of each column. There must be a row."""
    return list(map(tx.array, zip(*rows, strict=True)))


def quoted(columns: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in columns)


def json_array(values: Iterable[object]) -> str:
    """Makes one JSON parameter of a list, which may hold pairs."""
    return orjson.dumps(list(values)).decode()
