import httpx
import pytest

from streams.local.processes.ports import free_port
from tests.support.clients import datahub_cli, graph_at
from tests.support.stack import Stack, namespace


@pytest.fixture(scope="session")
def guarded_api(services, tmp_path_factory):
    """The API alone, with tokens on. Nothing consumes until a test drains it."""
    with (
        namespace(services, api_tokens=True, api_frontend_port=free_port()) as backend,
        Stack(backend, tmp_path_factory.mktemp("api")) as stack,
    ):
        stack.start("api")
        yield stack


@pytest.fixture
def http(stack):
    with httpx.Client(base_url=stack.url, timeout=120) as client:
        yield client


@pytest.fixture
def graph(stack):
    with graph_at(stack.url) as graph:
        yield graph


@pytest.fixture
def datahub(stack, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a rollback writes its report here
    return lambda *arguments, **options: datahub_cli(stack.url, *arguments, **options)
