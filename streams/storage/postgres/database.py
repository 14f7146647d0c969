"""Connections and transactions. The driver's errors are translated here and nowhere else."""

import logging
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

import psycopg
from psycopg import errors, sql

from streams.config import Settings
from streams.errors import Fatal, Unavailable

Tx: TypeAlias = psycopg.Connection[tuple[Any, ...]]
T = TypeVar("T")

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 5
_WAIT_FOR_CONNECTION_SECONDS = 20
_SNAPSHOT = "set transaction isolation level repeatable read, read only"

# A worker frozen inside COPY outlasts every timeout of PostgreSQL's, so its session is ended.
_END_FROZEN_SESSIONS = """
    select pid, pg_terminate_backend(pid) from pg_stat_activity
    where datname = current_database() and application_name = 'streams' and pid <> pg_backend_pid()
      and (backend_xid is not null
           or pid in (select pid from pg_locks where locktype = 'advisory' and granted))
      and wait_event_type = 'Client' and xact_start is not null
      and state_change < now() - make_interval(secs => %s)
"""

_after_transaction: ContextVar[Callable[[], None]] = ContextVar("after_transaction", default=lambda: None)


class Contended(Unavailable):
    """The transaction lost a deadlock or waited too long for a lock, and was rolled back."""


@contextmanager
def after_each_transaction(note: Callable[[], None]) -> Iterator[None]:
    """Calls `note` whenever this thread completes a transaction."""
    token = _after_transaction.set(note)
    try:
        yield
    finally:
        _after_transaction.reset(token)


class Database:
    """Safe to share between threads. Connects on demand, so an outage is reported at once, with its cause."""

    def __init__(self, settings: Settings) -> None:
        if settings.database_url is None:
            raise Fatal(
                "no stack was found: run `streams up`, or set STREAMS_DATABASE_URL for outside services"
            )
        self._url = settings.database_url.get_secret_value()
        self._patience = settings.group_timeout_seconds
        self._idle: queue.LifoQueue[Tx] = queue.LifoQueue()
        self._permits = threading.Semaphore(settings.database_connections)

    def run(self, work: Callable[[Tx], T]) -> T:
        """Does the work in one transaction, and again as often as contention rolls it back."""
        while True:
            try:
                with self.transaction() as tx:
                    return work(tx)
            except Contended as contended:
                log.info("trying a transaction again: %s", contended)

    @contextmanager
    def transaction(self, wait_seconds: float = _WAIT_FOR_CONNECTION_SECONDS) -> Iterator[Tx]:
        """Commits unless the block raises. After `Unavailable`, the commit may or may not have happened."""
        try:
            with self._connection(wait_seconds) as tx, tx.transaction():
                yield tx
        except (errors.DeadlockDetected, errors.SerializationFailure, errors.LockNotAvailable) as error:
            if isinstance(error, errors.LockNotAvailable):
                self.end_frozen_sessions()
            raise Contended("PostgreSQL", _summary(error)) from None
        except errors.ProgramLimitExceeded:
            raise  # filed by the driver among the outages, but no wait will cure it
        except (psycopg.OperationalError, psycopg.InterfaceError, errors.ReadOnlySqlTransaction) as error:
            self.close()  # the other connections have most likely gone too
            raise Unavailable("PostgreSQL", _summary(error)) from None
        except (errors.UndefinedTable, errors.UndefinedColumn) as error:
            raise Unavailable("PostgreSQL", f"{_summary(error)}; run `streams migrate`") from None
        _after_transaction.get()()

    @contextmanager
    def snapshot(self) -> Iterator[Tx]:
        """A read-only transaction in which every query sees the same moment."""
        with self.transaction() as tx:
            tx.execute(_SNAPSHOT)
            yield tx

    @contextmanager
    def twin(self, snapshot: Tx) -> Iterator[Tx | None]:
        """A second connection that sees the same moment, or None unless one can be had at once."""
        with ExitStack() as opened:
            try:
                tx = opened.enter_context(self.transaction(wait_seconds=0))
            except Unavailable:
                tx = None
            if tx is not None:
                [(moment,)] = snapshot.execute("select pg_export_snapshot()")
                tx.execute(_SNAPSHOT)
                tx.execute(sql.SQL("set transaction snapshot {}").format(moment), prepare=False)
            yield tx

    def end_frozen_sessions(self) -> None:
        """Ends our own sessions that hold locks and whose client has been silent for the group timeout."""
        with self.transaction() as tx:
            for pid, _ in tx.execute(_END_FROZEN_SESSIONS, [self._patience]):
                log.warning(
                    "ended the PostgreSQL session %d, whose worker held locks and did not answer", pid
                )

    def close(self) -> None:
        while connection := self._take_idle():
            connection.close()

    @contextmanager
    def _connection(self, wait_seconds: float) -> Iterator[Tx]:
        if not self._permits.acquire(timeout=wait_seconds):
            raise Unavailable("PostgreSQL", "every connection is busy; see STREAMS_DATABASE_CONNECTIONS")
        try:
            connection = self._take_idle() or self._connect()
            try:
                yield connection
            finally:
                if connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                    self._idle.put(connection)
                else:
                    connection.close()
        finally:
            self._permits.release()

    def _take_idle(self) -> Tx | None:
        try:
            return self._idle.get_nowait()
        except queue.Empty:
            return None

    def _connect(self) -> Tx:
        try:
            connection = psycopg.connect(
                self._url,
                autocommit=True,
                application_name="streams",
                client_encoding="UTF8",
                connect_timeout=_CONNECT_SECONDS,
                keepalives_idle=30,
                tcp_user_timeout=60_000,
            )
        except psycopg.ProgrammingError:
            # Its message repeats the text, password included.
            raise Fatal("STREAMS_DATABASE_URL is not a PostgreSQL connection string") from None
        # Tables grow faster than they are analysed, so a plan kept from when one was small would scan it.
        connection.execute(
            "select set_config('lock_timeout', %s, false), set_config('jit', 'off', false),"
            " set_config('plan_cache_mode', 'force_custom_plan', false)",
            [str(int(self._patience * 1000))],
        )
        return connection


def _summary(error: psycopg.Error) -> str:
    return error.diag.message_primary or str(error).splitlines()[0]
