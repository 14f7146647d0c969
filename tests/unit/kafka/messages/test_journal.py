import random
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from streams.errors import Fatal
from streams.kafka.messages.journal import Entry, JournalDecoder, Sent, TermStart, journal_messages
from streams.kafka.messages.message import Message

STORE = 7
LARGE, OTHER = (Entry(name, 1, random.Random(name).randbytes(150_000), b"", 0, 0) for name in (b"a", b"b"))


def written(*items, term=1, store=STORE):
    return list(journal_messages("journal", store, term, items))


def read(messages, start=0):
    """Gives the items, and the position after each record."""
    decoder, items, positions = JournalDecoder(STORE, start, 1), [], []
    for offset, it in list(enumerate(messages))[start:]:
        record = SimpleNamespace(topic=it.topic, offset=offset, value=it.value, headers=it.headers or [])
        if item := decoder.add(record):
            items.append(item)
        positions.append(decoder.position)
    return items, positions


def test_an_entry_comes_in_parts_that_fit_the_smallest_limit_and_the_position_waits_for_the_last():
    messages = written(LARGE, Sent([b"a"]))
    assert max(it.size() for it in messages) <= 64 * 1024
    assert read(messages) == ([LARGE, Sent([b"a"])], [0, 0, 3, 4])


def test_the_end_of_an_entry_from_before_the_position_is_passed_over():
    assert read(written(LARGE, OTHER), start=1) == ([OTHER], [2, 3, 3, 3, 6])


def test_a_second_relay_may_write_between_the_parts():
    first, second = written(LARGE), written(OTHER)
    assert read([*first[:2], first[0], second[0], first[2], *second[1:]])[0] == [LARGE, OTHER]


def test_a_new_term_voids_unfinished_entries_and_later_records_of_the_old_one():
    messages = [written(LARGE)[0], *written(TermStart(), term=2), *written(OTHER)]
    assert read(messages) == ([TermStart()], [0, 2, 3, 4, 5])


def test_records_of_other_stores_and_programs_are_passed_over():
    messages = [
        *written(TermStart(), term=9, store=8),
        Message("journal", None, b"hello"),
        *written(Sent([])),
    ]
    assert read(messages)[0] == [Sent([])]


def test_an_own_record_that_cannot_be_read_stops_the_roll_forward():
    with pytest.raises(Fatal, match="offset 0 of journal cannot be read"):
        read([replace(written(Sent([]))[0], value=b"\x91\xa3new")])
