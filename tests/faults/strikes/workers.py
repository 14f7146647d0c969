"""Workers and the API are killed, stopped, frozen and cut off."""

import signal
import time
from contextlib import suppress
from functools import partial

import psutil

from streams.errors import Unavailable
from tests.faults.databases import kind_of
from tests.faults.strikes import GROUP_TIMEOUT_SECONDS, TIMEOUT_SECONDS
from tests.support.stack import eventually

# Longer than the group timeout, and than a worker waits for Kafka to take a message.
_PARTITION_SECONDS = 10


def _victim(run, role):
    candidates = run.healthy(role) if role == "api" else run.consuming(role)
    return candidates[len(run.struck) % len(candidates)] if candidates else None


def join(role, run):
    return lambda: run.launch(role)


def leave(role, run):
    victim = _victim(run, role)
    return victim and partial(_end, run, victim, signal.SIGTERM)


def replace(role, how, run):
    victim = _victim(run, role)

    def strike():
        _end(run, victim, how)
        join(role, run)()

    return victim and strike


def _end(run, victim, how):
    def await_exit():
        if victim.wait(TIMEOUT_SECONDS) != (0 if how == signal.SIGTERM else -how):
            run.note_crash(victim)

    victim.send_signal(how)
    run.workers.remove(victim)
    run.heal(victim, await_exit)


def freeze(role, run):
    victim = _victim(run, role)

    def strike():
        victim.send_signal(signal.SIGSTOP)
        run.heal(victim, partial(_thaw, victim))

    return victim and strike


def _thaw(victim):
    time.sleep(GROUP_TIMEOUT_SECONDS + 2)
    victim.send_signal(signal.SIGCONT)


def freeze_holder(lock, run):
    """The worker stays frozen until another has ended its session, so the run fails if none does."""

    def strike():
        query = kind_of(run.servers.database.url).HOLDERS[lock]
        victim, session = run.until(partial(_catch_holder, query), "a worker that holds the lock")

        def thaw_once_ended():
            eventually(lambda: _has_ended(run, session), "a frozen session to be ended", TIMEOUT_SECONDS)
            _thaw(victim)

        run.heal(victim, thaw_once_ended)

    return len(run.consuming("writer")) > 1 and strike


def _catch_holder(query, run):
    def holders():
        rows = run.backend.storage.database.run(lambda tx: tx.execute(query).fetchall())
        return [(session, relayed.get(session[1])) for session in rows]

    writers, relayed = run.healthy("writer") + run.healthy("relay"), run.network.client_ports()
    owners = {link.laddr.port: it for it in writers for link in psutil.Process(it.pid).net_connections()}
    run.top_up()
    for _ in range(50):
        for session, port in holders():
            if victim := owners.get(port):
                victim.send_signal(signal.SIGSTOP)
                time.sleep(0.05)  # a commit may be on its way
                with suppress(Unavailable):
                    if (session, port) in holders():
                        return victim, session
                victim.send_signal(signal.SIGCONT)
        time.sleep(0.002)
    return None


def _has_ended(run, session):
    time.sleep(0.2)
    with suppress(Unavailable), run.backend.storage.database.transaction() as tx:
        return session not in tx.execute(kind_of(run.servers.database.url).IN_TRANSACTION).fetchall()
    return False


def cut_off(role, service, run):
    """The partition lasts until the process has met it, and then some more."""
    victim, reset = _victim(run, role), run.chance.random() < 0.5

    def mend():
        met = partial(run.network.has_held_traffic, service, victim.pid)
        eventually(lambda: met() or victim.poll() is not None, "a partition to be met", TIMEOUT_SECONDS)
        time.sleep(_PARTITION_SECONDS)
        run.network.mend(service, victim.pid, reset)

    def strike():
        run.network.cut(service, victim.pid)
        run.heal(victim, mend)

    return victim and strike
