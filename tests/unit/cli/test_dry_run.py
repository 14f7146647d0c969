import json

import pytest
from typer.testing import CliRunner

from streams.cli.main import build_app
from tests.support.files import upsert, write_lines
from tests.support.samples import dataset, schema, upstreams

URN = dataset("orders")


@pytest.fixture
def dry_run(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMS_HOME", str(tmp_path / "no-stack"))

    def run(*records):
        path = write_lines(tmp_path / "a.jsonl", *records)
        done = CliRunner().invoke(build_app(), ["ingest", str(path), "--dry-run", "--json"])
        return done.exit_code, json.loads(done.stdout)

    return run


def test_what_depends_on_the_store_is_not_held_against_a_file(dry_run):
    patch = [{"op": "replace", "path": "/description", "value": "x"}]
    assignment = {"propertyUrn": "urn:li:structuredProperty:tier", "values": [{"string": "gold"}]}
    code, result = dry_run(
        upsert(URN, "status", {}, changeType="CREATE_ENTITY"),
        upsert(URN, "status", {}, headers={"If-Version-Match": "7"}),
        upsert(URN, "datasetProperties", patch, changeType="PATCH"),
        upsert(URN, "structuredProperties", {"properties": [assignment]}),
        upsert(URN, "upstreamLineage", upstreams(dataset("orders", "dbt"))),
    )
    assert (code, result["proposals"], result["problems"]) == (0, 5, [])


def test_each_bad_record_is_reported_by_its_position_and_the_rest_go_on(dry_run):
    aspects = [
        {"com.linkedin.common.Status": {"removed": "no"}},
        {"com.linkedin.common.GlobalTags": {"tags": []}},
    ]
    code, result = dry_run(
        upsert("urn:li:dataset:(hive,a)", "status", {}),
        "",
        upsert(URN, "schemaMetadata", schema("id", "id")),
        upsert(URN, "status", [{"op": "frob", "path": "/removed"}], changeType="PATCH"),
        {
            "proposedSnapshot": {
                "com.linkedin.metadata.snapshot.DatasetSnapshot": {"urn": URN, "aspects": aspects}
            }
        },
        upsert(URN, "status", {}),
    )
    assert (code, result["records"], result["bad_records"], result["proposals"]) == (1, 5, 4, 2)
    assert [(it["position"].rpartition(", ")[2], it["cause"]) for it in result["problems"]] == [
        ("record 1 (line 1)", "invalid-urn"),
        ("record 2 (line 3)", "broken-rule"),
        ("record 3 (line 4)", "invalid-patch"),
        ("record 4 (line 5)", "invalid-aspect"),
    ]
