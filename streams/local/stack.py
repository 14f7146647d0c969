"""What commands do to the local stack: start its daemon, find it, pause it and stop it."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import combinations

import msgspec
import psutil

from streams import config
from streams.errors import Fatal
from streams.local import home
from streams.local.databases import Database
from streams.local.installer.install import Report, install, install_mysql, install_neo4j
from streams.local.processes.ports import LOOPBACK, why_not_free
from streams.local.processes.process import (
    POLL_SECONDS,
    STOP_SECONDS,
    Child,
    Identity,
    kill_tree,
    wait_until_gone,
)

_OUTSIDE_SERVICES = ("STREAMS_KAFKA_BOOTSTRAP", "STREAMS_DATABASE_URL", "STREAMS_SEARCH_URL")


def running() -> home.State | None:
    state = home.read_state()
    return state if state and state.phase != "failed" and state.daemon.find() else None


def refuse_outside_services() -> None:
    """Raise `Fatal` if a variable names another service. It outranks the stack's own settings file."""
    for name in _OUTSIDE_SERVICES:
        if os.environ.get(name):
            raise Fatal(f"{name} names a service outside the local stack. Unset it to use this command.")


def start(plan: home.Plan, report: Report, *, detach: bool) -> Child:
    """Start the daemon, and return it once everything is ready. On failure nothing is left running."""
    stop()  # whatever a killed daemon left behind
    home.clear_state()
    settings = config.load_settings()  # a wrong setting is better found now than by each worker
    if plan.neo4j_port and settings.neo4j_url:
        raise Fatal(
            "STREAMS_NEO4J_URL names a Neo4j outside the local stack. Unset it, or leave out --neo4j."
        )
    _check_ports(plan)
    programs = install(report)
    if plan.database is Database.MYSQL:
        install_mysql(report)
    if plan.neo4j_port:
        install_neo4j(programs, report)
    command = [sys.executable, "-P", "-m", "streams.local.daemon", msgspec.json.encode(plan).decode()]
    daemon = Child("The stack", command, log=home.log_file("stack"))
    daemon.outlives_us = detach
    try:
        daemon.launch()
        assert daemon.identity
        await_phase("ready", daemon.identity, report)
    except BaseException:
        daemon.stop()
        stop()
        raise
    return daemon


def stop() -> bool:
    """Stop every process of the stack, with or without its daemon, and say whether there was one."""
    state = home.read_state()
    if state is None:
        return False
    found = _terminate([state.daemon], 3 * STOP_SECONDS)
    state = home.read_state() or state
    found |= _terminate(state.workers.values(), STOP_SECONDS)
    found |= _terminate(state.servers.values(), STOP_SECONDS)
    home.clear_state()
    return found


@contextmanager
def workers_paused(state: home.State, report: Report) -> Iterator[None]:
    """Stop the workers and the API for the block. They start again even if we are killed in it."""
    with home.locked("pause"):
        report("Stopping the API and the workers")
        await_phase("paused", state.daemon, report)
        yield
    await_phase("ready", state.daemon, report)


def _check_ports(plan: home.Plan) -> None:
    wanted = {"--port": plan.port, "--kafka-port": plan.kafka_port, "--neo4j-port": plan.neo4j_port}
    ports = [(port, option) for option, port in wanted.items() if port]
    for (port, option), (other_port, other) in combinations(ports, 2):
        if port == other_port:
            raise Fatal(f"{option} and {other} are both {port}")
    for port, option in ports:
        if reason := why_not_free(port):
            raise Fatal(f"cannot listen on {LOOPBACK}:{port}: {reason}. Choose another port with {option}.")


def await_phase(phase: home.Phase, daemon: Identity, report: Report) -> None:
    reported = ""
    while True:
        alive, state = daemon.find(), home.read_state()
        if state and state.daemon.pid == daemon.pid:
            if state.phase == "failed":
                raise Fatal(state.detail)
            if state.phase == phase:
                return
            if state.detail and state.detail != reported:
                report(reported := state.detail)
        if not alive:
            raise Fatal(f"the stack stopped before it was {phase}. Its log is {home.log_file('stack')}")
        time.sleep(2 * POLL_SECONDS)


def _terminate(identities: Iterable[Identity], seconds: float) -> bool:
    processes = [process for identity in identities if (process := identity.find())]
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
            process.resume()
    for process in wait_until_gone(processes, seconds):
        kill_tree(process)
    return bool(processes)
