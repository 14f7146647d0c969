"""The state that recorded requests of DataHub's Java SDK leave."""

import json

import pytest

from streams.translate.datahub.restli import proposal_of_restli
from tests.support.corpus import java_recording
from tests.support.openlineage import column_urn, dataset_urn, lineage_in


def replay(entities, name):
    for each in java_recording(name):
        if each["method"] == "POST":
            entities.write(proposal_of_restli(json.loads(each["body"])["proposal"]))


def job(name):
    return f"urn:li:dataJob:(urn:li:dataFlow:(airflow,harbour,prod),{name})"


def each_of(aspects, aspect, field, key):
    return {item[key] for item in aspects[aspect][field]}


def test_the_sdks_surprising_orders_end_as_its_calls_imply(entities):
    replay(entities, "datajob-surprises")
    twice, order, no_info, only_removes = (
        entities.values(job(name)) for name in ("twice", "order", "no_info", "only_removes")
    )
    assert (twice["dataJobInfo"]["description"], twice["dataJobInfo"].get("customProperties", {})) == (
        "first",
        {},
    )
    assert list(order["dataJobInfo"]["customProperties"]) == ["a"]
    assert (no_info["dataJobInfo"]["name"], list(no_info["dataJobInfo"]["customProperties"])) == (
        "no_info",
        ["team"],
    )
    assert each_of(no_info, "globalTags", "tags", "tag") == {"urn:li:tag:etl"}
    assert lineage_in(only_removes) == {"inputs": set(), "outputs": set(), "columns": set()}
    assert not any(only_removes["dataJobInputOutput"].values())
    assert (twice["globalTags"], order["globalTags"]) == (
        {"tags": [{"tag": "urn:li:tag:later"}]},
        {"tags": []},
    )


def test_paths_that_the_sdk_leaves_unescaped_are_understood(entities):
    replay(entities, "datajob-unescaped")
    aspects, source = entities.values(job("escapes")), dataset_urn("dock/PROGRA~1/~0/x~ y", "s3")
    assert aspects["dataJobInfo"]["customProperties"] == {"path/to/key": "v", "a~b": "1", "c/d": "2"}
    assert lineage_in(aspects)["inputs"] == {source}
    assert aspects["dataJobInputOutput"]["inputDatasetFields"] == [column_urn(source, "c")]
    assert each_of(aspects, "dataJobInputOutput", "fineGrainedLineages", "transformOperation") == {
        "IDENTITY",
        "net / gross",
    }


@pytest.mark.parametrize("version", ["1.3.1.5", "1.5.0.10", "1.6.0"])
def test_each_older_form_of_patch_gives_the_same_end_state(entities, version):
    replay(entities, f"patches-{version}")
    aspects = entities.values(job("sort_cargo"))
    assert each_of(aspects, "globalTags", "tags", "tag") == {"urn:li:tag:nightly", "urn:li:tag:audited"}
    assert [owner["owner"].rpartition(":")[2] for owner in aspects["ownership"]["owners"]] == ["customs"]
    assert each_of(aspects, "glossaryTerms", "terms", "urn") == {"urn:li:glossaryTerm:Cargo"}
