"""Fixtures. Integration tests share one set of real services, each in a namespace of its own."""

import os
import signal
import socket
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from streams.model.metamodel.loading import load_model
from streams.service.pipeline.roles import DEFAULT_WORKERS
from tests.support.parallel import database_of, services_of
from tests.support.ports import own_block_of_ports
from tests.support.services import DATABASES
from tests.support.stack import Stack, namespace

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"
# Or a command that is given no database would ask the catalogue of whoever runs the tests.
os.environ["DATAHUB_SKIP_CONFIG"] = "true"
for _name in [it for it in os.environ if it.startswith("DATAHUB_GMS_")]:
    del os.environ[_name]
# A background job has SIGINT ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--database", choices=DATABASES, help="the default is postgres")
    parser.addoption("--engine", choices=["opensearch", "elasticsearch"], default="opensearch")
    parser.addoption(
        "--compose", action="store_true", help="use docker-compose.yml's services, through testcontainers"
    )


def pytest_collection_modifyitems(config, items):
    """Deselects the tests that are marked with another database's name."""
    [other] = set(DATABASES) - {database_of(config)}
    config.hook.pytest_deselected(items=[it for it in items if it.get_closest_marker(other)])
    items[:] = [it for it in items if not it.get_closest_marker(other)]


@pytest.fixture(scope="session")
def database_kind(request):
    """The kind of database that this run is on: "postgres" or "mysql"."""
    return database_of(request.config)


@pytest.fixture(scope="session", autouse=True)
def _own_ports():
    with own_block_of_ports():
        yield


@pytest.fixture
def dead_port():
    """Held by the test, so that nothing else is there; it refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(scope="session")
def model():
    return load_model()


@pytest.fixture(scope="session")
def services(request):
    """The settings that name Kafka, the database and the search engine."""
    with services_of(request.config) as settings:
        yield settings


@pytest.fixture(scope="module")
def backend(services):
    """In this process, with no workers: run them with `tests.support.stack.drain`."""
    with namespace(services) as backend:
        yield backend


@pytest.fixture
def new_backend(services):
    """Makes empty namespaces, with settings of the test's choosing."""
    with ExitStack() as made:
        yield lambda **overrides: made.enter_context(namespace(services, **overrides))


@pytest.fixture(scope="session")
def stack(services, tmp_path_factory):
    """Every role and the API as real processes, shared by all tests: use URNs of your own."""
    with namespace(services) as backend, Stack(backend, tmp_path_factory.mktemp("stack")) as stack:
        stack.start(*DEFAULT_WORKERS, "api")
        yield stack


@pytest.fixture
def new_stack(new_backend, tmp_path_factory):
    """Makes private stacks. `roles` may hold "api", and a role twice."""
    with ExitStack() as made:

        def make(roles=(*DEFAULT_WORKERS, "api"), **overrides):
            stack = made.enter_context(Stack(new_backend(**overrides), tmp_path_factory.mktemp("stack")))
            stack.start(*roles)
            return stack

        yield make
