"""A pytest plug-in for `pytest -n`: the workers share one set of services, and each module stays whole."""

import json
import os
import tempfile
from collections import defaultdict
from contextlib import ExitStack, nullcontext
from pathlib import Path

import pytest

from tests.support.databases import is_mysql
from tests.support.ports import own_block_of_ports
from tests.support.stack import named_or_new_services

# The fixtures that are too costly to make in each worker. Their users run in one, and begin first.
_COSTLY_FIXTURES = ("servers", "stack", "corpus_site")
# These begin next, so that no worker is left with one of them at the end.
_LONG_MODULES = (
    "test_up.py", "test_up_on_mysql.py", "test_operation.py", "test_rolling_upgrade.py", "test_corpus.py",
    "test_scaling.py", "test_crash.py", "test_cluster.py", "test_access.py",
)  # fmt: skip

_SETTINGS_FILE = pytest.StashKey[Path]()


def database_of(config):
    """Gives "postgres" or "mysql": that of the services that are named, or else the option's."""
    option = config.getoption("database")
    if not (running := os.environ.get("STREAMS_TEST_SERVICES")):
        return option or "postgres"
    named = "mysql" if is_mysql(json.loads(Path(running).read_text())["database_url"]) else "postgres"
    if option not in (None, named):
        raise pytest.UsageError(f"--database is {option}, but STREAMS_TEST_SERVICES names {named}")
    return named


def services_of(config):
    """A context manager that gives the settings of the services that this process's tests use."""
    if hasattr(config, "workerinput"):
        return nullcontext(json.loads(Path(config.workerinput["services"]).read_text()))
    options = {name: config.getoption(name) for name in ("engine", "compose")}
    return named_or_new_services(database=database_of(config), short_lived=True, **options)


def pytest_configure_node(node):
    config = node.config
    if _SETTINGS_FILE not in config.stash:
        folder = _until_exit(config, tempfile.TemporaryDirectory())
        config.stash[_SETTINGS_FILE] = Path(folder) / "services.json"
    node.workerinput["services"] = str(config.stash[_SETTINGS_FILE])


def pytest_xdist_node_collection_finished(node, ids):
    """The controller starts the services here, before it hands out any test."""
    config, file = node.config, node.config.stash[_SETTINGS_FILE]
    if not file.exists() and not all(it.startswith("tests/unit/") for it in ids):
        _until_exit(config, own_block_of_ports())
        file.write_text(json.dumps(_until_exit(config, services_of(config))))


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """Groups the tests before xdist reads the marks, and orders them after pytest has."""
    if not hasattr(config, "workerinput"):
        return (yield)
    fixtures = defaultdict(set)
    for item in items:
        fixtures[item.path].update(item.fixturenames)
    groups = {
        path: next((it for it in _COSTLY_FIXTURES if it in used), None) for path, used in fixtures.items()
    }
    for item in items:
        item.add_marker(pytest.mark.xdist_group(groups[item.path] or item.path.stem))
    result = yield
    first = {name: rank for rank, name in enumerate((*_COSTLY_FIXTURES, *_LONG_MODULES))}
    items.sort(key=lambda item: first.get(groups[item.path] or item.path.name, len(first)))
    return result


def _until_exit(config, manager):
    held = ExitStack()
    config.add_cleanup(held.close)
    return held.enter_context(manager)
