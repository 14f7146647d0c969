"""Installs what the benchmark runs: an optimised Python, and the release in a virtual environment of its own.

Run as a module, it prints the path of that Python.
"""

import subprocess
import sys
import venv
from pathlib import Path

from streams.local.installer.install import cached

REPOSITORY = Path(__file__).parents[1]
RELEASE_COMMIT = "7b24121e497dc07fe65d3c44c846550469f7986c"
# conda-forge builds it with profile-guided and link-time optimisation.
_PYTHON = ("python=3.11",)


def optimised_python() -> Path:
    def fetch(folder: Path) -> None:
        from streams.local.installer import conda

        conda.fetch(_PYTHON, folder, _report)

    return cached("Python", _PYTHON, fetch, _report) / "bin" / "python"


def release_python() -> Path:
    """A virtual environment of the running interpreter, with the release and the versions that it pinned."""

    def install(folder: Path) -> None:
        archive = subprocess.check_output(
            ["git", "archive", "--prefix=source/", RELEASE_COMMIT], cwd=REPOSITORY
        )
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        venv.create(folder, symlinks=True, with_pip=True)
        pip = [folder / "bin" / "python", "-I", "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, "--constraint", "source/constraints.txt", "./source"], cwd=folder, check=True)

    return cached("the release", (RELEASE_COMMIT, sys.base_prefix), install, _report) / "bin" / "python"


def _report(step: str) -> None:
    print(step, file=sys.stderr)


if __name__ == "__main__":
    print(optimised_python())
