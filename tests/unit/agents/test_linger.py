"""When a worker that has caught up reads again."""

import time

from streams.agents.linger import Linger


def test_nothing_is_read_while_the_batch_is_in_hand():
    assert not Linger(1).is_over(time.monotonic() + 0.5)


def test_a_batch_that_nobody_finishes_does_not_stop_the_worker():
    assert Linger(1).is_over(time.monotonic() + 2)


def test_a_few_records_end_the_hold_sooner_than_a_steady_load():
    before = time.monotonic()
    few, many = Linger(2), Linger(1000)
    after = time.monotonic()
    few.finish()
    many.finish()

    assert few.is_over(after + 0.02)
    assert not many.is_over(before + 0.15)
    assert many.is_over(after + 0.25)
