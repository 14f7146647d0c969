"""Reads the statements of a file that mysqldump wrote, with or without gzip."""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from streams.errors import Fatal

_GZIP = b"\x1f\x8b"
_FIRST_LINE, _LAST_LINE = b"-- MySQL dump", b"-- Dump completed"


def statements(file: Path) -> Iterator[tuple[int, bytes]]:
    """Yields each statement with the number of its last line. A cut or damaged file raises `Fatal`."""
    try:
        with file.open("rb") as raw:
            lines = gzip.GzipFile(fileobj=raw) if raw.peek().startswith(_GZIP) else raw
            if not lines.readline(1000).startswith(_FIRST_LINE):
                raise Fatal(f"{file} is not a backup: it does not begin as mysqldump's files do")
            yield from _split(lines, file)
    except (OSError, EOFError, zlib.error) as error:
        raise Fatal(f"{file} is damaged: {error}") from None


def _split(lines: Iterable[bytes], file: Path) -> Iterator[tuple[int, bytes]]:
    held: list[bytes] = []
    for number, line in enumerate(lines, 2):
        held.append(line)
        if line.endswith(b";\n"):  # mysqldump escapes each line break inside a value
            yield number, b"".join(held)
            held = []
    if not b"".join(held).strip().startswith(_LAST_LINE):
        raise Fatal(f"{file} is cut short: it does not end as mysqldump's files do")
