"""Reads the search parameters that Rest.li and OpenAPI share: Lucene syntax, and slices of a scroll."""

import re
import zlib
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query

from streams.errors import BadRequest

_LUCENE_SYNTAX = re.compile(r"(?:^|[\s(+-])(?!urn:)[\w.]+:\S|\s(?:AND|OR|NOT)\s")


def is_structured(text: str) -> bool:
    """Whether the text uses Lucene's syntax. DataHub assumes so, but plain words find more as text."""
    return _LUCENE_SYNTAX.search(text) is not None


@dataclass(frozen=True)
class Slice:
    """One of several scrolls that run side by side and together give each result once."""

    number: int
    count: int

    def holds(self, urn: str) -> bool:
        return zlib.crc32(urn.encode()) % self.count == self.number


async def _slice(
    number: Annotated[int, Query(alias="sliceId", ge=0)] = 0,
    count: Annotated[int, Query(alias="sliceMax", ge=1)] = 1,
) -> Slice:
    if number >= count:
        raise BadRequest("sliceId must be less than sliceMax")
    return Slice(number, count)


SliceParams = Annotated[Slice, Depends(_slice)]
