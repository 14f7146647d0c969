import pytest


@pytest.fixture(scope="session")
def services():
    """Every backend and stack depends on this fixture, so `make check` can never start a server."""
    pytest.fail("a test that needs services belongs under tests/integration", pytrace=False)
