"""A filesystem in memory for each server, so that a test can fill one without touching a real disk."""

import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# Of the machine's memory. Only what is written takes any.
_SIZE = "35%"
# The shell unmounts once its input closes, which happens however the tests end.
_MOUNT = 'mount -t tmpfs -o "size=$2,mode=755" faults "$1" && echo mounted && { read _; umount --lazy "$1"; }'


@dataclass(frozen=True)
class Disk:
    folder: Path
    # Why it is a plain folder, which must not be filled.
    refusal: str | None

    def fill(self):
        """Shrinks it to what it holds. That fails if more is written meanwhile."""
        assert self.refusal is None
        for slack in (4096 * 4**attempt for attempt in range(8)):
            if self._resize(shutil.disk_usage(self.folder).used + slack).returncode == 0:
                return
        raise AssertionError(f"{self.folder} could not be shrunk")

    def enlarge(self):
        self._resize(_SIZE).check_returncode()

    def _resize(self, size):
        return subprocess.run(["mount", "-o", f"remount,size={size}", self.folder], capture_output=True)


@contextmanager
def mounted(folder):
    folder.mkdir(mode=0o755)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = ["sh", "-c", _MOUNT, "sh", folder, _SIZE]
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as shell:
        said = shell.stdout.readline().strip()
        yield Disk(folder, None if said == "mounted" else f"no tmpfs can be mounted ({said})")
