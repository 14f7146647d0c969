"""Real Kafka, a database and a search engine for the tests: on this machine, or from docker-compose.yml."""

import os
import secrets
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from streams.local.installer.install import MYSQL_VERSION, install, install_mysql
from streams.local.processes.ports import free_port
from streams.local.servers.kafka import Kafka
from streams.local.servers.mysql import Mysql
from streams.local.servers.postgres import Postgres
from streams.local.servers.search import OpenSearch
from streams.local.servers.services import Services
from tests.support.elasticsearch_server import Elasticsearch

REPOSITORY = Path(__file__).parents[2]
DATABASES = ("postgres", "mysql")

# What was committed outlasts a killed server, but not a power cut.
_SHORT_LIVED = {
    "postgres": {"fsync": "off"},
    "mysql": {
        "innodb_flush_method": "nosync",
        "innodb_flush_log_at_trx_commit": "2",
        "innodb_doublewrite": "OFF",
        "innodb_file_per_table": "OFF",  # each test makes and drops every table
        "innodb_redo_log_capacity": "256M",
        "max_allowed_packet": "64M",  # MySQL's default, which the product must work with
    },
}


@dataclass(frozen=True)
class ComposedServices:
    settings: dict[str, str]


def running_services(*, database="postgres", engine="opensearch", compose=False, short_lived=False):
    """A context manager that gives `.settings` and, unless composed, `.kafka`, `.database` and `.search`.

    `short_lived` trades peak speed and safety from power cuts for less work, so no benchmark may use it.
    """
    assert not (compose and database == "mysql"), "Compose's user of MySQL may not make the tests' databases"
    return _composed() if compose else _local(database, engine, short_lived)


def mysql_prefix():
    """STREAMS_TEST_MYSQL_VERSION may name another of conda-forge's versions, such as 9.6."""
    return install_mysql(version=os.environ.get("STREAMS_TEST_MYSQL_VERSION") or MYSQL_VERSION)


def database_server(database, folder, *, short_lived=False, log=None, settings=None):
    """A server of one of `DATABASES` on a free port, which has not been started."""
    options = {"log": log, "settings": (_SHORT_LIVED[database] if short_lived else {}) | (settings or {})}
    if database == "mysql":
        return Mysql(install(), mysql_prefix(), folder, free_port(), **options)
    assert database == "postgres", f"unknown database: {database}"
    return Postgres(install(), folder, free_port(), **options)


@contextmanager
def server_folder():
    """A temporary folder that servers can enter when root starts them, unlike pytest's `tmp_path`."""
    with tempfile.TemporaryDirectory(
        prefix="streams-test-", dir="/tmp" if os.geteuid() == 0 else None
    ) as name:
        Path(name).chmod(0o755)
        yield Path(name)


@contextmanager
def _local(database, engine, short_lived):
    programs = install()
    with server_folder() as folder:
        services = Services(
            Kafka(programs, folder / "kafka", free_port()),
            database_server(database, folder / database, short_lived=short_lived),
            _search_engine(engine, programs, folder / "search"),
        )
        if short_lived:
            # Java's optimising compiler costs a server that lives for minutes more than it saves.
            for server in (services.kafka, services.search):
                server.env["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1"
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
