"""The releases, and how to run one. Add each release's commit to RELEASES."""

import subprocess
import sys
from pathlib import Path

import pytest

RELEASES = ["7b24121e497dc07fe65d3c44c846550469f7986c"]
REPOSITORY = Path(__file__).parents[2]


def install_release(commit, folder):
    """Installs the release beside today's dependencies. Returns the variables that make Python run it."""
    source, installed = folder / "release.tar", folder / "release"
    if subprocess.run(
        ["git", "archive", "--prefix=release/", "-o", source, commit], cwd=REPOSITORY
    ).returncode:
        pytest.skip(f"this checkout's history does not have the release {commit}")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", installed, source], check=True)
    variables = {"PYTHONPATH": str(installed), "PYTHONSAFEPATH": "1"}
    where = [sys.executable, "-c", "import streams; print(streams.__file__)"]
    assert subprocess.check_output(where, env=variables, text=True).startswith(str(installed))
    return variables
