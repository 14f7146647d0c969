"""Prints text, tables and JSON. Metadata is never read as Rich markup."""

import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from typing import Annotated

import orjson
import typer
from rich.console import Console
from rich.table import Column, Table

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# Lines are left for the terminal to wrap, so that a URN or a path can be copied whole.
_console = partial(Console, markup=False, highlight=False, emoji=False, soft_wrap=True)
out, err = _console(), _console(stderr=True)


def print_json(value: object, **more: object) -> None:
    """Prints a value, which may be or hold Structs. `more` adds fields to a Struct or replaces them."""
    from msgspec import to_builtins

    fields = to_builtins(value) | more if more else value
    sys.stdout.flush()
    sys.stdout.buffer.write(orjson.dumps(fields, to_builtins, orjson.OPT_INDENT_2) + b"\n")
    sys.stdout.buffer.flush()


def print_table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    columns = (Column(heading, overflow="fold") for heading in headings)
    table = Table(*columns, box=None, header_style="bold", pad_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else str(cell) for cell in row))
    # A pipe has no width, and a folded URN cannot be found with grep.
    (out if out.is_terminal else _console(width=100_000)).print(table, soft_wrap=False)


def print_error(message: str) -> None:
    err.print(f"error: {message}", style="red")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def show_time(millis: int) -> str:
    return datetime.fromtimestamp(millis / 1000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
