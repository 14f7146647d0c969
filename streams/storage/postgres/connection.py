"""One connection: its settings, its transactions, and a wait that ends on cancellation or on silence."""

import secrets
import select
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any, Self, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import PipelineStatus, TransactionStatus

from streams.cancellation import Cancellation, Cancelled
from streams.storage.postgres import sessions
from streams.storage.postgres.pipelining import Pipeline
from streams.storage.sql.transaction import Row

T = TypeVar("T")

SERVICE = "PostgreSQL"

_TICK_SECONDS = 0.1
_CANCEL_SECONDS = 2
_DEFAULT_OPTIONS: dict[str, Any] = {
    "connect_timeout": 5,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "tcp_user_timeout": 60_000,
}
_OPTIONS = {"application_name": sessions.LOGIN_APPLICATION, "client_encoding": "UTF8"}


def with_our_options(url: str, tls_files: dict[str, str]) -> str:
    given: dict[str, Any] = {**tls_files, **conninfo_to_dict(url)}
    # After a failover the first host may be back as a standby, and would be chosen for ever.
    several = "," in str(given.get("host", "")) + str(given.get("hostaddr", ""))
    options = _DEFAULT_OPTIONS | ({"target_session_attrs": "read-write"} if several else {})
    return make_conninfo(**options | given | _OPTIONS)


class Connection(psycopg.Connection[Row]):
    """Closes itself to abandon a wait, so that the server rolls back whatever was under way."""

    cancellation: Cancellation | None = None
    # Whether a pooler stands between. If so, only statements inside a transaction have our settings.
    is_pooled = False
    _conninfo = ""
    _timeout = 0.0
    # The query that finds this connection's session at work, and its parameters.
    _is_working: tuple[str, list[object]] | None = None
    _transaction_set_up = ""
    _tag = ""  # behind a pooler, it is in the name of whichever session works for this connection
    _abandoned: BaseException | None = None
    _in_transaction = False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._deferred = Pipeline(self)

    @classmethod
    def open(cls, conninfo: str, timeout: float, set_up: bool = True) -> Self:
        """Connects. `timeout` limits the wait for a lock, and how long the server may be silent."""
        connection = cls.connect(conninfo, autocommit=True)
        connection._conninfo, connection._timeout = conninfo, timeout
        if set_up:
            connection._set_up()
        return connection

    def tag_outside_transactions(self) -> None:
        """Lets a long statement that no transaction may hold be told from silence, behind a pooler too.

        The pooler then renames each session that it lends us, which costs it a round trip.
        """
        if self.is_pooled:
            name = f"{sessions.LOGIN_APPLICATION}#{self._tag}"
            self.execute("select set_config('application_name', %s, false)", [name])

    def defer(self, statement: str, parameters: Sequence[object] = ()) -> None:
        self._deferred.add(statement, parameters)

    def look_up(self, statement: str, parameters: Sequence[object] = ()) -> list[Row]:
        self._deferred.add(statement, parameters)
        return self._send_deferred()

    def begin(self, snapshot: bool = False) -> None:
        self._in_transaction = True
        self.defer("begin isolation level repeatable read, read only" if snapshot else "begin")
        if self.is_pooled:
            self.defer(self._transaction_set_up)

    def end(self, discard: bool) -> None:
        self._in_transaction = False
        # A reader that stopped early has cancelled its statement, which has freed the transaction's locks.
        if self.is_pooled and self.pgconn.transaction_status != TransactionStatus.INERROR:
            self.defer(sessions.BEFORE_HANDOVER)
        self.look_up("rollback" if discard else "commit")

    def abort(self) -> None:
        self._in_transaction = False
        self._deferred.clear()
        try:
            if self.pgconn.pipeline_status != PipelineStatus.OFF:
                self.close()
            elif self.pgconn.transaction_status == TransactionStatus.INTRANS:
                self.end(discard=True)
            elif self.pgconn.transaction_status != TransactionStatus.IDLE:
                self.look_up("rollback")
        except (psycopg.Error, Cancelled):
            self.close()

    def was_ended(self) -> bool:
        """Whether the server has ended this idle session. It then sends an error, so no query is needed."""
        poll = select.poll()
        poll.register(self.pgconn.socket, select.POLLIN)
        return bool(poll.poll(0))

    def wait(self, gen: PQGen[T], interval: float = _TICK_SECONDS, timeout: float | None = None) -> T:
        """Waits for any of the driver's operations, after sending what was deferred."""
        if self._deferred.queued:
            self._send_deferred()
        return self._wait(gen, interval, timeout)

    def _set_up(self) -> None:
        pid = self.pgconn.backend_pid
        query = sessions.SET_UP.format(
            pid=pid, application=sessions.APPLICATION, lock_timeout=int(self._timeout * 1000)
        )
        settings = self.execute(query.encode()).fetchall()
        self.is_pooled = settings[0][0] != pid
        if self.is_pooled:
            self._tag = secrets.token_hex(6)
            self._transaction_set_up = sessions.transaction_set_up((it[1:] for it in settings), self._tag)
            self._is_working = sessions.TAG_IS_WORKING, [self._tag]
            self.prepare_threshold, self._deferred.prepares = None, False
        else:
            self._is_working = sessions.PID_IS_WORKING, [pid]

    def _deallocate(self, name: bytes | None) -> PQGen[None]:
        # After a DROP or an ALTER the driver drops every prepared statement, ours too.
        if name is None:
            self._deferred.forget_prepared()
        return super()._deallocate(name)

    def _send_deferred(self) -> list[Row]:
        return self._wait(self._deferred.send(self._in_transaction))

    def _wait(self, gen: PQGen[T], interval: float = _TICK_SECONDS, timeout: float | None = None) -> T:
        if self._abandoned:  # by the clean-up of a COPY, whose own error would hide the cause
            raise self._abandoned
        try:
            return super().wait(self._watched(gen, interval), interval, timeout)
        except (Cancelled, _Silent) as reason:
            self._abandoned = reason
            if isinstance(reason, Cancelled) and self.pgconn.transaction_status == TransactionStatus.ACTIVE:
                with suppress(psycopg.Error):
                    self.cancel_safe(timeout=_CANCEL_SECONDS)
            self.close()
            raise

    def _watched(self, gen: PQGen[T], interval: float) -> PQGen[T]:
        """Relays the driver's steps. It is resumed when the socket is ready, and after each idle interval."""
        cancellation, silent = self.cancellation or _NEVER, 0.0
        cancellation.check()
        try:
            step = next(gen)
            while True:
                ready = yield step
                cancellation.waiting_for = None if ready else SERVICE
                silent = 0 if ready else silent + interval
                cancellation.check()
                if silent > self._timeout:
                    if not self._server_is_working() and not (ready := (yield step)):
                        raise _Silent(self._describe_silence())
                    silent = 0
                step = gen.send(ready)
        except StopIteration as done:
            result: T = done.value
            return result

    def _describe_silence(self) -> str:
        silence = f"the connection has given no answer for {self._timeout:g} s"
        if self.is_pooled or self._is_working is None:
            return f"{silence}; behind a pooler, all of its server connections may be in use"
        return silence

    def _server_is_working(self) -> bool:
        """Tells a long statement from a lost connection, by asking on a new one."""
        if self._is_working is None:
            return False
        try:
            with closing(self.open(self._conninfo, self._timeout, set_up=False)) as other:
                return bool(other.execute(*self._is_working).rowcount)
        except psycopg.Error as error:
            return "FATAL" in str(error)  # a server that refuses one more client does answer


class _Silent(psycopg.OperationalError):
    pass


_NEVER = Cancellation()
