import threading

import pytest

from streams.errors import Fatal, Unavailable
from streams.retry import Stopping, until_available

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
