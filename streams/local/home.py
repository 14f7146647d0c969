"""The stack's folder: its data, its logs, and the state that the daemon shares with commands."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from streams import config
from streams.errors import Fatal
from streams.local.databases import Database
from streams.local.processes.process import Identity
from streams.local.servers import account

# Where root's data goes when the servers' user cannot enter the home folder.
REACHABLE_DATA = Path("/var/lib/metadata-streams")

Phase = Literal["starting", "ready", "paused", "failed"]


@dataclass(frozen=True)
class Plan:
    """What the stack is to run: its ports, its database and its worker processes."""

    port: int
    kafka_port: int
    workers: tuple[str, ...]  # a role for each process
    neo4j_port: int | None = None  # None runs no Neo4j
    database: Database = Database.POSTGRES


class State(msgspec.Struct):
    """What the daemon writes to state.json, so that commands can find it and its processes."""

    plan: Plan
    daemon: Identity = msgspec.field(name="keeper")  # its name in the files that releases have written
    phase: Phase = "starting"
    detail: str = ""  # the step in progress, or why it failed
    servers: dict[str, Identity] = {}
    workers: dict[str, Identity] = {}


def log_file(name: str) -> Path:
    return config.home() / "logs" / f"{name}.log"


def read_state() -> State | None:
    try:
        return msgspec.json.decode(_state_file().read_bytes(), type=State)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):  # a power cut can leave it empty
        return None
    except OSError as error:
        raise Fatal(f"cannot read {_state_file()}: {error.strerror}") from None


def write_state(state: State) -> None:
    _write_privately(_state_file(), state)


def write_settings(settings: dict[str, object]) -> None:
    _write_privately(config.settings_file(), settings)


def clear_state() -> None:
    config.settings_file().unlink(missing_ok=True)
    _state_file().unlink(missing_ok=True)


def create() -> None:
    try:
        config.home().mkdir(parents=True, exist_ok=True)
        log_file("any").parent.mkdir(mode=0o700, exist_ok=True)
        _lock_file("start").touch()
    except OSError as error:
        raise Fatal(
            f"cannot use {config.home()}: {error.strerror}. Set STREAMS_HOME to another folder."
        ) from None


def data_folder() -> Path:
    """The servers' data folder: `data` in the home folder, or a link from there to one they can reach."""
    data = config.home() / "data"
    if data.is_symlink() and not data.exists():
        raise Fatal(
            f"{data} links to {data.readlink()}, which is gone. Remove the link to start with no data."
        )
    if not data.exists():
        if account.can_reach(config.home()):
            data.mkdir()
        else:
            REACHABLE_DATA.mkdir(parents=True, exist_ok=True)
            REACHABLE_DATA.chmod(0o755)
            data.symlink_to(tempfile.mkdtemp(dir=REACHABLE_DATA, prefix="data-"))
        data.chmod(0o755)  # each server's own folder is private
    return data.resolve()


def database() -> Database | None:
    """The database that this home was made with, if it has been started before."""
    # MySQL first: an older release, which knows only PostgreSQL, would have made an empty one beside it.
    made = (it for it in (Database.MYSQL, Database.POSTGRES) if (config.home() / "data" / it).exists())
    return next(made, None)


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Wait for a lock, which the system releases if we die."""
    with _lock_file(name).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def is_locked(name: str) -> bool:
    with _lock_file(name).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _lock_file(name: str) -> Path:
    return config.home() / f".{name}.lock"


def _state_file() -> Path:
    return config.home() / "state.json"


def _write_privately(path: Path, value: object) -> None:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}-")
    with os.fdopen(descriptor, "wb") as file:
        file.write(msgspec.json.format(msgspec.json.encode(value)))
    Path(draft).replace(path)
