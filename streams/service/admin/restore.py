"""Brings a restored database into use, and warns of what it can no longer catch up on."""

from collections.abc import Iterator
from contextlib import suppress

from streams.errors import BadRequest, Unavailable
from streams.model.queries.times import last_revision_at
from streams.service.admin.setup import set_up
from streams.service.backend import Backend
from streams.service.journal.roll_forward import ensure_current
from streams.service.journal.state_topic import publish_changes
from streams.service.pipeline import problems
from streams.service.pipeline.roles import ROLES, Role
from streams.service.write.outbox_relay import relay_once
from streams.storage.ports.unit_of_work import UnitOfWork


def save_the_rest(replaced: Backend) -> None:
    """Sends Kafka all that only the database that is about to be replaced has, if it can be read."""
    with suppress(Unavailable):
        ensure_current(replaced)
        publish_changes(replaced)
        while relay_once(replaced):
            pass


def stop_at(restored: Backend, millis: int, skip_proposals: bool = False) -> None:
    """Has the coming roll-forward stop at a time, and take back in the change log what came after."""
    restored.storage.migrate()

    def note(work: UnitOfWork) -> None:
        state, until = work.journal.state(lock=True), last_revision_at(millis)
        if work.journal.newest_revision() > until:
            raise BadRequest(
                "the database already holds changes from after that time. Restore an earlier backup, and"
                " start no process on it before it has been rolled forward"
            )
        state.is_current, state.until, state.skips_proposals = False, until, skip_proposals
        work.journal.save(state)

    restored.storage.run(note)


def catch_up(restored: Backend) -> list[str]:
    """Rolls the database forward, and lists the reasons why it will not be as it was before."""
    set_up(restored, search=False)
    # An undo already holds for every later restore, which would find no changes back in the journal.
    while relay_once(restored):
        pass
    found = restored.storage.run(
        lambda work: list(problems.of_journal(work.journal.state(), work.tokens.read_all()))
    )
    lost = (warning for role in ROLES.values() if role.writes for warning in _lost_records(restored, role))
    return [*(f"{it.cause} {it.cure}" for it in found), *lost]


def _lost_records(backend: Backend, role: Role) -> Iterator[str]:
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
