"""Real Kafka, PostgreSQL and a search engine for the tests: on this machine, or from docker-compose.yml."""

import os
import secrets
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from streams.local.installer.install import install
from streams.local.processes.ports import free_port
from streams.local.servers.kafka import Kafka
from streams.local.servers.postgres import Postgres
from streams.local.servers.search import OpenSearch
from streams.local.servers.services import Services
from tests.support.elasticsearch_server import Elasticsearch

REPOSITORY = Path(__file__).parents[2]


@dataclass(frozen=True)
class ComposedServices:
    settings: dict[str, str]


def running_services(*, engine="opensearch", compose=False, short_lived=False):
    """A context manager that gives `.settings` and, unless composed, `.kafka`, `.postgres` and `.search`.

    `short_lived` trades peak speed and safety from power cuts for less work, so no benchmark may use it.
    """
    return _composed() if compose else _local(engine, short_lived)


@contextmanager
def server_folder():
    """A temporary folder that servers can enter when root starts them, unlike pytest's `tmp_path`."""
    with tempfile.TemporaryDirectory(
        prefix="streams-test-", dir="/tmp" if os.geteuid() == 0 else None
    ) as name:
        Path(name).chmod(0o755)
        yield Path(name)


@contextmanager
def _local(engine, short_lived):
    programs = install()
    with server_folder() as folder:
        services = Services(
            Kafka(programs, folder / "kafka", free_port()),
            Postgres(programs, folder / "postgres", free_port()),
            _search_engine(engine, programs, folder / "search"),
        )
        if short_lived:
            # Java's optimising compiler costs a server that lives for minutes more than it saves.
            for server in (services.kafka, services.search):
                server.env["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1"
            services.postgres.settings["fsync"] = "off"
            del services.kafka.properties["log.flush.interval.messages"]
        try:
            services.start()
            yield services
        finally:
            for server in (services.search, services.kafka):
                server.kill()  # their data is about to be deleted
            services.stop()


def _search_engine(engine, programs, folder):
    if engine == "elasticsearch":
        return Elasticsearch(programs, folder, free_port())
    assert engine == "opensearch", f"unknown search engine: {engine}"
    return OpenSearch(programs, folder, free_port())


@contextmanager
def _composed():
    from testcontainers.compose import DockerCompose

    kafka, postgres, search, password = free_port(), free_port(), free_port(), secrets.token_hex(8)
    variables = {
        # A project of its own: leaving removes its volumes, which must not be a developer's.
        "COMPOSE_PROJECT_NAME": f"streams-test-{secrets.token_hex(4)}",
        "KAFKA_PORT": str(kafka),
        "POSTGRES_PORT": str(postgres),
        "POSTGRES_PASSWORD": password,
        "ELASTICSEARCH_PORT": str(search),
    }
    with (
        mock.patch.dict(os.environ, variables),
        DockerCompose(REPOSITORY, services=["kafka", "postgres", "elasticsearch"], wait=True),
    ):
        yield ComposedServices(
            {
                "kafka_bootstrap": f"127.0.0.1:{kafka}",
                "database_url": f"postgresql://streams:{password}@127.0.0.1:{postgres}/streams",
                "search_url": f"http://127.0.0.1:{search}",
            }
        )
