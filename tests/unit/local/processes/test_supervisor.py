import dataclasses
import os
import sys

import psutil
import pytest

from streams.errors import Fatal
from streams.local.processes.process import Child, Identity, is_alive, stop_all, wait_until_ready
from streams.local.processes.supervisor import Backoff
from tests.support.stack import eventually

SUPERVISE_TWO = """
from streams.local.processes.process import Child
from streams.local.processes.supervisor import supervise
supervise([Child(name, ["sleep", "600"]) for name in ("one", "two")])
"""


@pytest.fixture
def supervisor(tmp_path):
    child = Child("supervisor", [sys.executable, "-c", SUPERVISE_TWO], log=tmp_path / "log")
    child.launch()
    yield child
    child.kill()


def two_sleepers(supervisor, other_than=None):
    def find():
        children = psutil.Process(supervisor.identity.pid).children()
        children = [each for each in children if each != other_than and each.name() == "sleep"]
        return children if len(children) == 2 else None

    return eventually(find)


def test_a_dead_child_is_replaced_and_all_stop_with_the_supervisor(supervisor):
    victim, survivor = two_sleepers(supervisor)
    victim.kill()
    children = two_sleepers(supervisor, other_than=victim)
    assert survivor in children
    assert "exited with code -9" in supervisor.output()

    supervisor.stop()
    assert supervisor.exit_code == 0
    assert not any(map(is_alive, children))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a child that its parent died")
def test_children_stop_when_the_supervisor_is_killed(supervisor):
    children = two_sleepers(supervisor)
    psutil.Process(supervisor.identity.pid).kill()
    assert eventually(lambda: not any(map(is_alive, children)))


def test_a_child_that_ignores_the_request_to_stop_is_killed(tmp_path):
    child = Child("deaf", ["sh", "-c", "trap '' TERM; echo deaf; sleep 600"], log=tmp_path / "log")
    child.launch()
    eventually(child.output)
    stop_all([child], seconds=0.1)
    assert child.exit_code == -9


def test_a_failed_start_quotes_the_cause_but_not_the_stack_or_an_earlier_run(tmp_path):
    class NeverReady(Child):
        def is_ready(self):
            return False

    log = tmp_path / "log"
    log.write_text("an earlier run\n")
    child = NeverReady("Server", ["sh", "-c", r"printf 'disk is full\n\tat a.Frame\n'; exit 3"], log=log)
    child.launch()
    with pytest.raises(Fatal) as raised:
        wait_until_ready([child])
    assert str(raised.value) == f"Server did not start (exit code 3).\n  disk is full\nIts log is {log}"


def test_a_pid_that_now_belongs_to_a_stranger_is_not_found():
    us = Identity.of(os.getpid())
    assert us.find() == psutil.Process()
    assert dataclasses.replace(us, started=us.started + 60).find(), "the clock was set"
    assert not Identity(us.pid, us.started - 60, us.since_boot - 60).find()


def test_the_pause_grows_while_a_child_dies_young_and_shrinks_after_a_steady_run():
    backoff, now, pauses = Backoff(), 0, []
    for lifetime in (1, 1, 1, 1, 1, 1, 1, 600):
        now += lifetime
        backoff.died(now)
        pauses.append(backoff.due - now)
        backoff.relaunched(now := backoff.due)
    assert pauses == [0.5, 1, 2, 4, 8, 15, 15, 0.5]
