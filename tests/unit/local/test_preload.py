import importlib.util
import subprocess
import sys

from streams.local import preload


def test_a_preloaded_process_runs_its_command_when_launched(tmp_path):
    command = preload.Command("migrate", ["migrate", "--help"], log=tmp_path / "log")
    command.preload()
    waiting = command.identity
    command.run()
    assert command.identity == waiting
    assert "Usage: streams migrate" in command.output()


def test_a_preloaded_process_runs_nothing_once_its_parent_has_gone():
    command = [sys.executable, "-m", preload.__name__, "migrate", "--help"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_the_modules_to_preload_exist():
    assert all(importlib.util.find_spec(name) for names in preload.MODULES.values() for name in names)
