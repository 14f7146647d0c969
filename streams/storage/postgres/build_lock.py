"""The lock on building a search index, which a frozen holder loses."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from streams import liveness
from streams.storage.ports.search import BuildLock
from streams.storage.postgres.database import Database, Repository, Tx

log = logging.getLogger(__name__)

_KEY = 0x5354_0501
_POLL_SECONDS = 0.1
_HEARTBEATS_A_TIMEOUT = 5

_END_FROZEN_HOLDER = f"""
    select pid, pg_terminate_backend(pid) from pg_stat_activity
    where datname = current_database() and state_change < now() - make_interval(secs => %s) and pid in (
        select pid from pg_locks where locktype = 'advisory' and (classid, objid, objsubid) = (0, {_KEY}, 1)
    )
"""


class _Held(Repository, BuildLock):
    def confirm(self) -> None:
        self.tx.execute("select")


@contextmanager
def build_lock(database: Database, timeout: float, wait: bool) -> Iterator[BuildLock | None]:
    with database.session() as own:
        while not (held := _take(own, timeout)) and wait:
            liveness.note_progress()  # waiting for another's build is no hang
            time.sleep(_POLL_SECONDS)
        if not held:
            yield None
            return
        lock, done = _Held(own), threading.Event()
        heart = threading.Thread(target=_beat, args=[lock, timeout, done], name="build lock", daemon=True)
        heart.start()
        try:
            yield lock
        finally:
            done.set()
            heart.join()


def _take(own: Tx, timeout: float) -> bool:
    if Repository(own).scalar("select pg_try_advisory_lock(%s)", [_KEY]):
        return True
    for pid, _ in own.execute(_END_FROZEN_HOLDER, [timeout]):
        log.warning("ended the PostgreSQL session %d, whose process froze while it built a search index", pid)
    return False


def _beat(lock: BuildLock, timeout: float, done: threading.Event) -> None:
    with suppress(psycopg.Error):  # the builder learns of it when it confirms the lock
        while not done.wait(timeout / _HEARTBEATS_A_TIMEOUT):
            lock.confirm()
