"""Writes a file of records, which appears only once it is whole."""

import gzip
import io
import os
import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from streams.errors import StreamsError
from streams.service.files.sources import LINES_SUFFIXES, plain_name

STANDARD_OUTPUT = Path("-")


def write_records(path: Path, records: Iterable[bytes]) -> None:
    """Writes a JSON array or JSON Lines, gzipped or not, as the file's name says."""
    parts = _as_lines(records) if plain_name(path).endswith(LINES_SUFFIXES) else _as_array(records)
    try:
        with _whole_or_absent(path) as file:
            if path.name.lower().endswith(".gz"):
                with io.BufferedWriter(gzip.GzipFile("", "wb", 3, file), 256 * 1024) as zipped:
                    zipped.writelines(parts)
            else:
                file.writelines(parts)
    except OSError as error:
        raise StreamsError(f"cannot write {path}: {error.strerror}") from None


def _as_lines(records: Iterable[bytes]) -> Iterator[bytes]:
    return (record + b"\n" for record in records)


def _as_array(records: Iterable[bytes]) -> Iterator[bytes]:
    yield b"["
    for number, record in enumerate(records):
        yield (b",\n" if number else b"\n") + record
    yield b"\n]\n"


@contextmanager
def _whole_or_absent(path: Path) -> Iterator[BinaryIO]:
    if path == STANDARD_OUTPUT:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        with path.open("wb") as device:
            yield device
    else:
        with _replacing(path.resolve()) as file:
            yield file


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    partial = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
