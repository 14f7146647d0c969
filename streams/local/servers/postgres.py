"""One PostgreSQL server, reached over loopback with a generated password."""

import secrets
import shutil
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from streams.local.installer.install import Programs
from streams.local.processes.ports import LOOPBACK
from streams.local.processes.process import is_alive
from streams.local.servers import account
from streams.local.servers.server import Server

USER = "streams"
DATABASE = "streams"

# fsync, synchronous_commit and full_page_writes stay on: a commit survives a power cut.
_SETTINGS = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "max_connections": "400",
    "shared_buffers": "512MB",
    "work_mem": "16MB",
    "maintenance_work_mem": "128MB",
    # Each checkpoint makes the next write of every page a whole one, so a bulk load wants few.
    "max_wal_size": "4GB",
    "checkpoint_timeout": "15min",
    "wal_compression": "lz4",
    "default_toast_compression": "lz4",
    "random_page_cost": "1.1",
    "jit": "off",  # compiling takes longer than any of our queries
    "timezone": "UTC",
    "log_checkpoints": "off",
}


class Postgres(Server):
    """A PostgreSQL server. `settings` override its defaults."""

    stop_signal = signal.SIGINT  # on SIGTERM it waits for every client to leave

    def __init__(
        self,
        programs: Programs,
        folder: Path,
        port: int,
        *,
        log: Path | None = None,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__("PostgreSQL", programs, folder, port, log)
        self.settings = {**_SETTINGS, "port": str(port), **(settings or {})}
        self._data = folder / "data"
        self._password = folder / "password"

    @property
    def url(self) -> str:
        """The connection URL, known once the server has been launched. Its user may create databases."""
        return f"postgresql://{USER}:{self._password.read_text()}@{LOOPBACK}:{self.port}/{DATABASE}"

    def is_ready(self) -> bool:
        return "database system is ready to accept connections" in self.output()

    def _prepare(self) -> list[str]:
        if not self._data.exists():
            self._create()
        self._drop_stale_lock()
        options = (f"--{name}={value}" for name, value in self.settings.items())
        return [self.programs.binary("postgres"), "-D", str(self._data), *options]

    def _create(self) -> None:
        from streams.storage.postgres.backup import CREATE_DATABASE  # only a first start needs the driver

        draft = self.folder / "draft"  # renamed once whole, so an interrupted first start begins again
        shutil.rmtree(draft, ignore_errors=True)
        account.write_file(self._password, secrets.token_hex(16))
        login = (f"--username={USER}", f"--pwfile={self._password}", "--auth=scram-sha-256")
        self._run_tool([self.programs.binary("initdb"), "--encoding=UTF8", "--locale=C", *login, str(draft)])
        single = 'echo "$1" | "$0" --single -D draft --exit_on_error=on postgres'
        self._run_tool(
            ["sh", "-c", single, self.programs.binary("postgres"), CREATE_DATABASE.format(DATABASE)]
        )
        draft.rename(self._data)

    def _drop_stale_lock(self) -> None:
        """Remove a lock file whose pid is no longer PostgreSQL's, as after a reboot: it blocks the start."""
        lock = self._data / "postmaster.pid"
        with suppress(OSError, ValueError, psutil.Error):
            holder = psutil.Process(abs(int(lock.read_text().partition("\n")[0])))
            if is_alive(holder) and holder.name() == "postgres":
                return
        lock.unlink(missing_ok=True)
