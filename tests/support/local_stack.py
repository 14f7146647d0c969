"""The `streams` command, run as a user runs it on a home folder of their own."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil

from streams.local.processes.ports import free_port
from streams.local.processes.process import is_alive


class Home:
    python = sys.executable

    def __init__(self, folder):
        self.folder = folder
        self.port, self.kafka_port = free_port(), free_port()
        self.ports = ("--port", self.port, "--kafka-port", self.kafka_port)
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("STREAMS_") or name == "STREAMS_CACHE"
        } | {"STREAMS_HOME": str(folder)}

    def command(self, *arguments):
        return [self.python, "-m", "streams", *map(str, arguments)]

    def spawn(self, *arguments):
        """As in a terminal: Ctrl-C is heard even if the tests run as a background job, which ignores it."""
        return subprocess.Popen(
            self.command(*arguments),
            env=self.env,
            stdout=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def run(self, *arguments, check=True):
        done = subprocess.run(self.command(*arguments), env=self.env, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def error(self, *arguments):
        """The one message of a command that must fail."""
        done = self.run(*arguments, check=False)
        assert done.returncode == 1, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr.partition("error: ")[2]

    def state(self):
        return json.loads((self.folder / "state.json").read_text())

    def processes(self):
        """Whatever runs for this home, found without the stack's own records."""
        folders = (str(self.folder), str((self.folder / "data").resolve()))
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                ours = process.environ().get("STREAMS_HOME") == folders[0] or process.cwd().startswith(
                    folders
                )
                if ours and is_alive(process):
                    found.append(process)
        return found


@contextmanager
def temporary_home(folder):
    home = Home(folder)
    try:
        yield home
    finally:
        if (folder / "state.json").exists():
            home.run("down")
        shutil.rmtree((folder / "data").resolve(), ignore_errors=True)  # root's may lie elsewhere
