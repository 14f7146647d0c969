"""Packs files to be sent for a plan. It needs no service."""

import zlib
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from streams.errors import BadRequest
from streams.model.queries.plan import PlanLimits, SentFile, over_limit
from streams.service.files.sources import GZIP_MAGIC, Source, find_sources

_CHUNK_BYTES = 1024 * 1024
_GZIP = zlib.MAX_WBITS + 16


def packed(paths: Iterable[Path], limit: int = PlanLimits().text_bytes) -> list[SentFile]:
    """Gzips each file that is not gzipped yet. Too many bytes are refused before any is sent."""
    files, room = [], limit
    for source in find_sources(paths):
        content, size = _gzipped(source, room) if (source.size or 0) <= room else (b"", room + 1)
        if (room := room - size) < 0:
            raise over_limit("bytes of files, once unpacked", limit)
        files.append(SentFile(source.name, content))
    return files


def _gzipped(source: Source, room: int) -> tuple[bytes, int]:
    """Also gives how many bytes were read. It stops once those are more than `room`."""
    parts, size, packer = [], 0, zlib.compressobj(1, wbits=_GZIP)
    try:
        with source.open() as raw:
            first = raw.read(_CHUNK_BYTES)
            is_packed = first.startswith(GZIP_MAGIC)
            for chunk in chain([first], iter(lambda: raw.read(_CHUNK_BYTES), b"")):
                parts.append(chunk if is_packed else packer.compress(chunk))
                if (size := size + len(chunk)) > room:
                    break
    except OSError as error:
        raise BadRequest(f"{source.name}: cannot be read: {error.strerror}") from None
    return b"".join(parts) + (b"" if is_packed else packer.flush()), size
