"""Prepares a restored database for use, and warns of what it can no longer catch up on."""

from collections.abc import Iterator

from streams.errors import Unavailable
from streams.service.backend import Backend
from streams.service.pipeline.roles import ROLES, Role
from streams.storage.ports.unit_of_work import UnitOfWork


def prepare_restore(current: Backend, restored: Backend) -> list[str]:
    """Copies newer schemas into `restored`, and returns warnings. Stop the workers first."""
    warnings = []
    try:
        # Kafka's records name schemas that were registered after the backup.
        for subject, definition in current.storage.run(_registered):
            restored.registry.register(subject, definition)
    except Unavailable:
        warnings.append(
            "The old database cannot be read, so any schema that a producer first registered after the "
            "backup is gone. Its records will be in `streams failed list`."
        )
    try:
        warnings += catch_up_warnings(restored)
    except Unavailable as outage:
        warnings.append(f"{outage}. `streams status` will name any offsets that it no longer has.")
    return warnings


def catch_up_warnings(backend: Backend) -> list[str]:
    """Lists the reasons why reading on from the stored offsets will not give what was there before."""
    return [warning for role in ROLES.values() if role.writes for warning in _warnings(backend, role)]


def _warnings(backend: Backend, role: Role) -> Iterator[str]:
    stored = backend.storage.run(lambda work: work.offsets.read(backend.group(role.name)))
    for topic in backend.admin.find(role.topics(backend)).values():
        offsets = {it.partition: offset for it, offset in stored.items() if it.topic_id == topic.id}
        if not offsets:
            if any(it.topic == topic.name for it in stored):
                yield f"{topic.name} was recreated after the backup, and the old topic's records are gone."
            continue
        for (_, number), first in sorted(backend.admin.earliest_offsets(topic.partitions()).items()):
            if (needed := offsets.get(number, 0)) < first:
                yield f"Kafka no longer has offsets {needed} to {first - 1} of {topic.name}:{number}."
        if len(offsets) < topic.partition_count:
            yield (
                f"Partitions were added to {topic.name} after the backup, so older records may end up over "
                "newer ones. After `streams wait`, rewind to the time when they were added."
            )


def _registered(work: UnitOfWork) -> list[tuple[str, str]]:
    return [
        (subject, definition)
        for subject, _, schema_id in work.schemas.versions()
        if (definition := work.schemas.definition(schema_id))
    ]
