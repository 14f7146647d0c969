"""The pool of connections to PostgreSQL. The driver's errors are translated here and nowhere else."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NoReturn, cast

import psycopg
from psycopg import errors
from psycopg_pool import ConnectionPool, PoolTimeout

from streams import cancellation
from streams.config import Settings
from streams.errors import Fatal, Unavailable
from streams.storage.ports.unit_of_work import Contended
from streams.storage.postgres import sessions
from streams.storage.postgres.connection import SERVICE, with_our_options
from streams.storage.postgres.transaction import PostgresTx
from streams.storage.sql.database import Database
from streams.storage.sql.transaction import Lock

log = logging.getLogger(__name__)
# It logs each failure to connect, which we raise with its cause.
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)

_OUTAGE_CHECK_SECONDS = 0.1
_TLS_FILES = ("sslrootcert", "sslcert", "sslkey")
_OUTAGES = (
    psycopg.OperationalError,  # a lost connection, a full disk, a cancelled statement
    psycopg.InterfaceError,
    errors.ReadOnlySqlTransaction,
    errors.InsufficientPrivilege,  # also a file system that has turned read-only
)
# Those of the connection string are meant for transactions that do work.
_NO_TIMEOUTS = """
    select set_config(name, '0', true) from pg_settings
    where name in ('transaction_timeout', 'idle_in_transaction_session_timeout')
"""


class PostgresDatabase(Database[PostgresTx]):
    driver_error = psycopg.Error

    def __init__(self, url: str, settings: Settings) -> None:
        super().__init__(settings)
        try:
            self._conninfo = with_our_options(url, settings.database_tls_files(_TLS_FILES))
        except psycopg.ProgrammingError:
            # Its message repeats the text, password included.
            raise Fatal(
                "STREAMS_DATABASE_URL is not a PostgreSQL connection string, nor a mysql:// URL"
            ) from None
        self._failure: Exception | None = None
        self._pool: ConnectionPool[PostgresTx] = ConnectionPool(
            connection_class=cast(type[PostgresTx], self),  # the pool calls only `connect`
            min_size=0,
            max_size=settings.database_connections,
            reconnect_timeout=0,  # callers decide how long to wait out an outage
            open=True,
        )

    @contextmanager
    def session(self) -> Iterator[PostgresTx]:
        try:
            with closing(self.connect()) as connection:
                connection.tag_outside_transactions()
                yield connection
        except psycopg.Error as error:
            self._raise_translated(error)

    def connect(self, *_: object) -> PostgresTx:
        """Opens a connection. It keeps a failure, which the pool's background thread would only log."""
        try:
            return PostgresTx.open(self._conninfo, self.timeout)
        except Exception as error:
            self._failure = error
            raise

    def end_frozen_sessions_on(self, tx: PostgresTx) -> None:
        if pinned := [pid for (pid,) in tx.execute(sessions.PIN_FROZEN, [self.timeout])]:
            tx.execute("select pg_stat_clear_snapshot()")
            for pid, _ in tx.execute(sessions.END_FROZEN, [self.timeout, pinned]):
                log.warning(
                    "ended the PostgreSQL session %d, whose worker held locks and did not answer", pid
                )

    def try_lasting_lock(self, own: PostgresTx, lock: Lock) -> bool:
        own.prepare_threshold = None  # a prepared statement's snapshot lasts until the next statement
        own.begin()
        own.execute("set transaction isolation level read committed")
        own.execute(_NO_TIMEOUTS)
        return bool(own.execute(f"select where pg_try_advisory_xact_lock({lock:d})").rowcount)

    def close(self) -> None:
        self._pool.close(timeout=0)

    def _needs_transaction(self, connection: PostgresTx) -> bool:
        return connection.is_pooled

    def _raise_translated(self, error: Exception) -> NoReturn:
        assert isinstance(error, psycopg.Error)
        match error:
            case errors.DeadlockDetected() | errors.SerializationFailure():
                raise Contended(SERVICE, _summary(error)) from None
            case errors.LockNotAvailable():
                holder = self._likely_lock_holder()
                self.end_frozen_sessions()
                raise Contended(SERVICE, _summary(error) + holder) from None
            case errors.UndefinedTable() | errors.UndefinedColumn():
                raise Unavailable(SERVICE, f"{_summary(error)}; run `streams migrate`") from None
        if not _is_outage(error):
            raise error
        self._pool.drain()  # the other connections have most likely gone too
        raise Unavailable(SERVICE, _summary(error)) from None

    def _likely_lock_holder(self) -> str:
        with self.transaction() as tx:
            oldest = tx.execute(sessions.OLDEST_WRITER).fetchone()
        return (
            f"; the session {oldest[0]} ({oldest[1] or 'unnamed'}) has held locks the longest"
            if oldest
            else ""
        )

    def _put_back(self, connection: PostgresTx) -> None:
        self._pool.putconn(connection)

    def _live_connection(self) -> PostgresTx:
        earlier = self._failure
        while True:
            try:
                with cancellation.idle(SERVICE):
                    connection = self._pool.getconn(_OUTAGE_CHECK_SECONDS)
            except PoolTimeout:
                if self._failure and self._failure is not earlier:
                    raise self._failure from None
                continue
            if not connection.was_ended():
                connection.cancellation = cancellation.current.get()
                return connection
            connection.close()
            self._pool.putconn(connection)


def _is_outage(error: psycopg.Error) -> bool:
    """Whether the fault lies with the server or its set-up, so that the same work can succeed later."""
    if isinstance(error, errors.ProgramLimitExceeded):
        return False  # filed by the driver among the outages, but no wait will cure it
    ended_the_session = error.diag.severity_nonlocalized in ("FATAL", "PANIC")
    return ended_the_session or isinstance(error, _OUTAGES)


def _summary(error: psycopg.Error) -> str:
    return error.diag.message_primary or str(error).splitlines()[0]
