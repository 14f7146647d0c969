"""What a diagnosis reads from the store, and the events that it makes of that.

Times are in ms, and revisions in µs. The rows are plain tuples, because there are several for each upstream.
"""

from typing import NamedTuple, TypeAlias

from msgspec import Struct

from streams.model.queries.diagnosis import DAY, Kind
from streams.model.queries.lineage import Certainty

# An edge while it held: its downstream and upstream ends, the revisions at which it began and ended, and
# the entity and aspect that assert it. Those two are None unless it began or ended in the window.
HeldEdge: TypeAlias = tuple[str, str, int, int | None, str | None, str | None]
# A timeseries point: its time, when it was stored, and one of its numbers if it has that.
Reading: TypeAlias = tuple[int, int, int | None]
# A run: the time of its last event, when the run was stored, its state, and its URN if it failed.
# The state is SUCCESS, FAILURE, STREAMING for a stream that has not ended, or None.
Run: TypeAlias = tuple[int, int, str | None, str | None]


class Window(NamedTuple):
    since: int
    now: int

    @property
    def first_revision(self) -> int:
        return self.since * 1000

    def is_plausible(self, time: int) -> bool:
        """Producers write 0 for a time that they do not know, and some write µs."""
        return 0 < time <= self.now + DAY


class Deletion(NamedTuple):
    urn: str
    hard: bool
    since: int  # revisions
    until: int | None


class Event(Struct, frozen=True):
    """A finding before it has its place among the others."""

    kind: Kind
    entity: str
    time: int
    message: str
    # The earliest time at which it may have happened, where that is before the time at which it was seen.
    not_before: int | None = None
    # The columns that it is about, its own first.
    columns: tuple[str, ...] = ()
    related: str | None = None
    certainty: Certainty | None = None
    is_over: bool = False
    # A change of a column that, by column lineage, nothing on the way to the start reads.
    is_unread: bool = False
