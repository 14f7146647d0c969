"""Change types, conditions and patches."""

import pytest

from streams.errors import Cause
from streams.model.pipeline.records import ChangeType, Status
from tests.support.patches import add


def describe(dataset, text, change_type=ChangeType.UPSERT, **extra):
    return dataset.put("datasetProperties", {"description": text}, change_type, **extra)


def test_create_refuses_what_exists_unless_told_to_drop_it(dataset):
    assert describe(dataset, "a", ChangeType.CREATE).status is Status.APPLIED
    assert describe(dataset, "b", ChangeType.CREATE).refusal.cause is Cause.ALREADY_EXISTS
    assert (
        describe(dataset, "b", ChangeType.CREATE, headers={"if-none-match": "*"}).status is Status.UNCHANGED
    )
    assert dataset.put("status", {}, ChangeType.CREATE_ENTITY).refusal.cause is Cause.ALREADY_EXISTS
    assert dataset["datasetProperties"] == {"description": "a"}


def test_update_of_a_new_entity_makes_its_key(entities, dataset):
    describe(dataset, "a", ChangeType.UPDATE)

    assert "datasetKey" in entities.values(dataset.urn)


@pytest.mark.parametrize(
    ("header", "value", "on_missing", "on_stored"),
    [
        ("If-Version-Match", "-1", True, False),
        ("IF-VERSION-MATCH", "1", False, True),
        ("If-Unmodified-Since", "2000-01-01T00:00:00Z", True, False),
        ("If-Unmodified-Since", "2999-01-01T00:00:00Z", True, True),
        ("If-Modified-Since", "2000-01-01T00:00:00Z", False, True),
        ("If-Modified-Since", "2999-01-01T00:00:00Z", False, False),
        ("If-Modified-Since", "yesterday", False, False),
    ],
)
def test_conditions_hold_for_missing_aspects_and_unchanged_writes(
    dataset, header, value, on_missing, on_stored
):
    assert (describe(dataset, "a", headers={header: value}).refusal is None) == on_missing
    describe(dataset, "a")
    assert (describe(dataset, "a", headers={header: value}).refusal is None) == on_stored


def test_an_unsupported_patch_gets_a_specific_error(dataset):
    refusal = dataset.patch("browsePathsV2", add("/path/db", {"id": "db"})).refusal
    assert refusal.cause is Cause.INVALID_PATCH
    assert "arrayPrimaryKeys" in refusal.reason


def test_a_patched_value_is_validated(dataset):
    refusal = dataset.patch("globalTags", add("/tags/pii", {"tag": "pii"})).refusal
    assert refusal.reason.startswith("tags[0].tag: ")
