"""The sentences of an entity's history."""

import pytest

from streams.projections.views.changes import Mention, masked_difference, sentences_of
from streams.projections.views.differences import differences
from streams.projections.views.secrets import MASK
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


def test_a_password_is_masked_before_its_sentence_is_cut():
    url = f"https://ann:{'hunter2' * 28}@bi.example"
    link = {"elements": [{"url": url, "description": ""}]}
    assert sentences_of("institutionalMemory", {}, link, []) == [
        [f"Added the link “https://ann:{MASK}@bi.example”"]
    ]


@pytest.mark.parametrize(
    ("aspect", "value_with"),
    [
        ("corpUserCredentials", lambda it: {"salt": it}),
        ("dataHubConnectionDetails", lambda it: {"json": {"encryptedBlob": it}}),
        ("dataHubIngestionSourceInfo", lambda it: {"config": {"recipe": it}}),
        ("dataHubIngestionSourceInfo", lambda it: {"config": {"extraArgs": {"a": it}}}),
        ("datasetProperties", lambda it: {"customProperties": {"a/b~c.api_key": it}}),
        ("datasetProperties", lambda it: {"customProperties": {"url": f"jdbc:x://h?password={it}"}}),
        ("mlModelProperties", lambda it: {"hyperParams": [{"id": "1", "name": "token", "value": it}]}),
        ("institutionalMemory", lambda it: {"elements": [{"url": f"https://ann:{it}@bi.example"}]}),
        ("custom", lambda it: {"servers": [{"name": "a", "credentials": [{"pin": it}]}]}),
    ],
)
def test_a_difference_shows_that_a_credential_came_changed_or_went_but_not_its_value(aspect, value_with):
    first, second = value_with("hunter1"), value_with("hunter2")
    for before, after in (({}, first), (first, second), (second, {})):
        shown = str([masked_difference(aspect, after, it) for it in differences(before, after)])
        assert MASK in shown and "hunter" not in shown
