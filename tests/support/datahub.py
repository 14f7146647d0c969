"""DataHub's real client, kept from calling outside hosts. Import this before anything from `datahub`.

Run as `python -m tests.support.datahub`, it is the `datahub` command.
"""

import os
import subprocess
import sys
from pathlib import Path

os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"

from datahub.upgrade import upgrade

upgrade.retrieve_version_stats = lambda *args, **kwargs: None


def run_datahub(*arguments, home, server=None, token=None, check=True, stdin=None):
    """Runs the `datahub` command with `home` as its home folder."""
    env = {**os.environ, "HOME": str(home), "PYTHONPATH": str(Path(__file__).parents[2])}
    env |= {"DATAHUB_GMS_URL": server} if server else {}
    env |= {"DATAHUB_GMS_TOKEN": token} if token else {}
    command = [sys.executable, "-m", "tests.support.datahub", *map(str, arguments)]
    done = subprocess.run(
        command, env=env, cwd=home, input=stdin, capture_output=True, text=True, timeout=300
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


if __name__ == "__main__":
    from datahub.entrypoints import main

    main(prog_name="datahub")
