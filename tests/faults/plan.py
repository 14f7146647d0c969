"""Every kind of fault, and the seeded order in which they strike."""

import re
import signal
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tests.faults.servers import DATABASE
from tests.faults.strikes import brokers, database, restore, services, workers
from tests.support.stack import ALL_ROLES

_FULL_RUN = 300
_FAULTS_SINCE_COPY = 3


class Fault(NamedTuple):
    name: str
    # The role that must have records waiting when it strikes.
    role: str
    aim: Callable
    # How often a costly fault strikes in a full run. The cheap ones share what is left.
    times: int | None = None
    in_short_run: bool = True


COPY = Fault("(a copy of the database is taken)", "writer", restore.take_copy)


def kinds(servers, apart):
    """The faults that these servers and workers allow. It says why no disk is filled, if none is."""
    disks = list(_full_disks())
    if refusal := servers.disks["Kafka"].refusal:
        print(f"No disk is filled, because {refusal}")
        disks = []
    cluster, relay = _cluster() if servers.brokers[1:] else (), _relay() if apart else ()
    return [*_workers(), *relay, *_partitions(), *_services(), *disks, *cluster]


def _workers():
    for role in ALL_ROLES:
        yield Fault(f"SIGKILL {role}", role, partial(workers.replace, role, signal.SIGKILL))
        yield Fault(f"SIGTERM {role}", role, partial(workers.replace, role, signal.SIGTERM))
        yield Fault(f"SIGSTOP {role}", role, partial(workers.freeze, role))
    for lock in ("entity locks", "the relay lock"):
        yield Fault(f"SIGSTOP the holder of {lock}", "writer", partial(workers.freeze_holder, lock))
    yield Fault("SIGKILL api", "writer", partial(workers.replace, "api", signal.SIGKILL), 4, False)
    yield Fault("writer worker joins", "writer", partial(workers.join, "writer"), 4)
    for role in ("search", "graph", "events"):
        yield Fault(f"{role} worker joins", role, partial(workers.join, role), 3, False)


def _relay():
    yield Fault("SIGKILL relay", "writer", partial(workers.replace, "relay", signal.SIGKILL), 4)
    yield Fault("SIGTERM relay", "writer", partial(workers.replace, "relay", signal.SIGTERM), 4)
    yield Fault("relay cut off from Kafka", "writer", partial(workers.cut_off, "relay", "Kafka"), 2, False)


def _partitions():
    in_short_run = [("writer", "Kafka"), ("writer", DATABASE), ("search", "OpenSearch")]
    pairs = [(role, service) for role in ALL_ROLES for service in ("Kafka", DATABASE)]
    for pair in (*pairs, ("search", "OpenSearch"), ("api", DATABASE), ("api", "OpenSearch")):
        role, aim = "writer" if pair[0] == "api" else pair[0], partial(workers.cut_off, *pair)
        times = None if pair in in_short_run else 2
        yield Fault("{} cut off from {}".format(*pair), role, aim, times, pair in in_short_run)


def _services():
    yield Fault("SIGKILL the database", "writer", partial(services.kill, DATABASE), 4)
    yield Fault("the database's sessions ended", "writer", database.end_sessions, 4)
    yield Fault("the database read-only", "writer", database.make_read_only, 3)
    yield Fault("SIGKILL Kafka", "writer", partial(services.kill, "Kafka"), 2)
    yield Fault("SIGKILL OpenSearch", "search", partial(services.kill, "OpenSearch"), 2)
    yield Fault("registry unreachable", "writer", services.cut_registry)
    yield Fault("bulk items rejected with 429", "search", services.reject_bulk_items)
    yield Fault("index deleted", "search", services.delete_index, 2)
    yield Fault("partitions added", "writer", services.add_partitions, 3)
    yield Fault("restore", "writer", partial(restore.restore, False), 2, False)
    yield Fault("restore with writes unrelayed", "writer", partial(restore.restore, True), 2)


def _full_disks():
    yield Fault("full disk under the database", "writer", partial(services.fill_disk, DATABASE), 3)
    yield Fault("full disk under Kafka", "writer", partial(services.fill_disk, "Kafka"), 2, False)
    yield Fault("full disk under OpenSearch", "search", partial(services.fill_disk, "OpenSearch"), 2, False)


def _cluster():
    yield Fault("SIGKILL a leader of proposals", "writer", partial(brokers.kill_leader, "proposals"), 2)
    yield Fault("SIGKILL a leader of the change log", "events", partial(brokers.kill_leader, "changes"), 2)
    yield Fault("SIGSTOP a leader of the change log", "writer", partial(brokers.freeze_leader, "changes"), 2)
    for freezing_writers in (True, False):
        yield Fault("unclean election", "writer", partial(brokers.elect_uncleanly, freezing_writers), 1)


def named(faults, pattern):
    chosen = [fault for fault in faults if re.search(pattern, fault.name)]
    assert chosen, f"no fault matches {pattern!r}; they are: {', '.join(it.name for it in faults)}"
    return chosen


def plan(faults, chance, count):
    """Every kind at least once, the costly ones by their share, and then more at random."""
    chosen = [it for it in faults for _ in range(max((it.times or 0) * count // _FULL_RUN, 1))]
    fillers = [it for it in faults if it.times is None] or faults
    weights = [3 if it.role == "writer" else 1 for it in fillers]
    visitors = sum(it.name.endswith("joins") for it in chosen)
    chosen += chance.choices(fillers, weights, k=max(count - len(chosen) - visitors, 0))
    chance.shuffle(chosen)
    steps = []
    for fault in reversed(chosen):
        steps.insert(0, fault)
        if fault.name.endswith("joins"):
            leaves = Fault(f"{fault.role} worker leaves", fault.role, partial(workers.leave, fault.role))
            steps.insert(chance.randint(1, min(len(steps), 30)), leaves)
    for place in reversed([place for place, it in enumerate(steps) if it.name.startswith("restore")]):
        steps.insert(max(place - _FAULTS_SINCE_COPY, 0), COPY)
    return steps
