"""Under load, a next release migrates the tables and replaces each process in turn, and is rolled back."""

import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from streams.local.processes.ports import free_port
from streams.service.indexing.search_index import has_several_formats, live_indexes
from tests.faults.calls import DONE, NO_EFFECT, Caller
from tests.faults.driver import Run
from tests.faults.rig import open_load, reports, site_of
from tests.faults.strikes import TIMEOUT_SECONDS
from tests.support.databases import outside_client
from tests.support.releases import next_release
from tests.support.stack import ALL_ROLES, Stack

MIGRATIONS = {
    "store/900_colours.sql": "alter table entity add colour varchar(20) not null default 'red'",
    "store/901_shades.sql": "alter table aspect add shade varchar(20)",
}
INDEX = {
    "postgres": "create index concurrently aspect_by_shade on aspect (shade, entity_id)",
    "mysql": "create index aspect_by_shade on aspect (shade, entity_id) lock none",
}
# Today's index has no such field and refuses it, and today's documents lack it.
SEARCH_FORMAT = {
    "search/index/mapping.py": '\n_OWN_FIELDS["release"] = {"type": "keyword"}\n',
    "projections/search/documents.py": """
FORMAT += 1
_build_document = build_document


def build_document(model, source):
    return _build_document(model, source) | {"release": "next"}
""",
}
DATA_UPGRADE = {"service/admin/upgrades.py": '\nUPGRADES += (Upgrade("next", ("status",), derive_paths),)\n'}
# The variables that make a process run today's code.
TODAY = {}
TOGETHER = ("writer", "followers", "openlineage", "api")
APART = ("api", "search", "writer", "relay", *ALL_ROLES)
SLOW = [pytest.mark.slow, pytest.mark.timeout(1800)]
SEARCH = {"input": "*", "entity": "dataPlatform", "start": 0, "count": 1}


class Fleet:
    """The running processes. As a load balancer would, it sends calls to the newest API that is ready."""

    def __init__(self, run, http):
        self.run, self.http = run, http
        self.searches = []

    def under_load(self, condition, what):
        """Keeps the writers busy and searches, until the condition holds."""

        def attempt(run):
            run.top_up()
            if self.http.base_url.port:
                reply = self.http.post("/entities?action=search", json=SEARCH)
                self.searches.append((reply.status_code, reply.json().get("value", {}).get("numEntities")))
            return condition()

        return self.run.until(attempt, what)

    def start(self, release, *kinds):
        ports = [free_port() for _ in kinds]
        started = [
            self.run.stack.launch(kind, STREAMS_API_PORT=str(port), **release)
            for kind, port in zip(kinds, ports, strict=True)
        ]
        for process, port in zip(started, ports, strict=True):
            self.under_load(lambda it=(process, port): self._is_ready(*it), f"{process.log} to be ready")
            if process.role == "api":
                self.http.base_url = f"http://127.0.0.1:{port}"
        self.run.workers += started

    def replace(self, old, release):
        self.start(release, old.role)
        self.run.send(300)
        self.let_calls_pass()
        self.run.workers.remove(old)
        old.terminate()
        self.under_load(lambda: old.poll() is not None, f"{old.log} to end")
        assert old.returncode == 0, old.log.read_text()[-3000:]

    def let_calls_pass(self):
        enough = len(self.run.caller.calls) + 3
        self.under_load(lambda: len(self.run.caller.calls) > enough, "some calls")

    @contextmanager
    def migrating(self, release):
        stack = self.run.stack
        log = stack.folder / "migrate.log"
        command = [stack.python, "-m", "streams", "migrate"]
        with log.open("wb") as output:
            process = subprocess.Popen(command, env=stack.env | release, stdout=output, stderr=output)
        with process:
            try:
                yield log
                self.under_load(lambda: process.poll() is not None, "the migration")
            finally:
                process.kill()
        assert process.returncode == 0, log.read_text()

    def releases_of_documents(self):
        """Waits for the rebuild, and says by which releases the documents were built."""
        backend = self.run.backend
        self.under_load(lambda: not has_several_formats(backend), "the search index's rebuild")
        query = {"size": 0, "aggs": {"by": {"terms": {"field": "release", "missing": "today"}}}}
        found = backend.search.request("POST", f"/{backend.search.alias}/_search", query)
        return {it["key"] for it in found["aggregations"]["by"]["buckets"]}

    def _is_ready(self, process, port):
        assert process.poll() is None, process.log.read_text()[-3000:]
        if process.role == "api":
            try:
                return httpx.get(f"http://127.0.0.1:{port}/ready", timeout=60).is_success
            except httpx.ConnectError:
                return False
        report = reports(self.run.backend).get(process.pid)
        return report and not report.problem and (report.partitions or process.role == "relay")


@pytest.fixture
def fleet(new_backend, tmp_path):
    backend = new_backend(partitions=4, batch_records=1000)
    with ExitStack() as held:
        threads = held.enter_context(ThreadPoolExecutor(1))
        stack = held.enter_context(Stack(backend, tmp_path))
        load = held.enter_context(open_load(backend, entities=2000))
        http = held.enter_context(httpx.Client(timeout=TIMEOUT_SECONDS))
        caller = Caller(http, load, seed=1)
        run = Run(None, stack, load, caller, None, None, None, threads, random.Random(1))
        held.callback(run.stop_calling)
        yield Fleet(run, http)


def has_upgraded_data(backend):
    return "next" in backend.storage.read(lambda work: work.upgrades.finished())


def upgrade(fleet, following):
    backend = fleet.run.backend
    indexes = live_indexes(backend)
    with outside_client(site_of(backend).database) as reader:
        reader.execute("begin")
        reader.execute("select count(*) from entity")
        with fleet.migrating(following) as log:
            fleet.under_load(lambda: "waiting for a table" in log.read_text(), "the migration to wait")
            fleet.let_calls_pass()
            reader.execute("rollback")
        reader.execute("select distinct colour from entity")
        assert list(reader) == [("red",)]
    assert live_indexes(backend) == indexes

    fleet.replace(fleet.run.workers[0], TODAY)  # a restart on the new tables
    for old in list(fleet.run.workers):
        assert not has_upgraded_data(backend)
        fleet.replace(old, following)
    assert fleet.releases_of_documents() == {"next"}
    fleet.under_load(lambda: has_upgraded_data(backend), "the upgrade of stored data")


def roll_back(fleet):
    indexes = live_indexes(fleet.run.backend)
    with fleet.migrating(TODAY):
        pass
    assert live_indexes(fleet.run.backend) == indexes

    for new in fleet.run.workers[::-1]:
        fleet.replace(new, TODAY)
    assert fleet.releases_of_documents() == {"today"}
    assert not has_upgraded_data(fleet.run.backend)


@pytest.mark.parametrize(
    ("kinds", "goes_back"),
    [
        pytest.param(TOGETHER, False, id="forward"),
        pytest.param(TOGETHER, True, id="and back", marks=SLOW),
        pytest.param(APART, True, id="and back, apart", marks=SLOW),
    ],
)
def test_no_call_fails_and_nothing_is_lost_or_drifts_in_an_upgrade(
    fleet, tmp_path, database_kind, kinds, goes_back
):
    run, migrations = fleet.run, MIGRATIONS | {"store/902_shades_index.sql": INDEX[database_kind]}
    following = next_release(tmp_path / "next", database_kind, migrations, SEARCH_FORMAT | DATA_UPGRADE)
    fleet.start(TODAY, *kinds)
    calling = run.start_calling()

    upgrade(fleet, following)
    if goes_back:
        roll_back(fleet)

    assert run.finish(calling)[:20] == []
    assert {it.outcome for it in run.caller.calls} - {NO_EFFECT} == {DONE}
    [(status, platforms)] = set(fleet.searches)
    assert (status, platforms > 0) == (200, True)
    run.stack.env |= {} if goes_back else following
    assert run.stack.cli("verify", "--json").json()["total"] == 0
