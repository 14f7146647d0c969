import threading
from types import SimpleNamespace

import pytest

from streams import retry
from streams.errors import Fatal, Unavailable
from streams.retry import Stopping, longest_wait, until_available

OUTAGE = Unavailable("Kafka", "no broker answers")


def failing(*errors):
    left = list(errors)

    def work():
        if left:
            raise left.pop(0)
        return "done"

    return work


def test_each_outage_is_logged_and_reported_until_the_work_is_done(caplog):
    seen = []
    assert until_available(failing(OUTAGE, OUTAGE), "waiting", on_outage=seen.append) == "done"
    assert (seen, caplog.messages) == ([OUTAGE] * 2, [f"waiting: {OUTAGE}"] * 2)


def test_any_other_error_is_raised_at_once():
    with pytest.raises(Fatal):
        until_available(failing(OUTAGE, Fatal("wrong")), None)


def test_a_stop_ends_the_wait():
    stopping = threading.Event()
    with pytest.raises(Stopping):
        until_available(failing(OUTAGE), None, stopping, lambda outage: stopping.set())


def test_a_wait_shows_its_length_until_the_work_gets_through(monkeypatch):
    clock, shown = [0], []
    monkeypatch.setattr(retry, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    fail = failing(OUTAGE, OUTAGE)

    def work():
        clock[0] += 20
        shown.append(longest_wait())
        fail()
        clock[0] += 3600
        shown.append(longest_wait())

    until_available(work, "the outbox is waiting")
    assert shown == [None, *(f"the outbox is waiting for {n} s: {OUTAGE}" for n in (20, 40)), None]
