"""Applies a limit on old versions to all that is stored. The writer only prunes what it changes."""

from functools import partial

from streams.errors import BadRequest
from streams.service.backend import Backend
from streams.service.write.bulk_edits import BATCH_ENTITIES
from streams.storage.ports.unit_of_work import UnitOfWork

_MAX_BIGINT = 2**63 - 1


def prune(
    backend: Backend, *, keep: int | None = None, older_than_ms: int | None = None, dry_run: bool = False
) -> int:
    """Erases and counts old versions. Given both limits, a version goes only if it is past both."""
    if (keep or 0) < 0 or (older_than_ms or 0) < 0:
        raise BadRequest("a count or an age cannot be negative")
    if keep is None:
        keep = backend.settings.retained_versions if older_than_ms is None else 0
    replaced_before = _MAX_BIGINT
    if older_than_ms is not None:
        replaced_before = max(backend.storage.run(lambda work: work.clock()) - older_than_ms * 1000, 0)
    total = after = 0
    while entities := backend.storage.run(partial(_next_page, after)):
        total += backend.storage.run(
            partial(_expire, entities, min(keep, _MAX_BIGINT), replaced_before, dry_run)
        )
        after = max(entities)
    return total


def _next_page(after: int, work: UnitOfWork) -> dict[int, str]:
    return work.versions.entities_after(after, BATCH_ENTITIES)


def _expire(
    entities: dict[int, str], keep: int, replaced_before: int, dry_run: bool, work: UnitOfWork
) -> int:
    work.entities.lock(entities.values())  # a rollback may be about to restore one of these versions
    return work.versions.expire(list(entities), keep, replaced_before, dry_run)
