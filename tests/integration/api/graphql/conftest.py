"""One catalogue for all of these tests. They only read the shop, and write to URNs of their own."""

from contextlib import ExitStack

import httpx
import pytest

from tests.support.graphql import SHOP, GraphQL, api_of, served, token_holders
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
        yield lambda **settings: made.enter_context(api_of(backend, **settings))


@pytest.fixture(scope="package")
def ask_as(backend):
    with token_holders(backend) as make:
        yield make
