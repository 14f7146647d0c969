import pytest

from streams.storage.ports.journal import NotCurrent
from streams.storage.ports.pipeline import OutboxRow


def make_current(work):
    state = work.journal.state(lock=True)
    state.is_current, state.position = True, 5
    work.journal.save(state)
    return state


def test_a_database_gives_no_clock_until_it_is_current(work):
    with pytest.raises(NotCurrent):
        work.journal.current_clock()

    state = make_current(work)

    assert work.journal.state() == state
    assert state.store_id < work.journal.current_clock() <= work.clock()


def test_entries_are_known_by_their_ids_and_after_expiry_by_their_times(work):
    work.outbox.append(OutboxRow(b"", 0, 0, b"own", 10, b"redo"))
    work.outbox.append(OutboxRow(b"", 0, 0, b"only sent again", 20, None))
    work.journal.note_entry(b"redone", 30)
    entries = [(b"older", 5), (b"own", 10), (b"only sent again", 20), (b"redone", 30)]
    assert work.journal.unknown(entries) == {b"older", b"only sent again"}
    assert work.journal.expire(before=25, limit=10) == 0, "not while a roll-forward may need them"

    make_current(work)

    assert work.journal.expire(before=25, limit=10) == 1
    assert work.journal.unknown(entries) == {b"only sent again"}
    work.outbox.remove_entries([b"own"])
    assert [row.entry_id for _, row in work.outbox.oldest(1)] == [b"only sent again"]
