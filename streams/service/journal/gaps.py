"""Finds where a database is to read the journal from, and whether commits before that are out of reach."""

from streams.kafka.admin import TopicInfo
from streams.kafka.messages.changes import peek
from streams.kafka.reader import Reader
from streams.service.backend import Backend
from streams.storage.ports.journal import JournalState

_LOSS = "If the database was restored, synchronous writes, edits and deletes of that time are missing."
COPY_ROLLED_FORWARD = (
    "A copy of this database was rolled forward on the same topics. It must be stopped. Earlier backups may"
    " now lack the synchronous writes, edits and deletes of that moment."
)
TWO_DATABASES = (
    "A database went on writing after a copy of it had been rolled forward, so its later commits are void."
    f" {_LOSS}"
)


def find_start(
    backend: Backend, reader: Reader, state: JournalState, journal: TopicInfo
) -> tuple[int, str | None]:
    """Gives the offset to read from, and a sentence for the user if the journal does not reach back."""
    partition = (journal.name, 0)
    first = backend.admin.earliest_offsets([partition])[partition]
    end = backend.admin.end_offsets([partition])[partition]
    if state.topic_id is None:
        newest = backend.storage.run(lambda work: work.journal.newest_revision())
        if not newest or _newest_logged(backend, reader) <= newest:
            return end, None  # a new catalogue, or an upgrade; any entries are of one that was given up
        return first, (
            "The backup is older than the journal, so any synchronous writes, edits and deletes between the"
            " backup and the upgrade are missing."
        )
    if state.topic_id != journal.id:
        return first, f"{journal.name} was deleted, with whatever the database had not read of it. {_LOSS}"
    if state.position < first:
        return (
            first,
            f"Kafka no longer has offsets {state.position} to {first - 1} of {journal.name}. {_LOSS}",
        )
    return min(state.position, end), None


def _newest_logged(backend: Backend, reader: Reader) -> int:
    """Finds the highest revision among the last changes of the change log's partitions."""
    topics = backend.admin.find([backend.topics.changes, backend.topics.timeseries])
    ends = backend.admin.end_offsets(it for topic in topics.values() for it in topic.partitions())
    firsts = backend.admin.earliest_offsets(ends)
    last = (
        it for each, end in ends.items() for it in reader.records(each, max(end - 1, firsts[each]), end, 1)
    )
    return max((head.revision for it in last if (head := peek(it))), default=0)
