"""Fetches the servers once, from conda-forge and Maven Central, into a cache that all homes share."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from streams.errors import Fatal
from streams.local.installer import maven

PACKAGES = ("openjdk=21", "maven=3.9", "postgresql=18", "opensearch=3.5")
KAFKA = ("org.apache.kafka:kafka_2.13:4.4.0:jar", "org.apache.logging.log4j:log4j-slf4j-impl:2.25.5:jar")
NEO4J = ("org.neo4j:neo4j:5.26.30:jar",)
MYSQL_VERSION = "8.4"  # the oldest that we run on, and one with long-term support

# Called with a description of each slow step as it begins.
Report = Callable[[str], None]


@dataclass(frozen=True)
class Programs:
    prefix: Path  # the conda-forge packages
    kafka_jars: Path

    @property
    def java_home(self) -> Path:
        return self.prefix / "lib" / "jvm"

    def binary(self, name: str) -> str:
        return str(self.prefix / "bin" / name)


def cache_folder() -> Path:
    if chosen := os.environ.get("STREAMS_CACHE"):
        return Path(chosen).expanduser().resolve()
    if os.geteuid() == 0:
        # The servers then run as another user, who cannot enter root's home folder.
        return Path("/var/cache/metadata-streams")
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "metadata-streams"


def install(report: Report = lambda step: None) -> Programs:
    """Return the programs, fetching whatever the cache lacks. Several processes may call this at once."""
    prefix = _conda_packages("Java, PostgreSQL and OpenSearch", PACKAGES, report)
    jars = cached("Kafka", KAFKA, lambda folder: maven.fetch(prefix, KAFKA, folder), report)
    return Programs(prefix, jars)


def install_neo4j(programs: Programs, report: Report = lambda step: None) -> Path:
    """Return the folder of Neo4j Community's jars, which only a stack that wants them fetches."""
    return cached("Neo4j", NEO4J, lambda folder: maven.fetch(programs.prefix, NEO4J, folder), report)


def install_mysql(report: Report = lambda step: None, version: str = MYSQL_VERSION) -> Path:
    """Return the prefix of MySQL's server and clients, which only a stack that wants them fetches."""
    return _conda_packages("MySQL", (f"mysql-server={version}", f"mysql-client={version}"), report)


def _conda_packages(title: str, packages: tuple[str, ...], report: Report) -> Path:
    def fetch(folder: Path) -> None:
        from streams.local.installer import conda  # slow to import, and needed only once

        conda.fetch(packages, folder, lambda progress: report(f"Downloading {title}: {progress}"))

    return cached(title, packages, fetch, report)


def cached(title: str, contents: tuple[str, ...], fetch: Callable[[Path], None], report: Report) -> Path:
    """Return the cache's folder for these contents. The first call fills it with `fetch`."""
    # Conda packages have their path written into them, so a finished folder is marked, not renamed.
    digest = hashlib.sha256(" ".join(contents).encode()).hexdigest()[:10]
    folder = cache_folder() / f"{title.split()[-1].lower()}-{digest}"
    finished = folder / ".finished"
    try:
        if not finished.exists():
            report(f"Downloading {title}: first start only")
            with _installing_into(folder.parent):
                if not finished.exists():
                    shutil.rmtree(folder, ignore_errors=True)
                    folder.mkdir()
                    fetch(folder)
                    finished.touch()
    except Exception as error:  # py-rattler's errors share no base class
        raise Fatal(
            f"could not install {title} into {folder.parent}: {' '.join(str(error).split())}\n"
            "Check the network and the free disk space, or set STREAMS_CACHE to another folder."
        ) from error
    return folder


@contextmanager
def _installing_into(cache: Path) -> Iterator[None]:
    """Keep other installers out, and make new files readable by the servers' user."""
    umask = os.umask(0o022)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "install.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    finally:
        os.umask(umask)
