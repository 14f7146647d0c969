"""One connection: its statements, sent several in a round trip, and its transactions."""

import io
import math
import secrets
import ssl
import time
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from typing import Any

import pymysql
from pymysql.constants import CLIENT, CR, ER
from pymysql.cursors import SSCursor

from streams.cancellation import Cancellation, Cancelled
from streams.storage.mysql import sessions
from streams.storage.mysql.address import Address
from streams.storage.mysql.dialect import respelt
from streams.storage.mysql.values import DECODERS, decoded, text_columns
from streams.storage.mysql.watched_socket import WatchedSocket
from streams.storage.sql.transaction import Parameters, Row

# Statements are sent together, and rows in one statement, up to about this size.
BATCH_BYTES = 1024 * 1024
_CONNECT_SECONDS = 5
_SLOW_SECONDS = 0.5
_TOO_MANY_CLIENTS = (ER.CON_COUNT_ERROR, ER.TOO_MANY_USER_CONNECTIONS, ER.USER_LIMIT_REACHED)
_BEGIN = {
    False: b"begin",
    True: b"set transaction isolation level repeatable read;"
    b" start transaction with consistent snapshot, read only",
}


class Result(list[Row]):
    rowcount = 0
    first_id = 0  # of the rows that an insert numbered

    def fetchone(self) -> Row | None:
        return self[0] if self else None

    def fetchall(self) -> list[Row]:
        return self


class Connection:
    """Closes itself to abandon a wait, so that the server rolls back whatever was under way."""

    def __init__(self, address: Address, tls: ssl.SSLContext | None, timeout: float) -> None:
        """Logs in. `timeout` limits the wait for a lock, and how long the server may be silent."""
        self._address, self._tls, self._timeout = address, tls, timeout
        self._mark = f"streams {secrets.token_hex(12)}"
        self._queued: list[bytes] = []
        self._queued_bytes = 0
        self._in_transaction = False
        self._holds_locks = False
        self._at_end: list[bytes] = []
        self.max_packet = BATCH_BYTES
        self.id_step = 1

        self._driver: Any = self._log_in()
        self.version: str = self._driver.get_server_info()
        self._socket = self._driver._sock = WatchedSocket(self._driver._sock, timeout, self._is_working)
        self._driver._rfile.close()
        self._driver._rfile = io.BufferedReader(self._socket, 256 * 1024)

    def set_up(self) -> None:
        # No parameter is a text, which is safe to send only once this has set the mode.
        self.execute(sessions.SET_UP, {"timeout": math.ceil(self._timeout)})
        [(_, self.max_packet, self.id_step)] = self.execute(sessions.MARK_SESSION, [self._mark])

    def heed(self, cancellation: Cancellation | None) -> None:
        self._socket.cancellation = cancellation or Cancellation()

    def execute(self, query: str, parameters: Parameters | None = None, /) -> Result:
        self.defer(query, parameters)
        return self.send()

    def look_up(self, statement: str, parameters: Sequence[object] = ()) -> list[Row]:
        return self.execute(statement, parameters)

    def fetch(self, query: str, parameters: Parameters) -> list[Row]:
        return self.execute(query, parameters)

    def defer(self, statement: str, parameters: Parameters | None = ()) -> None:
        known = respelt(statement)
        self.queue(known.bind(parameters), known.takes_locks)

    def queue(self, statement: bytes, takes_locks: bool = True) -> None:
        """Defers a statement that is in MySQL's own notation, values and all."""
        if self._queued and self._queued_bytes + len(statement) > BATCH_BYTES:
            self.send()
        if takes_locks and self._in_transaction and not self._holds_locks:
            self._holds_locks = True
            self._queued.append(sessions.MARK_HOLDER.encode())
            self.at_end(sessions.UNMARK_HOLDER)
        self._queued.append(statement)
        self._queued_bytes += len(statement)

    def at_end(self, statement: str) -> None:
        """Has a statement follow the commit or the rollback, to undo what was done to the session."""
        self._at_end.append(statement.encode())

    def send(self) -> Result:
        """Runs what was deferred up to its first error, which it raises, and gives the last result."""
        began = time.monotonic()
        cursor = self._run(self._driver.cursor())
        result = Result(decoded(cursor.fetchall(), text_columns(cursor.description)))
        result.rowcount, result.first_id = cursor.rowcount, cursor.lastrowid or 0
        if self._holds_locks and time.monotonic() - began > _SLOW_SECONDS:
            # The server would count the statement's time as our silence.
            self._queued.append(b"do 0")
            self._run(self._driver.cursor())
        return result

    def stream(self, query: str, parameters: Parameters) -> Generator[Row, None, None]:
        self.defer(query, parameters)
        cursor = self._run(self._driver.cursor(SSCursor))
        places = text_columns(cursor.description)
        try:
            for row in cursor:
                yield decoded([row], places)[0]
        except GeneratorExit:
            self._kill("query")  # or all of its rows would have to be read
            try:
                cursor.close()
            except pymysql.OperationalError as error:
                if error.args[0] != ER.QUERY_INTERRUPTED:
                    raise
            raise
        finally:
            if (unread := cursor._result) and unread.unbuffered_active:
                unread.unbuffered_active = False  # the driver would go on reading when it is collected
                self.close()

    def begin(self, snapshot: bool = False) -> None:
        self._in_transaction = True
        self._queued.append(_BEGIN[snapshot])

    def end(self, discard: bool) -> None:
        self._queued += [b"rollback" if discard else b"commit", *self._at_end]
        self._holds_locks = False
        self.send()
        self._in_transaction, self._at_end = False, []

    def abort(self) -> None:
        self._queued, self._queued_bytes = [], 0
        try:
            if self._in_transaction:
                self.end(discard=True)
        except (pymysql.Error, Cancelled):
            self.close()

    def is_usable(self) -> bool:
        """Whether this idle connection is open. A server that ends it says so, so no query is needed."""
        return bool(self._driver.open) and not self._socket.has_input()

    def close(self) -> None:
        if self._driver.open:
            self.heed(None)
            self._driver.close()

    def _run(self, cursor: Any) -> Any:
        """Sends what is queued, and leaves the cursor at the last statement's result."""
        statements, self._queued, self._queued_bytes = self._queued, [], 0
        sent = b"; ".join(statements)
        if len(sent) + 2 > self.max_packet and len(sent) > 2 * BATCH_BYTES:
            # The server would close the connection, often before we could read why.
            reason = f"a statement has {len(sent):,} bytes; raise max_allowed_packet from {self.max_packet:,}"
            raise pymysql.OperationalError(ER.NET_PACKET_TOO_LARGE, reason)
        self._socket.cancellation.check()
        if not self._driver.open:
            raise pymysql.OperationalError(CR.CR_SERVER_LOST, "the connection was lost")
        try:
            cursor.execute(sent)
            while cursor._result.has_next:
                cursor.nextset()
        except Cancelled:
            self._driver._force_close()
            self._kill("connection")  # a statement that waits for a lock would not notice that we have gone
            raise
        return cursor

    def _log_in(self) -> Any:
        address = self._address
        driver: Any = pymysql.connect(
            host=address.host,
            port=address.port,
            database=address.database,
            user=address.user,
            password=address.password.encode(),
            ssl=self._tls,
            ssl_disabled=address.ssl_mode == "DISABLED",
            client_flag=CLIENT.MULTI_STATEMENTS | CLIENT.FOUND_ROWS,
            autocommit=True,
            conv=DECODERS,
            program_name="streams",
            connect_timeout=_CONNECT_SECONDS,
            read_timeout=_CONNECT_SECONDS,
            write_timeout=_CONNECT_SECONDS,
        )
        return driver

    def _find_own_session(self, other: Any) -> Row | None:
        cursor = other.cursor()
        cursor.execute(sessions.FIND, [self._mark])
        found: Row | None = cursor.fetchone()
        return found

    def _is_working(self) -> bool:
        try:
            with closing(self._log_in()) as other:
                found = self._find_own_session(other)
        except pymysql.Error as error:
            return error.args[0] in _TOO_MANY_CLIENTS  # a server that refuses one more does answer
        return bool(found and found[1])

    def _kill(self, what: str) -> None:
        with suppress(pymysql.Error), closing(self._log_in()) as other:
            if found := self._find_own_session(other):
                other.cursor().execute(f"kill {what} {found[0]:d}")
