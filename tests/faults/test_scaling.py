"""Workers that start together on an empty database, and that join and leave under load or in an outage."""

import subprocess
import sys
import time

import psutil

from tests.faults.checker import check
from tests.faults.evidence import stored_aspects
from tests.faults.rig import logged, open_load, reports, site_of, wait_until_consuming
from tests.support.databases import table_locked
from tests.support.stack import drain, eventually

ROUND = 100
# Faust's limit for the seek that ends a rebalance.
SEEK_SECONDS = 30


def launch_writers(stack, count):
    log = stack.folder / "writers.log"
    command = [sys.executable, "-m", "streams", "worker", "writer", "--processes", str(count)]
    with log.open("wb") as output:
        parent = subprocess.Popen(command, env=stack.env, stdout=output, stderr=output)
    parent.role, parent.log = "writer", log
    stack.processes.append(parent)
    return parent


def send_until_each_works(backend, load, writer_count):
    """Returns the number of rounds sent, and the writers' pids."""
    rounds, records_at_first = 0, {}

    def each_has_worked():
        nonlocal rounds
        load.send(ROUND)
        rounds += 1
        time.sleep(0.2)
        writers = {pid: it for pid, it in reports(backend).items() if it.role == "writer" and it.partitions}
        if len(writers) != writer_count:
            records_at_first.clear()
            return None
        worked = [it.records > records_at_first.setdefault(pid, it.records) for pid, it in writers.items()]
        return all(worked) and set(writers)

    pids = eventually(each_has_worked, f"each of {writer_count} writers to do work", 240)
    return rounds, pids


def values_in(backend):
    stored = stored_aspects(site_of(backend))
    return {slot: (it.version, it.facts) for slot, it in stored.items()}


def test_one_writer_then_four_then_two_give_the_result_of_one(new_stack, new_backend):
    stack = new_stack([], create=False, partitions=4)
    backend, first = stack.backend, [stack.launch(role) for role in ("writer", "search", "graph")]
    wait_until_consuming(backend, *first)
    assert sum(len(logged(worker, "migrated the database")) for worker in first) == 1

    with open_load(backend, entities=100, crossing=False) as load:
        alone, _ = send_until_each_works(backend, load, 1)
        second, pair = stack.launch("writer"), launch_writers(stack, 2)
        with_four, four = send_until_each_works(backend, load, 4)
        assert four == {first[0].pid, second.pid, *(it.pid for it in psutil.Process(pair.pid).children())}
        pair.terminate()
        with_two, two = send_until_each_works(backend, load, 2)
        assert (two, pair.wait(60)) == ({first[0].pid, second.pid}, 0)
        stack.wait()
        drain(backend, "events")
        assert check(site_of(backend), load) == []

    single = new_backend(partitions=4)
    with open_load(single, entities=100, crossing=False) as load:
        for _ in range(alone + with_four + with_two):
            load.send(ROUND)
    drain(single, "writer")
    assert values_in(backend) == values_in(single) != {}


def test_workers_read_on_after_a_rebalance_in_a_long_outage(new_stack):
    stack = new_stack([], group_timeout_seconds=3)
    backend = stack.backend
    staying, leaving = ([stack.launch(role) for role in ("writer", "followers")] for _ in range(2))
    wait_until_consuming(backend, *staying, *leaving)

    def are_rebalancing():
        seen = reports(backend)
        return all(it.pid in seen and not seen[it.pid].partitions for it in staying)

    with table_locked(backend, "consumed_offset"):
        for worker in leaving:
            worker.kill()
        eventually(are_rebalancing, "the rebalance")
        time.sleep(SEEK_SECONDS + 5)

    with open_load(backend, entities=100, crossing=False) as load:
        load.send(ROUND)
        stack.wait(90)
        assert check(site_of(backend), load) == []
