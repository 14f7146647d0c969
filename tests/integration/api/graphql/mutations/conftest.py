import pytest

from tests.support.mutations import Curator


@pytest.fixture
def curator(backend, ask):
    return Curator(backend, ask)


@pytest.fixture(scope="module")
def curator_with(backend, ask_as):
    """Makes a curator whose token has these privileges, and the actor `urn:li:corpuser:curator`."""
    return lambda *privileges: Curator(backend, ask_as(*privileges))
