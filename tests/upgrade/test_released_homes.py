"""A home that a release made opens with today's code, whole, and what is derived from it is right."""

import json
import time
from unittest import mock

import pytest

from streams.local import demo
from streams.model.urns.urn import column_urn
from tests.support.aspects import column, schema, tags, typed
from tests.support.lineage import column_entry
from tests.support.local_stack import temporary_home
from tests.support.releases import RELEASES, install_release
from tests.support.samples import dataset, upstreams

pytestmark = pytest.mark.upgrade

A, B, C, D, FORMER, BY_HAND = (dataset(f"kept.{name}") for name in ("a", "b", "c", "d", "former", "by_hand"))
AFTER_BACKUP = dataset("kept.after_backup")
REGION, CITY = dataset("FY24Q1Top10Region"), dataset("Wrocław")
MODEL, READER = dataset("kept.orders", "dbt"), dataset("kept.report")
INNER, OUTER = "urn:li:container:inner", "urn:li:container:outer"
OPAQUE = "0b5a3c1e-7f42-4d6b-9a10-2c8e5f7d3b91"


def fed(target, source, source_column, own_column):
    entry = column_entry([(source, source_column)], [(target, own_column)])
    return target, "upstreamLineage", upstreams(source) | {"fineGrainedLineages": [entry]}


FIRST_LOAD = [
    (A, "schemaMetadata", schema(column("price"))),
    (A, "container", {"container": INNER}),
    (INNER, "container", {"container": OUTER}),
    (OUTER, "containerProperties", {"name": "outer"}),
    (B, "schemaMetadata", schema(column(typed("int")), column("gone"))),
    (
        B,
        "editableSchemaMetadata",
        {"editableSchemaFieldInfo": [{"fieldPath": "gone", "description": "zebra"}]},
    ),
    (column_urn(B, "gone"), "documentation", {"documentations": [{"documentation": "zebra"}]}),
    (column_urn(B, "gone"), "globalTags", tags(OPAQUE)),
    fed(B, A, "price", typed("int")),
    fed(C, B, "amount", "total"),
    fed(FORMER, B, typed("int"), "copy"),
    (D, "upstreamLineage", upstreams(C)),
    (BY_HAND, "status", {"removed": False}),
    (f"urn:li:tag:{OPAQUE}", "tagProperties", {"name": "Confidential"}),
    (REGION, "globalTags", tags(OPAQUE)),
    (CITY, "status", {"removed": False}),
    (MODEL, "subTypes", {"typeNames": ["Model"]}),
    (READER, "upstreamLineage", upstreams(MODEL)),
]
SECOND_LOAD = [
    (B, "schemaMetadata", schema(column(typed("double"), "DOUBLE"))),
    fed(B, A, "price", typed("double")),
    (FORMER, "upstreamLineage", upstreams()),
]


@pytest.mark.parametrize("commit", RELEASES, ids=lambda commit: commit[:7])
def test_a_released_home_opens_with_right_answers_and_no_further_step(commit, tmp_path):
    with temporary_home(tmp_path / "home") as home:
        with mock.patch.dict(home.env, install_release(commit, tmp_path)):
            home.run("up", "--detach", "--demo", *home.ports)
            ingest(home, tmp_path / "first.json", FIRST_LOAD)
            earlier = time.time_ns() // 1_000_000
            ingest(home, tmp_path / "second.json", SECOND_LOAD)
            home.run("lineage", "add", BY_HAND, C, "--actor", "steward")
            for name in ("kept", "leaked"):
                home.run("token", "create", name)
            home.run("wait")
            home.run("backup", tmp_path / "backup")
            home.run("token", "revoke", "leaked")
            ingest(home, tmp_path / "third.json", [(AFTER_BACKUP, "status", {"removed": False})])
            stored = exported(home, tmp_path / "before.json")
            showcase = home.json("lineage", demo.SHOWCASE, "--direction", "up")
            history = home.json("history", B, "--aspect", "schemaMetadata")
            home.run("down")

        home.run("up", "--detach", *home.ports)

        assert urns(home.json("search", "region", "--platform", "hive")) == [REGION]
        assert urns(home.json("search", "wroclaw")) == [CITY]
        assert set(urns(home.json("search", "confidential"))) == {f"urn:li:tag:{OPAQUE}", REGION}
        assert urns(home.json("search", "zebra")) == []

        assert home.json("lineage", demo.SHOWCASE, "--direction", "up") == showcase
        impact = home.json("impact", A, "--column", "price")["results"]
        assert {it["urn"]: it["certainty"] for it in impact} == {B: "certain", C: "certain", D: "possible"}
        past = home.json("lineage", A, "--column", "price", "--as-of", earlier)
        assert urns(past) == [column_urn(B, typed("int")), column_urn(C, "total"), column_urn(FORMER, "copy")]

        newest, oldest = home.json("history", B, "--aspect", "schemaMetadata")["results"]
        assert [it["value"] for it in (newest, oldest)] == [it["value"] for it in history["results"]]
        assert newest["summary"] == [
            "Column gone was removed.",
            "The type of column amount changed from INT to DOUBLE.",
        ]

        assert stored[READER, "siblings"]["siblings"] == [MODEL]
        now = exported(home, tmp_path / "after.json")
        assert [it["id"] for it in home.json("get", A)[A]["browsePathsV2"]["path"]] == [OUTER, INNER]
        assert not now.get((READER, "siblings"), {}).get("siblings")
        corrected = {(MODEL, "siblings"), (READER, "siblings")}
        corrected |= {(urn, "browsePathsV2") for urn, aspect in stored if aspect == "container"}
        now[C, "lineageProvenance"].pop("claims")  # new beside the edit
        kept = {slot: value for slot, value in stored.items() if slot not in corrected}
        assert len(kept) > 100 and {slot: now.get(slot) for slot in kept} == kept

        ingest(home, tmp_path / "again.json", [fed(C, B, "amount", "total")])
        edges = home.json("lineage", C, "--direction", "up", "--depth", 1)["edges"]
        assert {it["upstream"]: it["is_manual"] for it in edges} == {B: False, BY_HAND: True}
        home.run("verify")
        assert home.json("status")["problems"] == []

        restores_the_releases_backup(home, tmp_path, now)


def restores_the_releases_backup(home, folder, expected):
    home.run("delete", D)

    [warning] = home.json("restore", folder / "backup")["warnings"]

    assert "older than the journal" in warning
    home.run("wait")
    restored = exported(home, folder / "restored.json")
    assert restored[D, "status"] == {"removed": True}, "from the journal"
    assert restored[AFTER_BACKUP, "status"] == {"removed": False}, "from the proposal topic"
    lineage_of_c = {(C, "upstreamLineage"), (C, "lineageProvenance")}  # stamped anew since
    assert {slot: restored.get(slot) for slot in expected.keys() - lineage_of_c} == {
        slot: value for slot, value in expected.items() if slot not in lineage_of_c
    }
    tokens = {
        it["name"]: (bool(it["revoked_at"]), it["suspended"]) for it in home.json("token", "list")["results"]
    }
    assert tokens == {"kept": (False, False), "leaked": (True, False)}
    home.run("verify")


def ingest(home, file, aspects):
    records = [
        {
            "entityType": urn.split(":")[2],
            "entityUrn": urn,
            "changeType": "UPSERT",
            "aspectName": name,
            "aspect": {"json": value},
        }
        for urn, name, value in aspects
    ]
    file.write_text(json.dumps(records))
    home.run("ingest", "--wait", file)


def exported(home, file):
    home.run("export", file)
    records = json.loads(file.read_text())
    return {(it["entityUrn"], it["aspectName"]): it["aspect"]["json"] for it in records}


def urns(page):
    return [result["urn"] for result in page["results"]]
