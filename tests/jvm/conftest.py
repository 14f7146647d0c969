import subprocess
from pathlib import Path

import pytest

from streams.local.installer.install import install


@pytest.fixture(scope="session")
def java_home():
    return install().java_home


@pytest.fixture
def java(java_home, tmp_path):
    """Compiles a program of programs/ against a folder of jars, and gives a function that runs it."""

    def run(tool, *arguments):
        done = subprocess.run(
            [java_home / "bin" / tool, *map(str, arguments)], capture_output=True, timeout=300
        )
        assert done.returncode == 0, done.stderr.decode(errors="replace")[-4000:]
        return done.stdout

    def compiled(name, jars):
        path = f"{tmp_path}:{jars}/*"
        run(
            "javac",
            "-proc:none",
            "-d",
            tmp_path,
            "-cp",
            path,
            Path(__file__).parent / "programs" / f"{name}.java",
        )
        return lambda *arguments: run(
            "java", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-cp", path, name, *arguments
        )

    return compiled
