"""Reading the store."""

from collections.abc import Collection, Iterable

from streams.model.pipeline.records import Entity, StoredAspect
from streams.service.backend import Backend
from streams.storage.postgres.entities import reads


def get_entities(
    backend: Backend, urns: Iterable[str], aspects: Collection[str] | None = None, latest_points: bool = False
) -> dict[str, Entity]:
    """Those that exist, soft-deleted ones too, in one snapshot and a fixed number of queries."""
    with backend.db.snapshot() as tx:
        entities = reads.read_entities(tx, urns, aspects, latest_points)
        bare = [urn for urn, entity in entities.items() if not entity.aspects]
        present = reads.present_urns(tx, bare) if bare else set()
    return {urn: entity for urn, entity in entities.items() if entity.aspects or urn in present}


def existing_urns(backend: Backend, urns: Iterable[str]) -> set[str]:
    with backend.db.transaction() as tx:
        return reads.present_urns(tx, urns)


def get_versions(
    backend: Backend, urn: str, aspects: Collection[str] | None = None
) -> dict[str, list[StoredAspect]]:
    """Each aspect's kept versions, oldest first, ending with the current one."""
    with backend.db.transaction() as tx:
        return reads.read_versions(tx, urn, aspects)
