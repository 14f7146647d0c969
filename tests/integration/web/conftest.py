import pytest

from streams.local import demo
from tests.support.browser import chromium
from tests.support.corpus import datahub_files
from tests.support.sites import site_of


# Playwright keeps an event loop running in this thread, so it must stop before other modules' tests.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def demo_site(services, tmp_path_factory):
    """The demo, for one module to read and edit. No worker runs: `drain` does their work."""
    demo.write(file := tmp_path_factory.mktemp("demo") / "demo.json")
    with site_of(services, [file]) as site:
        yield site


@pytest.fixture(scope="session")
def corpus_site(services):
    """The output of DataHub's connectors. All modules share it, so undo any edit."""
    with site_of(services, datahub_files()) as site:
        yield site
