"""One catalogue for all of these tests. They only read the shop, and write to URNs of their own."""

from contextlib import ExitStack, closing

import httpx
import pytest
from fastapi.testclient import TestClient

from streams.api.app import create_app
from streams.service.backend import Backend
from tests.support.graphql import SHOP, GraphQL, served
from tests.support.search import put
from tests.support.stack import drain, namespace


@pytest.fixture(scope="package")
def backend(services):
    with namespace(services) as backend:
        put(backend, SHOP)
        drain(backend, "search", "graph")
        yield backend


@pytest.fixture(scope="package")
def url(backend):
    with served(backend) as url:
        yield url


@pytest.fixture(scope="package")
def ask(url):
    with httpx.Client(base_url=url, timeout=120) as http:
        yield GraphQL(http)


@pytest.fixture(scope="package")
def api_with(backend):
    """Makes a client of another API over the same catalogue, with other settings."""
    with ExitStack() as made:

        def make(**settings):
            other = made.enter_context(closing(Backend(backend.settings.model_copy(update=settings))))
            return made.enter_context(TestClient(create_app(other), base_url="http://localhost"))

        yield make
