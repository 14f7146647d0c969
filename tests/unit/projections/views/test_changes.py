"""The sentences of an entity's history."""

from streams.projections.views.changes import Mention, sentences_of
from tests.support.samples import dataset, upstreams

RAW, CLEAN = dataset("raw"), dataset("clean")


def test_an_aspect_with_no_events_names_the_entities_that_came_and_went():
    assert sentences_of("upstreamLineage", upstreams(RAW), upstreams(CLEAN), []) == [
        ["Removed ", Mention(RAW), " from “upstreams”"],
        ["Added ", Mention(CLEAN), " to “upstreams”"],
    ]


def test_a_urn_in_an_events_sentence_becomes_a_mention():
    (said,) = sentences_of("applications", {}, {}, ["Application urn:li:application:a b was added."])
    assert said == ["Application ", Mention("urn:li:application:a b"), " was added."]


def test_a_columns_tag_names_its_column():
    entry = {"fieldPath": "[version=2.0].[type=long].id", "globalTags": {"tags": [{"tag": "urn:li:tag:key"}]}}
    assert sentences_of("editableSchemaMetadata", {}, {"editableSchemaFieldInfo": [entry]}, []) == [
        ["Added the tag ", Mention("urn:li:tag:key"), " to the column id"]
    ]


def test_no_sentence_has_a_credential():
    secret = sentences_of("dataHubSecretValue", {}, {"name": "warehouse", "value": "hunter2"}, [])
    assert secret == [["Set “name”"], ["Set “value”"]]
    assert "hunter2" not in str(
        sentences_of("chartInfo", {}, {"chartUrl": "https://a:hunter2@bi.example"}, [])
    )
