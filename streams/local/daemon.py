"""The process behind `streams up`: it starts the servers and the workers, and keeps them running."""

import json
import logging
import os
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec

from streams import config
from streams.errors import Fatal
from streams.local import home
from streams.local.databases import Database
from streams.local.installer.install import Programs, install, install_mysql, install_neo4j
from streams.local.preload import Command
from streams.local.processes.ports import LOOPBACK, answers, free_port, is_free
from streams.local.processes.process import Child, Identity, stop_all, wait_until_ready
from streams.local.processes.supervisor import CHECK_SECONDS, Supervisor, until_signalled
from streams.local.servers.kafka import Kafka
from streams.local.servers.mysql import Mysql
from streams.local.servers.neo4j import Neo4j
from streams.local.servers.postgres import Postgres
from streams.local.servers.search import OpenSearch
from streams.local.servers.server import JavaServer
from streams.local.servers.services import Services

FRONTEND_PORT = 9002


class Worker(Command):
    """A worker or the API, which is ready once `path` answers."""

    def __init__(
        self, name: str, arguments: Sequence[str], port: int, path: str, env: dict[str, str]
    ) -> None:
        super().__init__(name, arguments, env=os.environ | env, log=home.log_file(name))
        self._port, self._path = port, path

    def is_ready(self) -> bool:
        return answers(self._port, self._path)


class StackDaemon:
    def __init__(self, plan: home.Plan) -> None:
        programs, data = install(), home.data_folder()
        neo4j = None
        if port := plan.neo4j_port:
            neo4j = Neo4j(
                programs, install_neo4j(programs), data / "neo4j", port, log=home.log_file("neo4j-server")
            )
        self._services = Services(
            Kafka(programs, data / "kafka", plan.kafka_port, log=home.log_file("kafka")),
            _database_server(plan.database, programs, data),
            OpenSearch(programs, data / "opensearch", free_port(), log=home.log_file("opensearch")),
            neo4j,
        )
        self._java_servers = [it for it in self._services.servers if isinstance(it, JavaServer)]
        for server in self._java_servers:
            server.archives_classes = True
        self._migrate = Command("`streams migrate`", ["migrate", "--no-wait"], log=home.log_file("migrate"))
        self._workers = _workers(plan)
        self._servers_started = False
        self._state = home.State(plan, Identity.of(os.getpid()))

    def run(self) -> None:
        with until_signalled(finish=self._stop):
            self._start_servers()
            self._start_workers()
            self._keep_running()

    def _start_servers(self) -> None:
        others = ", OpenSearch and Neo4j" if self._services.neo4j else " and OpenSearch"
        for server in self._services.servers:
            self._write_state("starting", f"Starting Kafka, {self._services.database.name}{others}")
            server.launch()
        for command in (self._migrate, *self._workers):
            command.preload()
        self._write_state("starting", self._state.detail)
        wait_until_ready(self._services.servers)
        self._servers_started = True

    def _write_settings(self) -> int | None:
        """Notes the endpoints, with the API's optional port if that is free now, and returns that port."""
        port = self._state.plan.port
        frontend = FRONTEND_PORT if port != FRONTEND_PORT and is_free(FRONTEND_PORT) else None
        ports = {"api_port": port, "api_frontend_port": frontend}
        home.write_settings({**_chosen_settings(), **self._services.settings, **ports})
        return frontend

    def _start_workers(self) -> None:
        frontend = self._write_settings()
        self._write_state("starting", "Preparing tables, topics and the index")
        self._migrate.run()
        for worker in self._workers:
            worker.launch()
        self._write_state("starting", "Starting the API and the workers")
        try:
            wait_until_ready(self._workers)
            self._write_state("ready")
        except Fatal:
            stop_all(self._workers)
            if frontend is None or is_free(frontend):
                raise
            self._start_workers()  # another program took the optional port before the API could

    def _keep_running(self) -> None:
        supervisor = Supervisor()
        while True:
            if home.is_locked("pause"):
                self._pause()
            if not self._workers[0].running:  # the API, whose optional port may be taken while it is down
                self._write_settings()
            if supervisor.revive([*self._services.servers, *self._workers]):
                self._write_state("ready")
            time.sleep(CHECK_SECONDS)

    def _pause(self) -> None:
        stop_all(self._workers)
        self._write_state("paused")
        while home.is_locked("pause"):
            time.sleep(CHECK_SECONDS)
        self._start_workers()

    def _stop(self) -> None:
        # These first, because they need the servers to finish their batches.
        stop_all([self._migrate, *self._workers])
        self._services.stop()
        if self._servers_started:  # or else they had loaded only some of their classes
            for server in self._java_servers:
                server.keep_classes()
        home.clear_state()

    def _write_state(self, phase: home.Phase, detail: str = "") -> None:
        self._state.phase, self._state.detail = phase, detail
        self._state.servers = _identities(self._services.servers)
        self._state.workers = _identities(self._workers)
        home.write_state(self._state)


def _database_server(database: Database, programs: Programs, data: Path) -> Postgres | Mysql:
    folder, log = data / database, home.log_file(database)
    if database is Database.MYSQL:
        return Mysql(programs, install_mysql(), folder, free_port(), log=log)
    return Postgres(programs, folder, free_port(), log=log)


def _workers(plan: home.Plan) -> list[Worker]:
    workers = [Worker("api", ["serve"], plan.port, "/health", {"STREAMS_API_PORT": str(plan.port)})]
    mirror = ["neo4j"] if plan.neo4j_port or config.load_settings().neo4j_url else []
    for role, count in Counter([*plan.workers, *mirror]).items():
        for name in [role] if count == 1 else [f"{role}-{number + 1}" for number in range(count)]:
            port = free_port()
            health = {"STREAMS_HEALTH_HOST": LOOPBACK, "STREAMS_HEALTH_PORT": str(port)}
            workers.append(Worker(name, ["worker", role], port, "/ready", health))
    return workers


def _identities(children: Sequence[Child]) -> dict[str, Identity]:
    return {child.name: child.identity for child in children if child.identity}


def _chosen_settings() -> dict[str, object]:
    """The settings that `up` was given, so that a command in another shell agrees with the workers."""
    settings = config.load_settings()
    chosen: dict[str, object] = {}
    for name, value in settings:
        if text := os.environ.get(config.ENV_PREFIX + name.upper()):
            if isinstance(value, dict):  # only a variable's text is read as JSON
                chosen[name] = json.loads(text)
            else:
                chosen[name] = str(value.absolute()) if isinstance(value, Path) else text
    return chosen


def main(plan: home.Plan) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING)
    try:
        StackDaemon(plan).run()
    except (Fatal, OSError) as error:
        home.write_state(home.State(plan, Identity.of(os.getpid()), "failed", str(error)))
        sys.exit(str(error))


if __name__ == "__main__":
    main(msgspec.json.decode(sys.argv[1], type=home.Plan))
