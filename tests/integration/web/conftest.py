import pytest

from tests.support.browser import chromium


# Playwright keeps an event loop running in this thread, so it must stop before other modules' tests.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser
