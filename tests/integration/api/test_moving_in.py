"""DataHub's `datahub` source moves its own MySQL table over, by the recipe in the docs."""

import json
import re
from datetime import datetime, timedelta

import pytest
import yaml

from streams.service.read.entities import get_entities, get_versions
from streams.storage.mysql.address import Address
from streams.storage.ports.failures import Selection
from tests.support import databases
from tests.support.samples import STAMP, dataset, schema, unique, upstreams
from tests.support.search import found
from tests.support.services import REPOSITORY

pytestmark = pytest.mark.mysql

# DataHub's releases differ in the type of the time.
TABLE = """
    create table metadata_aspect_v2 (
        urn varchar(500) not null, aspect varchar(200) not null, version bigint not null,
        metadata longtext not null, systemmetadata longtext,
        createdon {} not null, createdby varchar(255) not null, createdfor varchar(255),
        primary key (urn, aspect, version), key (createdon)
    ) collate utf8mb4_bin
"""
AWKWARD = 'It\'s "quoted", 100% \\n not a newline;\nnaïve 東京 🦆 '


class DataHubTable:
    """As in DataHub, the current value is version 0, and those before it count up from 1."""

    def __init__(self, url, cursor):
        self.address, self._cursor = Address.parse(url), cursor
        self._time = datetime(2024, 1, 1)

    def write(self, urn, aspect, value, run="earlier"):
        slot = "urn = %s and aspect = %s"
        versions = self._cursor.execute(f"select 1 from metadata_aspect_v2 where {slot}", [urn, aspect])
        retire = f"update metadata_aspect_v2 set version = %s where {slot} and version = 0"
        self._cursor.execute(retire, [versions, urn, aspect])
        self._time += timedelta(seconds=1, microseconds=1)
        system = run and json.dumps({"runId": run, "lastObserved": 1_700_000_000_000})
        row = urn, aspect, json.dumps(value, ensure_ascii=False), system, self._time, STAMP["actor"]
        self._cursor.execute("insert into metadata_aspect_v2 values (%s, %s, 0, %s, %s, %s, %s, null)", row)

    def rows(self):
        self._cursor.execute("select * from metadata_aspect_v2 order by 1, 2, 3")
        return self._cursor.fetchall()


@pytest.fixture
def table(services, request):
    """It is on the server that has our tables."""
    server, name = services["database_url"], unique("datahub")
    url = databases.create_database(server, name)
    with databases.outside_client(url) as cursor:
        cursor.execute(TABLE.format(getattr(request, "param", "datetime(6)")))
        yield DataHubTable(url, cursor)
    databases.drop_database(server, name)


@pytest.fixture
def move(stack, datahub, table, tmp_path, monkeypatch):
    page = (REPOSITORY / "docs" / "compatibility.md").read_text()
    recipe = yaml.safe_load(re.search(r"```yaml\n(pipeline_name: move-to-streams.*?)```", page, re.S)[1])
    at = table.address
    recipe["pipeline_name"] = at.database
    recipe["sink"]["config"]["server"] = stack.url
    recipe["source"]["config"]["database_connection"] |= {
        "host_port": f"{at.host}:{at.port}",
        "database": at.database,
        "username": at.user,
    }
    monkeypatch.setenv("DATAHUB_DB_PASSWORD", at.password)
    (tmp_path / "move.yml").write_text(json.dumps(recipe))

    def run():
        datahub("ingest", "-c", "move.yml", "--no-spinner")
        stack.wait()

    return run


def history(stack, urn, aspect="datasetProperties", field="description"):
    return [it.value()[field] for it in get_versions(stack.backend, urn)[aspect]]


@pytest.mark.parametrize("table", ["datetime(6)", "timestamp(6)"], indirect=True)
def test_versions_soft_deletes_and_urns_that_look_alike_come_over(stack, graph, table, move):
    backend, word = stack.backend, unique("w")
    alike = [dataset(f"{word}.{name}") for name in ("cafe", "CAFE", "Cafe", "café", "cafe ")]
    edited, removed, reinstated = (dataset(f"{word}.{name}") for name in ("edited", "removed", "back"))
    columns, lineage = schema("id", "ID"), upstreams(alike[1])
    for urn in alike:
        table.write(urn, "datasetProperties", {"description": urn}, run=None)
    for number in range(12):
        table.write(edited, "datasetProperties", {"description": f"{number} {AWKWARD}"}, run=f"run{number}")
    table.write(
        edited, "datasetKey", dict(zip(("platform", "name", "origin"), edited[16:-1].split(","), strict=True))
    )
    table.write(edited, "schemaMetadata", columns | {"created": STAMP})
    table.write(edited, "upstreamLineage", lineage)
    for urn, states in ((removed, [False, True]), (reinstated, [True, False])):
        for state in states:
            table.write(urn, "status", {"removed": state})
        table.write(urn, "datasetProperties", {"description": "After its status"})
    before = table.rows()

    move()

    assert [history(stack, urn) for urn in alike] == [[urn] for urn in alike]
    versions = get_versions(backend, edited)["datasetProperties"]
    assert [(it.value()["description"], it.run_id) for it in versions] == [
        (f"{number} {AWKWARD}", f"run{number}") for number in range(12)
    ]
    stored = get_entities(backend, [edited])[edited].aspects["schemaMetadata"].value()
    assert [it["fieldPath"] for it in stored["fields"]] == ["id", "ID"]
    assert stored["created"] == STAMP
    assert history(stack, removed, "status", "removed") == [False, True]
    assert history(stack, reinstated, "status", "removed") == [True, False]
    assert set(found(backend, word)) == {*alike, edited, reinstated}
    assert [it.upstream_urn for it in graph.scroll_lineage(urns=[edited]).relationships] == [alike[1]]
    failures = backend.storage.run(lambda work: work.failures.page(Selection(), 0, 10_000, False))
    assert [it for it in failures if word in (it.urn or "")] == []
    assert table.rows() == before


def test_a_second_run_sends_only_what_is_new(stack, table, move):
    settled, edited, added = (dataset(unique()) for _ in range(3))
    for urn in (settled, edited):
        for text in ("First", "Second"):
            table.write(urn, "datasetProperties", {"description": text})
    move()

    table.write(edited, "datasetProperties", {"description": "Third"})
    table.write(added, "datasetProperties", {"description": "First"})
    move()

    assert history(stack, settled) == ["First", "Second"]
    assert history(stack, edited) == ["First", "Second", "Third"]
    assert history(stack, added) == ["First"]
