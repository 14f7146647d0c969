"""The lock on building a search index, which a frozen holder loses.

A transaction holds it, because behind a pooler a session's lock would pass to other clients. That
transaction writes nothing and keeps no snapshot, so it does not hold back the removal of old rows.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from streams import liveness
from streams.storage.ports.search import BuildLock
from streams.storage.sql.database import AnyTx, Database
from streams.storage.sql.transaction import Lock, Tx

_POLL_SECONDS = 0.1
_HEARTBEATS_A_TIMEOUT = 5


class _Held(BuildLock):
    def __init__(self, tx: Tx) -> None:
        self._tx = tx
        self._in_use = threading.Lock()  # the builder and the heartbeat share the connection

    def confirm(self) -> None:
        with self._in_use:
            self._tx.execute("select 1")


@contextmanager
def build_lock(database: Database[AnyTx], wait: bool) -> Iterator[BuildLock | None]:
    with database.session() as own:
        while not (held := _take(database, own)) and wait:
            liveness.note_progress()  # waiting for another's build is no hang
            time.sleep(_POLL_SECONDS)
        if not held:
            yield None
            return
        lock, done = _Held(own), threading.Event()
        heart = threading.Thread(target=_beat, args=[database, lock, done], name="build lock", daemon=True)
        heart.start()
        try:
            yield lock
        finally:
            done.set()
            heart.join()
            own.abort()


def _take(database: Database[AnyTx], own: AnyTx) -> bool:
    if database.try_lasting_lock(own, Lock.INDEX_BUILD):
        return True
    database.end_frozen_sessions_on(own)
    own.end(discard=True)
    return False


def _beat(database: Database[AnyTx], lock: BuildLock, done: threading.Event) -> None:
    with suppress(database.driver_error):  # the builder learns of it when it confirms the lock
        while not done.wait(database.timeout / _HEARTBEATS_A_TIMEOUT):
            lock.confirm()
