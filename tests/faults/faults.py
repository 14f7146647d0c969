"""The faults. `aim(run)` gives the function that strikes, or None while there is no fit target."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import httpx
import psutil

from streams.errors import Unavailable
from tests.faults.rig import register_edition
from tests.support.stack import ALL_ROLES, eventually

GROUP_TIMEOUT_SECONDS = 3
_OUTAGE_SECONDS = 2
_TIMEOUT_SECONDS = 240

_HOLDERS = """
    select pid, client_port from pg_stat_activity join pg_locks using (pid)
    where datname = current_database() and granted and {}
"""
_ENTITY_LOCKS = _HOLDERS.format("relation = 'entity'::regclass and mode = 'RowExclusiveLock'")
_RELAY_LOCK = _HOLDERS.format("locktype = 'advisory' and objid = x'53540002'::int and exists (table outbox)")


class Fault(NamedTuple):
    name: str
    # The role that must have records waiting when it strikes.
    role: str
    aim: Callable


def plan(chance, count):
    """Every kind once, then more at random. Servers, which are slow to restart, die once in fifty faults."""
    servers = [
        Fault(f"SIGKILL {name}", role, partial(_kill_server, attribute))
        for name, attribute, role in [
            ("PostgreSQL", "postgres", "writer"),
            ("Kafka", "kafka", "writer"),
            ("OpenSearch", "search", "search"),
        ]
    ]
    rare = [
        Fault("index deleted", "search", _delete_index),
        Fault("partitions added", "writer", _add_partitions),
    ]
    common = [
        *(Fault(f"SIGKILL {role}", role, partial(_replace, role, signal.SIGKILL)) for role in ALL_ROLES),
        *(Fault(f"SIGTERM {role}", role, partial(_replace, role, signal.SIGTERM)) for role in ALL_ROLES),
        *(Fault(f"SIGSTOP {role}", role, partial(_freeze, role)) for role in ALL_ROLES),
        Fault("SIGSTOP writer holding entity locks", "writer", partial(_freeze_holder, _ENTITY_LOCKS)),
        Fault("SIGSTOP writer holding the relay lock", "writer", partial(_freeze_holder, _RELAY_LOCK)),
        Fault("registry unreachable", "writer", _cut_registry),
        Fault("bulk items rejected with 429", "search", _reject_bulk_items),
    ]
    chosen = (servers + rare) * max(count // 50, 1) + common
    visitors = ["writer"] + ["search", "graph", "writer"] * (count // 30)
    weights = [3 if fault.role == "writer" else 1 for fault in common]
    chosen += chance.choices(common, weights, k=max(count - len(chosen) - 2 * len(visitors), 0))
    chance.shuffle(chosen)
    for role in visitors:
        joins, leaves = sorted(chance.sample(range(len(chosen)), 2))
        chosen.insert(leaves, Fault(f"{role} worker leaves", role, partial(_leave, role)))
        chosen.insert(joins, Fault(f"{role} worker joins", role, partial(_join, role)))
    return chosen


def _victim(run, role):
    candidates = run.consuming(role)
    return candidates[len(run.struck) % len(candidates)] if candidates else None


def _join(role, run):
    return lambda: run.workers.append(run.stack.launch(role))


def _leave(role, run):
    victim = _victim(run, role)
    return victim and partial(_end, run, victim, signal.SIGTERM)


def _replace(role, how, run):
    victim = _victim(run, role)

    def strike():
        _end(run, victim, how)
        _join(role, run)()

    return victim and strike


def _end(run, victim, how):
    def await_exit():
        code = victim.wait(_TIMEOUT_SECONDS)
        assert code == (0 if how == signal.SIGTERM else -how), victim.log.read_text()[-3000:]

    victim.send_signal(how)
    run.workers.remove(victim)
    run.heal(victim, await_exit)


def _freeze(role, run):
    victim = _victim(run, role)

    def strike():
        victim.send_signal(signal.SIGSTOP)
        run.heal(victim, partial(_thaw, victim))

    return victim and strike


def _thaw(victim):
    time.sleep(GROUP_TIMEOUT_SECONDS + 2)
    victim.send_signal(signal.SIGCONT)


def _freeze_holder(query, run):
    """The writer stays frozen until another has ended its session, so the run fails if none does."""

    def strike():
        victim, session = run.until(partial(_catch_holder, query), "a writer that holds the lock")

        def thaw_once_ended():
            eventually(lambda: _has_ended(run, session), "a frozen session to be ended", _TIMEOUT_SECONDS)
            _thaw(victim)

        run.heal(victim, thaw_once_ended)

    return len(run.consuming("writer")) > 1 and strike


def _catch_holder(query, run):
    def holders():
        return run.backend.storage.database.run(lambda tx: tx.execute(query).fetchall())

    writers = [it for it in run.workers if it.role == "writer" and not run.is_healing(it)]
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
        query = "select 1 from pg_stat_activity where pid = %s and xact_start is not null"
        return not tx.execute(query, [session]).fetchall()
    return False


def _kill_server(attribute, run):
    server = getattr(run.servers, attribute)

    def restart():
        time.sleep(_OUTAGE_SECONDS)
        server.start()

    def strike():
        server.kill()
        run.heal(server, restart)

    return not run.is_healing(server) and strike


def _cut_registry(run):
    """Producers move to a schema that no worker has seen, so the writers must ask."""
    if run.is_healing(run.registry):
        return None
    schema_id = register_edition(run.backend, run.load.schema_id)

    def strike():
        run.load.schema_id = schema_id
        _misbehave(run, run.registry, run.registry, "down", "dropped")

    return strike


def _reject_bulk_items(run):
    server = run.servers.search
    return not run.is_healing(server) and partial(
        _misbehave, run, server, run.search, "rejecting", "rejected"
    )


def _misbehave(run, subject, proxy, switch, counter):
    """It lasts until a worker has met it."""
    before = getattr(proxy, counter)

    def recover():
        eventually(lambda: getattr(proxy, counter) > before, f"a request to be {counter}", _TIMEOUT_SECONDS)
        time.sleep(_OUTAGE_SECONDS)
        setattr(proxy, switch, False)

    setattr(proxy, switch, True)
    run.load.send(100)
    run.heal(subject, recover)


def _delete_index(run):
    engine = run.servers.search
    if run.is_healing(engine):
        return None
    serving = httpx.get(f"{engine.url}/_alias/{run.backend.settings.search_index}", timeout=60)
    if not serving.is_success:
        run.top_up()  # the last deletion is mended by the next write
        return None
    return lambda: httpx.delete(f"{engine.url}/{next(iter(serving.json()))}", timeout=60).raise_for_status()


def _add_partitions(run):
    admin, topics = run.backend.admin, run.backend.topics
    known = admin.describe([topics.proposals, topics.changes])

    def strike():
        for topic in known.values():
            admin.grow(topic.name, topic.partition_count + 1)

    return strike
