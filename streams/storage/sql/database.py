"""Transactions on a limited number of connections."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Generic, NoReturn, TypeVar

from streams import liveness
from streams.config import Settings
from streams.errors import Unavailable
from streams.storage.ports.unit_of_work import Contended
from streams.storage.sql.transaction import Lock, Tx

T = TypeVar("T")
AnyTx = TypeVar("AnyTx", bound=Tx)

log = logging.getLogger(__name__)

_WAIT_FOR_CONNECTION_SECONDS = 20
_ATTEMPTS = 3


class Database(ABC, Generic[AnyTx]):
    """A pool of connections that opens them on demand. The driver's errors go no further than this."""

    driver_error: type[Exception]

    def __init__(self, settings: Settings) -> None:
        # How long a lock is waited for, and after which silence a worker counts as frozen.
        self.timeout = settings.group_timeout_seconds
        # Callers queue here. Inside a pool they would lose their place at each check for an outage.
        self._permits = threading.Semaphore(settings.database_connections)

    def run(self, work: Callable[[AnyTx], T], discard: bool = False) -> T:
        """Does the work in one transaction, and again if contention rolls it back.

        Deadlocks are borne for as long as a lock is waited for. When the insert of a row is rolled back,
        InnoDB has all but one of those who waited for it lose one, and that one may roll back in turn.
        """
        attempts, deadline = 0, time.monotonic() + self.timeout
        while True:
            try:
                with self.transaction(discard) as tx:
                    return work(tx)
            except Contended as contended:
                if (attempts := attempts + 1) >= _ATTEMPTS and time.monotonic() > deadline:
                    raise
                log.warning("trying a transaction again: %s", contended)

    @contextmanager
    def transaction(
        self,
        discard: bool = False,
        wait: float = _WAIT_FOR_CONNECTION_SECONDS,
        autocommit: bool = False,
        snapshot: bool = False,
    ) -> Iterator[AnyTx]:
        """Commits unless the block raises or `discard` is set. `wait` limits the wait for a connection.

        With `autocommit`, each statement may be a transaction of its own.
        """
        try:
            tx = self._borrow(wait)
            begins = not autocommit or self._needs_transaction(tx)
            try:
                if begins:
                    tx.begin(snapshot)
                yield tx
                if begins:
                    tx.end(discard)
            except BaseException:
                tx.abort()
                raise
            finally:
                self._give_back(tx)
        except self.driver_error as error:
            self._raise_translated(error)
        liveness.note_progress()

    def end_frozen_sessions(self) -> None:
        with self.transaction() as tx:
            self.end_frozen_sessions_on(tx)

    @abstractmethod
    def end_frozen_sessions_on(self, tx: AnyTx) -> None:
        """Ends our own sessions that hold locks, and whose process has been silent for the timeout."""

    @abstractmethod
    def session(self) -> AbstractContextManager[AnyTx]:
        """Opens a connection outside the pool, for long work, or a statement that no transaction may hold."""

    def try_lasting_lock(self, own: AnyTx, lock: Lock) -> bool:
        """Begins a transaction that may last for hours, and tries to take the lock in it."""
        own.begin()
        return own.try_lock(lock)

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _live_connection(self) -> AnyTx:
        """Takes an idle connection or opens one, and has it heed the calling thread's cancellation."""

    @abstractmethod
    def _put_back(self, connection: AnyTx) -> None: ...

    @abstractmethod
    def _raise_translated(self, error: Exception) -> NoReturn:
        """Raises `Contended` or `Unavailable` if the same work can succeed later, and else the error."""

    def _needs_transaction(self, connection: AnyTx) -> bool:
        return False

    def _borrow(self, wait: float) -> AnyTx:
        if not self._permits.acquire(timeout=wait):
            raise Unavailable(
                "the connection pool", "every connection is in use; see STREAMS_DATABASE_CONNECTIONS"
            )
        try:
            return self._live_connection()
        except BaseException:
            self._permits.release()
            raise

    def _give_back(self, connection: AnyTx) -> None:
        try:
            self._put_back(connection)
        finally:
            self._permits.release()
