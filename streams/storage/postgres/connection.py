"""One connection: its settings, its transactions, and a wait that ends on cancellation or on silence."""

import select
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any, Self, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import PipelineStatus, TransactionStatus

from streams.cancellation import Cancellation, Cancelled
from streams.storage.postgres.pipelining import Pipeline, Row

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
_OPTIONS = {"application_name": "streams", "client_encoding": "UTF8"}

# Tables grow faster than they are analysed, so a plan kept from when one was small would scan it.
# A batch or a migration that outlasts one of the server's timeouts would do so at every retry, so they are
# off, as in pg_dump, unless the connection string sets them. Keepalives free a vanished process's locks.
_SESSION_SETTINGS = """
    select pg_backend_pid(), set_config('lock_timeout', '{lock_timeout}', false),
        set_config('jit', 'off', false), set_config('plan_cache_mode', 'force_custom_plan', false),
        (select count(set_config(name, value, false)) from pg_settings join (values
            ('statement_timeout', '0'), ('transaction_timeout', '0'), ('idle_session_timeout', '0'),
            ('idle_in_transaction_session_timeout', '0'),
            ('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '3')
        ) ours (name, value) using (name) where source <> 'client')
"""
_IS_WORKING = "select from pg_stat_activity where pid = %s and wait_event_type is distinct from 'Client'"


def with_our_options(url: str) -> str:
    given: dict[str, Any] = conninfo_to_dict(url)
    # After a failover the first host may be back as a standby, and would be chosen for ever.
    several = "," in str(given.get("host", "")) + str(given.get("hostaddr", ""))
    options = _DEFAULT_OPTIONS | ({"target_session_attrs": "read-write"} if several else {})
    return make_conninfo(**options | given | _OPTIONS)


class Connection(psycopg.Connection[Row]):
    """Closes itself to abandon a wait, so that the server rolls back whatever was under way."""

    cancellation: Cancellation | None = None
    _conninfo = ""
    _timeout = 0.0
    _pid: int | None = None  # the server's own; behind a pooler, libpq knows a made-up one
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
            settings = _SESSION_SETTINGS.format(lock_timeout=int(timeout * 1000))
            connection._pid = connection.execute(settings.encode()).fetchall()[0][0]
        return connection

    def defer(self, statement: str, parameters: Sequence[object] = ()) -> None:
        """Has a statement of a transaction sent with the next one, which raises its error, if any.

        It is prepared, with one plan for all parameters, so it must be one of few texts and touch few rows.
        """
        self._deferred.add(statement, parameters)

    def look_up(self, statement: str, parameters: Sequence[object] = ()) -> list[Row]:
        """Runs a statement that `defer` would take at once, and gives its rows."""
        self._deferred.add(statement, parameters)
        return self._send_deferred()

    def begin(self) -> None:
        self._in_transaction = True
        self.defer("begin")

    def end(self, discard: bool) -> None:
        """Commits, or with `discard` rolls back, once what was deferred has succeeded."""
        self._in_transaction = False
        self.look_up("rollback" if discard else "commit")

    def abort(self) -> None:
        """Rolls back whatever is open, or else closes the connection. It raises no error of its own."""
        self._in_transaction = False
        self._deferred.clear()
        try:
            if self.pgconn.pipeline_status != PipelineStatus.OFF:
                self.close()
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
                        raise _Silent(f"the connection has given no answer for {self._timeout:g} s")
                    silent = 0
                step = gen.send(ready)
        except StopIteration as done:
            result: T = done.value
            return result

    def _server_is_working(self) -> bool:
        """Tells a long statement from a lost connection, by asking on a new one."""
        if self._pid is None:
            return False
        try:
            with closing(self.open(self._conninfo, self._timeout, set_up=False)) as other:
                return bool(other.execute(_IS_WORKING, [self._pid]).rowcount)
        except psycopg.Error as error:
            return "FATAL" in str(error)  # a server that refuses one more client does answer


class _Silent(psycopg.OperationalError):
    pass


_NEVER = Cancellation()
