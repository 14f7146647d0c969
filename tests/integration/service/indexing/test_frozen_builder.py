import signal
import subprocess
import sys
import time

import pytest

from streams.service.indexing.search_index import rebuild_index, serving_index
from streams.storage.opening import server_name
from tests.support.samples import dataset
from tests.support.search import found, put
from tests.support.stack import Stack

pytestmark = pytest.mark.search_engine

# It stops for a line of input while it tidies, between its look at the list and its look at the engine.
BUILDER = """
from streams.bootstrap import open_backend
from streams.search.index import indexes
from streams.service.indexing.search_index import rebuild_index

existing = indexes.existing
indexes.existing = lambda engine: print(flush=True) or input() or existing(engine)
with open_backend() as backend:
    rebuild_index(backend)
"""


def test_a_frozen_builder_loses_its_lock_and_harms_nothing_when_it_goes_on(new_backend, tmp_path):
    backend = new_backend(group_timeout_seconds=2)
    put(backend, {dataset("kept"): {"status": {"removed": False}}})
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with Stack(backend, tmp_path) as stack:
        builder = subprocess.Popen([sys.executable, "-c", BUILDER], env=stack.env, text=True, **pipes)
        stack.processes.append(builder)
        assert builder.stdout.readline(), builder.stderr.read()
        time.sleep(2.5)
        for _ in range(2):  # one that is only slow keeps the lock
            with backend.storage.index_build_lock(wait=False) as lock:
                assert lock is None

        builder.send_signal(signal.SIGSTOP)
        rebuild_index(backend)
        built = serving_index(backend)
        builder.send_signal(signal.SIGCONT)
        _, errors = builder.communicate("\n" * 100, timeout=120)
    assert f"{server_name(backend.settings)} is unavailable" in errors
    assert (serving_index(backend), found(backend, "kept")) == (built, [dataset("kept")])
