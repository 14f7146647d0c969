"""Tells whether the store still has every commit that the mirror was written from.

The mirror reads the store, so it can be ahead of the journal, and a roll-forward that finds nothing missing
proves nothing. So each write to Neo4j first commits a marker to the store, and keeps its id. A restart,
failover or backup that has the marker has every commit that came before it. No marker is journalled, so a
roll-forward brings none back.
"""

import secrets

from streams.neo4j.progress import Marker, Progress
from streams.service.backend import Backend
from streams.storage.ports.journal import NotCurrent
from streams.storage.ports.unit_of_work import UnitOfWork

_ID_BYTES = 16


def new_marker(work: UnitOfWork) -> Marker:
    """Raises `NotCurrent` until the store has been rolled forward."""
    time = work.journal.current_clock()
    work.journal.note_entry(entry_id := secrets.token_bytes(_ID_BYTES), time)
    return Marker(entry_id, time, work.journal.state().term)


def is_held(work: UnitOfWork, marker: Marker | None) -> bool:
    if marker is None:
        return False
    if marker.term == work.journal.state().term:
        return True
    # The store takes any id that is old enough for one that it holds, a made-up one too.
    made_up = bytes(_ID_BYTES)
    return work.journal.unknown([(marker.id, marker.time), (made_up, marker.time)]) == {made_up}


def renew(backend: Backend, found: Progress, term: int) -> None:
    """Marks what has been read since the store was seen in `term`. A lost marker stays, to start a fill."""

    def mark(work: UnitOfWork) -> Marker | None:
        if (marker := new_marker(work)).term != term:
            raise NotCurrent
        return marker if is_held(work, found.marker) else found.marker

    found.marker = backend.storage.run(mark)
