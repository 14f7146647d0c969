"""The port for how far the database has come in the journal topic."""

from collections.abc import Collection
from typing import Protocol

from msgspec import Struct

from streams.errors import Unavailable


class NotCurrent(Unavailable):
    """The database has been restarted, failed over or restored, and may lack commits that Kafka has."""

    def __init__(self) -> None:
        super().__init__("the store", "it is being rolled forward from the journal")


class JournalState(Struct):
    store_id: int
    # It has been compared with the journal since it came to this server.
    is_current: bool
    topic_id: str | None
    # Every entry before this offset is in the database.
    position: int
    # The time of the last comparison, in µs. Each record in the journal bears its term.
    term: int
    # A roll-forward that is under way: the term that it starts, and the time at which it is to stop.
    next_term: int | None
    until: int | None
    skips_proposals: bool
    # It has found commits missing; and some that the journal no longer has.
    is_restored: bool
    is_incomplete: bool
    # Why some commits could not be brought back, until someone acknowledges it.
    gap: str | None
    state_topic_id: str | None
    # The last term in which the search index was checked for documents of lost commits.
    search_term: int


class Journal(Protocol):
    def state(self, lock: bool = False) -> JournalState: ...

    def save(self, state: JournalState) -> None:
        """Stores a state that was read with its lock."""

    def current_clock(self) -> int:
        """Reads the database's time in µs, or raises `NotCurrent`."""

    def note_entry(self, entry_id: bytes, time: int) -> None:
        """Notes that the database holds an entry. `Outbox.append` does so for a row with `redo`."""

    def unknown(self, entries: Collection[tuple[bytes, int]]) -> set[bytes]:
        """Picks the entries, each given by its id and time, that the database does not hold."""

    def expire(self, before: int, limit: int) -> int:
        """Forgets the ids of some entries from before the time, all of which then count as held."""

    def newest_revision(self) -> int:
        """Finds the highest revision of any entity, or 0. It reads every entity."""

    def backdate(self, time: int) -> None:
        """Dates the runs, failures, receipts and reports that this transaction stores from now on."""
