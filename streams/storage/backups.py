"""Backup and restore of the database that a URL names. Only that database's driver is imported."""

import tempfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from streams.errors import BadRequest, needs_extra
from streams.storage.opening import MYSQL, POSTGRESQL, server_of

_FIRST_BYTES = {POSTGRESQL: b"PGDMP", MYSQL: b"-- MySQL dump"}


class _Adapter(Protocol):
    def dump(self, programs: Path, database_url: str, file: Path) -> None: ...

    def staged(self, programs: Path, database_url: str, file: Path) -> AbstractContextManager[str]: ...

    def holds_catalogue(self, database_url: str) -> bool: ...

    def swap_in(self, database_url: str, staged_url: str) -> None: ...


def dump(programs: Path, database_url: str, file: Path) -> None:
    """Write one consistent snapshot, while writers run. The file appears only once it is whole.

    `programs` is the folder of the database's own tools.
    """
    try:
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=f".{file.name}.partial-") as folder:
            draft = Path(folder, "dump")
            draft.touch(mode=0o600)
            _adapter(database_url).dump(programs, database_url, draft)
            draft.replace(file)
    except OSError as error:
        raise BadRequest(f"cannot write {file}: {error.strerror}") from None


@contextmanager
def staged(programs: Path, database_url: str, file: Path) -> Iterator[str]:
    """Load a dump into a new database and yield its address, so that a damaged file harms nothing.

    That database always has the same name, so it replaces what a killed restore left. Run one at a time.
    """
    ours, adapter = server_of(database_url), _adapter(database_url)
    if (theirs := _server_that_wrote(file)) not in (None, ours):
        raise BadRequest(
            f"{file} is a backup of {theirs}, and this stack runs {ours}. Restore it on a stack that runs"
            f" {theirs}; `streams export` and `streams ingest` move a catalogue from one to the other"
        )
    with adapter.staged(programs, database_url, file) as staged_url:
        if not adapter.holds_catalogue(staged_url):
            raise BadRequest(f"{file} is a dump of some other database: it holds no catalogue")
        yield staged_url


def swap_in(database_url: str, staged_url: str) -> None:
    """Give the staged database the place of the one that the URL names."""
    _adapter(database_url).swap_in(database_url, staged_url)


def _server_that_wrote(file: Path) -> str | None:
    if not file.is_file():
        raise BadRequest(f"cannot read {file}: there is no such file")
    try:
        with file.open("rb") as opened:
            start = opened.read(4096)
    except OSError as error:
        raise BadRequest(f"cannot read {file}: {error.strerror}") from None
    with suppress(zlib.error):  # it is not gzip's
        start = zlib.decompressobj(wbits=31).decompress(start, 100)
    return next((server for server, first in _FIRST_BYTES.items() if start.startswith(first)), None)


def _adapter(database_url: str) -> _Adapter:
    if server_of(database_url) == MYSQL:
        with needs_extra("mysql", "a stack on MySQL"):
            from streams.storage.mysql import backup as mysql

        return mysql
    from streams.storage.postgres import backup as postgres

    return postgres
