"""The user that runs the servers. They refuse to run as root, so root runs them as `nobody`."""

import os
import pwd
import subprocess
from pathlib import Path
from typing import Any

from streams.errors import Fatal

UNPRIVILEGED = "nobody"


def as_server() -> dict[str, Any]:
    """Options for `subprocess` that drop root's privileges."""
    if os.geteuid() != 0:
        return {}
    try:
        user = pwd.getpwnam(UNPRIVILEGED)
    except KeyError:
        raise Fatal(f"the servers refuse to run as root, and there is no user {UNPRIVILEGED}") from None
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def can_reach(folder: Path) -> bool:
    """Whether the servers' user may enter the folder. Asking the system also covers access lists."""
    return subprocess.run(["test", "-x", folder], cwd="/", **as_server()).returncode == 0


def make_folder(folder: Path) -> None:
    """Make a folder that only the servers' user can read."""
    if not folder.exists():
        folder.mkdir(mode=0o700)
        _chown_to_server(folder)


def write_file(path: Path, content: str) -> None:
    """Write a file that only the servers' user can read."""
    path.unlink(missing_ok=True)  # so that root never writes through a link
    with path.open("x", encoding="utf-8") as file:
        os.fchmod(file.fileno(), 0o600)
        file.write(content)
    _chown_to_server(path)


def _chown_to_server(path: Path) -> None:
    if ids := as_server():
        os.chown(path, ids["user"], ids["group"], follow_symlinks=False)
