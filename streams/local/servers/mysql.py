"""One MySQL server, reached over loopback with a generated password."""

import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path

from streams.local.installer.install import Programs
from streams.local.processes.ports import LOOPBACK
from streams.local.servers import account
from streams.local.servers.server import Server

USER = "streams"
DATABASE = "streams"

# innodb_flush_log_at_trx_commit and innodb_doublewrite stay on: a commit survives a power cut.
_SETTINGS = {
    "bind_address": LOOPBACK,
    "socket": "",
    "mysqlx": "OFF",
    "skip_name_resolve": "ON",
    "secure_file_priv": "NULL",
    "max_connections": "400",
    # The most that MySQL allows. A backup spells a value's bytes in hexadecimal, in one statement.
    "max_allowed_packet": "1G",
    "innodb_buffer_pool_size": "1G",
    # A full redo log stalls a bulk load until pages have been flushed.
    "innodb_redo_log_capacity": "1G",
    # With few sessions, a commit is quicker if it writes the log itself.
    "innodb_log_writer_threads": "OFF",
}
_ALSO_AT_CREATION = (
    "--no-defaults",  # it must come first
    "--character_set_server=utf8mb4",
    "--collation_server=utf8mb4_0900_bin",
    "--auto_generate_certs=OFF",  # clients would take TLS, which on loopback only costs time
    # Two warnings that there is no TLS, and one of the account without a password that is then dropped.
    "--log_error_suppression_list=MY-013595,MY-010069,MY-010453",
    "--skip_log_bin",  # there is no replica, and the journal does the work of a binary log
)
_FIRST_STATEMENTS = f"""\
create user {USER} identified by '{{password}}';
grant all on *.* to {USER} with grant option;
drop user root@localhost;
create database {DATABASE};
"""


class Mysql(Server):
    """A MySQL server, run from the `prefix` that `install_mysql` gives. `settings` override its defaults."""

    def __init__(
        self,
        programs: Programs,
        prefix: Path,
        folder: Path,
        port: int,
        *,
        log: Path | None = None,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__("MySQL", programs, folder, port, log)
        self.settings = {**_SETTINGS, "port": str(port), **(settings or {})}
        self._mysqld = (str(prefix / "bin" / "mysqld"), *_ALSO_AT_CREATION)
        self._data = folder / "data"
        self._password = folder / "password"

    @property
    def url(self) -> str:
        """The connection URL, known once the server has been launched. Its user may do anything."""
        return f"mysql://{USER}:{self._password.read_text()}@{LOOPBACK}:{self.port}/{DATABASE}"

    def is_ready(self) -> bool:
        return "mysqld: ready for connections" in self.output()

    def _prepare(self) -> list[str]:
        if not self._data.exists():
            self._create()
        options = (f"--{name}={value}" for name, value in self.settings.items())
        return [*self._mysqld, f"--datadir={self._data}", *options]

    def _create(self) -> None:
        draft = self.folder / "draft"  # renamed once whole, so an interrupted first start begins again
        shutil.rmtree(draft, ignore_errors=True)
        password, statements = secrets.token_hex(16), self.folder / "first.sql"
        account.write_file(self._password, password)
        account.write_file(statements, _FIRST_STATEMENTS.format(password=password))
        # It listens on nothing meanwhile, and the statements drop the account that has no password.
        self._run_tool(
            [*self._mysqld, "--initialize-insecure", f"--datadir={draft}", f"--init_file={statements}"]
        )
        statements.unlink()
        draft.rename(self._data)
