"""One stack of real processes, with tokens on."""

import httpx
import pytest

from streams.service.auth.tokens import create_token, parse_grants
from streams.service.pipeline.roles import DEFAULT_WORKERS
from tests.clients.programs import environment
from tests.support.graphql import GraphQL
from tests.support.stack import Stack, namespace


@pytest.fixture(scope="package")
def secured(services, tmp_path_factory):
    with (
        namespace(services, api_tokens=True) as backend,
        Stack(backend, tmp_path_factory.mktemp("stack")) as stack,
    ):
        stack.start(*DEFAULT_WORKERS, "api")
        yield stack


@pytest.fixture(scope="package")
def token(secured):
    return create_token(secured.backend, "tools", "steward", parse_grants(["read", "write"]))[1]


@pytest.fixture(scope="package")
def env(secured, token):
    return environment(secured, token)


@pytest.fixture(scope="package")
def ask(secured, token):
    with httpx.Client(base_url=secured.url, timeout=120) as http:
        yield GraphQL(http, {"Authorization": f"Bearer {token}"})
