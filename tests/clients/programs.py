"""Installs DataHub's tools, whose versions conflict with ours, each in a virtual environment of its own."""

import os
import subprocess
import sys
import venv
from pathlib import Path

from streams.local.installer.install import cached

# Each of these would otherwise call an outside host.
_OFFLINE = {"DATAHUB_TELEMETRY_ENABLED": "false", "FASTMCP_CHECK_FOR_UPDATES": "off", "DO_NOT_TRACK": "1"}


def installed(name, *packages):
    """Gives the environment's `bin` folder. The file `constraints/NAME.txt` pins its versions."""
    constraints = Path(__file__).parent / "constraints" / f"{name}.txt"

    def install(folder):
        venv.create(folder, symlinks=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python", "install", "--quiet"]
        subprocess.run([*pip, "--no-compile", "--constraint", constraints, *packages], check=True)

    return cached(name, (sys.base_prefix, constraints.read_text(), *packages), install, print) / "bin"


def environment(stack, token):
    own = {"HOME": str(stack.folder), "DATAHUB_GMS_URL": stack.url, "DATAHUB_GMS_TOKEN": token}
    return {"PATH": os.environ["PATH"]} | own | _OFFLINE
