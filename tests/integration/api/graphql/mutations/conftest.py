import pytest

from streams.service.auth.tokens import create_token, parse_grants
from tests.support.graphql import GraphQL
from tests.support.mutations import Curator
from tests.support.samples import unique


@pytest.fixture
def curator(backend, ask):
    return Curator(backend, ask)


@pytest.fixture(scope="module")
def curator_with(backend, api_with):
    """Makes a curator whose token has these privileges, and the actor `urn:li:corpuser:curator`."""
    http = api_with(api_tokens=True)

    def make(*privileges):
        secret = create_token(backend, unique(), "curator", parse_grants(privileges))[1]
        return Curator(backend, GraphQL(http, {"Authorization": f"Bearer {secret}"}))

    return make
