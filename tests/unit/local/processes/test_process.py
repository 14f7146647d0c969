import signal
import subprocess

import psutil
import pytest

from streams.local.processes.process import Child, is_alive
from tests.support.stack import eventually


def test_a_child_is_known_even_if_ctrl_c_comes_while_it_is_started(monkeypatch):
    started, popen = [], subprocess.Popen

    def interrupted(*arguments, **options):
        started.append(popen(*arguments, **options))
        signal.raise_signal(signal.SIGINT)
        return started[0]

    monkeypatch.setattr(subprocess, "Popen", interrupted)
    child = Child("sleeper", ["sleep", "600"])
    try:
        with pytest.raises(KeyboardInterrupt):
            child.launch()
        child.stop()
        assert started[0].poll() is not None
    finally:
        started[0].kill()


def test_a_kill_reaches_the_children_that_a_process_starts_meanwhile(tmp_path):
    def family():
        found = psutil.process_iter(["cwd"])
        return [it for it in found if it.info["cwd"] == str(tmp_path) and is_alive(it)]

    script = 'cd "$0"; for each in $(seq 300); do sleep 20 & sleep 0.002; done; wait'
    child = Child("spawner", ["sh", "-c", script, str(tmp_path)])
    child.launch()
    eventually(lambda: len(family()) > 3)
    child.kill()
    assert family() == []
