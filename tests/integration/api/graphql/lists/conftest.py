"""These tests count what is in the catalogue, so they have one to which no test adds."""

import pytest
from fastapi.testclient import TestClient

from streams.api.app import create_app
from tests.support.graphql import GraphQL, token_holders
from tests.support.listings import CATALOGUE, DEFINITIONS
from tests.support.search import put
from tests.support.stack import drain, namespace


@pytest.fixture(scope="package")
def own(services):
    with namespace(services) as backend:
        put(backend, DEFINITIONS)
        put(backend, CATALOGUE)
        drain(backend, "search", "graph")
        yield backend


@pytest.fixture(scope="package")
def ask(own):
    with TestClient(create_app(own), base_url="http://localhost") as http:
        yield GraphQL(http)


@pytest.fixture(scope="package")
def as_ann(own):
    with token_holders(own, "ann") as make:
        yield make
