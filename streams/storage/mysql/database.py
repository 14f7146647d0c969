"""The pool of connections to MySQL. The driver's errors are translated here and nowhere else."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import NoReturn

import pymysql
from pymysql.constants import ER

from streams import cancellation
from streams.config import Settings
from streams.errors import Unavailable
from streams.storage.mysql import server, sessions
from streams.storage.mysql.address import TLS_FILES, Address
from streams.storage.mysql.transaction import MysqlTx
from streams.storage.mysql.watched_socket import SERVICE
from streams.storage.ports.unit_of_work import Contended
from streams.storage.sql.database import Database

log = logging.getLogger(__name__)

_SECOND_LOOK_SECONDS = 0.5
_BROKEN_PROTOCOL = (pymysql.InterfaceError, pymysql.InternalError)
_CLIENT_ERRORS = range(2000, 3000)
# Lost to another transaction: here, over a named lock, in a group of primaries, or to a table's change.
_CONFLICTS = (ER.LOCK_DEADLOCK, 3058, 3101, 1689)
# The server's errors in which the fault lies with it or its set-up, so that the same work can succeed later.
_OUTAGES = {
    *range(1, 100),  # from the operating system
    *(1004, 1005, 1015, 1016, 1021, 1024, 1025, 1026, 1030, 1114, 1534, 1598, 1878, 3507, 3675),  # files
    *(1037, 1038, 1041, 1135, 1197, 1206, 1637, 1705, 1799, 3170, 4081, 4082),  # memory and buffers
    *(1047, 1053, 1152, 1153, *range(1158, 1162), 1184, 1317, 1927, 3024, 3032, 3168, 3169, 4031),  # cut off
    *(1036, 1290, 1792, 1836, 1874),  # read-only
    *(1044, 1049, 1142, 1143, 1226, 1227, 1665, 1820),  # privileges, limits, settings
    *(1180, 1181, 1412, 3098, 3100),  # a commit that the engine or the group refused; a rebuilt table
}


class MysqlDatabase(Database[MysqlTx]):
    driver_error = pymysql.Error

    def __init__(self, url: str, settings: Settings) -> None:
        super().__init__(settings)
        self.address = Address.parse(url, settings.database_tls_files(TLS_FILES))
        self._tls = self.address.tls_context()
        self._max_record_bytes = settings.max_record_bytes
        self._idle: deque[MysqlTx] = deque()

    @contextmanager
    def session(self) -> Iterator[MysqlTx]:
        try:
            with closing(self._connect()) as connection:
                yield connection
        except pymysql.Error as error:
            self._raise_translated(error)

    def end_frozen_sessions_on(self, tx: MysqlTx) -> None:
        if not (suspects := set(tx.execute(sessions.FROZEN, [self.timeout]))):
            return
        # One whose long statement or wait has just ended looks the same, until its client has answered.
        time.sleep(_SECOND_LOOK_SECONDS)
        for (session,) in suspects.intersection(tx.execute(sessions.FROZEN, [self.timeout])):
            try:
                tx.execute("kill %s", [session])
            except pymysql.OperationalError as error:
                if error.args[0] not in (ER.NO_SUCH_THREAD, ER.KILL_DENIED_ERROR):
                    raise
            else:
                log.warning("ended the MySQL session %d, whose worker held locks and did not answer", session)

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _live_connection(self) -> MysqlTx:
        connection = self._idle_connection()
        if connection is None:
            with cancellation.idle(SERVICE):
                connection = self._connect()
        connection.heed(cancellation.current.get())
        return connection

    def _idle_connection(self) -> MysqlTx | None:
        with suppress(IndexError):
            while not (connection := self._idle.pop()).is_usable():
                connection.close()
            return connection
        return None

    def _put_back(self, connection: MysqlTx) -> None:
        self._idle.append(connection)

    def _connect(self) -> MysqlTx:
        try:
            connection = MysqlTx(self.address, self._tls, self.timeout)
        except pymysql.Error as error:
            raise Unavailable(SERVICE, _summary(error)) from None
        try:
            server.refuse_version(connection.version)
            connection.set_up()
            server.refuse_small_packets(connection.max_packet, self._max_record_bytes)
        except BaseException:
            connection.close()
            raise
        return connection

    def _raise_translated(self, error: Exception) -> NoReturn:
        code, summary = error.args[0], _summary(error)
        if code in _CONFLICTS:
            raise Contended(SERVICE, summary) from None
        if code == ER.LOCK_WAIT_TIMEOUT:
            self.end_frozen_sessions()
            raise Contended(SERVICE, summary) from None
        if code in (ER.NO_SUCH_TABLE, ER.BAD_FIELD_ERROR):
            raise Unavailable(SERVICE, f"{summary}; run `streams migrate`") from None
        if not (code in _OUTAGES or code in _CLIENT_ERRORS or isinstance(error, _BROKEN_PROTOCOL)):
            raise error
        self.close()  # the other connections have most likely gone too
        raise Unavailable(SERVICE, summary) from None


def _summary(error: Exception) -> str:
    return str(error.args[-1]) or "the connection was lost"
