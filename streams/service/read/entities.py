"""Reads, lists and counts entities and their aspects. `patterns` are a token's; None is no limit."""

from collections.abc import Collection, Iterable, Sequence

from streams.errors import BadRequest
from streams.model.pipeline.records import Entity, StoredAspect
from streams.service.backend import Backend

_LAST_VERSION = 2**62


def get_entities(
    backend: Backend, urns: Iterable[str], aspects: Collection[str] | None = None, latest_points: bool = False
) -> dict[str, Entity]:
    """Reads those that exist, soft-deleted ones too, at one moment and in a fixed number of queries."""
    if not latest_points:
        return backend.storage.read(lambda work: work.entities.read(urns, aspects, tombstones=False))
    with backend.storage.snapshot() as work:
        return work.entities.read(urns, aspects, latest_points, tombstones=False)


def existing_urns(backend: Backend, urns: Iterable[str]) -> set[str]:
    presence = backend.storage.read(lambda work: work.entities.presence(urns))
    return {urn for urn, present in presence.items() if present}


def get_versions(
    backend: Backend, urn: str, aspects: Collection[str] | None = None
) -> dict[str, list[StoredAspect]]:
    """Reads each aspect's kept versions, oldest first, ending with the current one."""
    with backend.storage.unit_of_work() as work:
        return work.versions.read_all(urn, aspects)


def read_aspect(backend: Backend, urn: str, aspect: str, version: int = 0) -> StoredAspect | None:
    """Reads a version of an aspect: 1 is the first, 0 the current one, and -1 the one before that."""
    if abs(version) > _LAST_VERSION:
        return None
    return backend.storage.read(lambda work: work.versions.read_one(urn, aspect, version))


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
