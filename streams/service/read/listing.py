"""Look-ups, lists and counts in the store. `patterns` are a caller's URN patterns; None is no limit."""

from collections.abc import Sequence

from streams.errors import BadRequest
from streams.model.pipeline.records import StoredAspect
from streams.service.backend import Backend

_LAST_VERSION = 2**62


def read_aspect(backend: Backend, urn: str, aspect: str, version: int = 0) -> StoredAspect | None:
    """Reads a version of an aspect: 1 is the first, 0 the current one, and -1 the one before that."""
    if abs(version) > _LAST_VERSION:
        return None
    with backend.storage.unit_of_work() as work:
        return work.versions.read_one(urn, aspect, version)


def list_urns(
    backend: Backend, entity_type: str, start: int, count: int, patterns: Sequence[str] | None
) -> tuple[int, list[str]]:
    with backend.storage.snapshot() as work:
        return work.entities.page_of_type(entity_type, start, count, patterns)


def column_entities(backend: Backend, urns: Sequence[str]) -> dict[str, list[str]]:
    with backend.storage.unit_of_work() as work:
        return work.entities.columns_of(urns)


def count_aspects(backend: Backend, aspect: str, like: str, patterns: Sequence[str] | None) -> int:
    check_like(like)
    with backend.storage.unit_of_work() as work:
        return work.aspects.count_named(aspect, like, patterns)


def check_like(like: str) -> None:
    if (len(like) - len(like.rstrip("\\"))) % 2:
        raise BadRequest("urnLike cannot end in a backslash that escapes nothing")
