"""Reads entities and their versions."""

from collections.abc import Collection, Iterable

from streams.model.pipeline.records import Entity, StoredAspect
from streams.service.backend import Backend


def get_entities(
    backend: Backend, urns: Iterable[str], aspects: Collection[str] | None = None, latest_points: bool = False
) -> dict[str, Entity]:
    """Reads those that exist, soft-deleted ones too, in one snapshot and a fixed number of queries."""
    with backend.storage.snapshot() as work:
        entities = work.entities.read(urns, aspects, latest_points)
        bare = [urn for urn, entity in entities.items() if not entity.aspects]
        present = work.entities.presence(bare) if bare else {}
    return {urn: entity for urn, entity in entities.items() if entity.aspects or present.get(urn)}


def existing_urns(backend: Backend, urns: Iterable[str]) -> set[str]:
    with backend.storage.unit_of_work() as work:
        return {urn for urn, present in work.entities.presence(urns).items() if present}


def get_versions(
    backend: Backend, urn: str, aspects: Collection[str] | None = None
) -> dict[str, list[StoredAspect]]:
    """Reads each aspect's kept versions, oldest first, ending with the current one."""
    with backend.storage.unit_of_work() as work:
        return work.versions.read_all(urn, aspects)
