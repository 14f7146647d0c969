import asyncio
import threading
from unittest import mock

import pytest

from streams.agents.health import Health
from streams.agents.runner import Runner


@pytest.mark.parametrize(("is_stopping", "exits"), [(False, [mock.call(70)]), (True, [])])
def test_background_work_that_finds_the_loop_closed_is_a_crash_only_before_a_stop(is_stopping, exits):
    runner, loop = Runner(Health("writer", 60), threading.Event()), asyncio.new_event_loop()
    loop.close()
    if is_stopping:
        runner.stopping.set()

    with mock.patch("os._exit") as exit_process:
        runner.in_background(lambda: loop.call_soon_threadsafe(print))
        runner.finish()

    assert exit_process.call_args_list == exits
