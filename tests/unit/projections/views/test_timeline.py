import copy

import orjson
from hypothesis import given, settings
from hypothesis import strategies as st

from streams.model.pipeline.records import StoredAspect
from streams.projections.events.records import Category
from streams.projections.views.differences import differences, json_patch
from streams.projections.views.timeline import history, transactions
from tests.support.aspects import column, schema, tags

URN = "urn:li:dataset:(urn:li:dataPlatform:hive,orders,PROD)"
ALWAYS = range(2**62)


def stored(version, millis, value):
    metadata = {"runId": f"run-{version}", "lastObserved": millis}
    return StoredAspect(
        orjson.dumps(value), version, millis * 1000 + version, "urn:li:corpuser:etl", metadata
    )


SCHEMAS = {
    "schemaMetadata": [
        stored(1, 100, schema(column("a", description="old"))),
        stored(2, 200, schema(column("a", description="old"), column("b"))),
        stored(3, 300, schema(column("a", description="old"))),
        stored(4, 400, schema(column("a", description="new"))),
    ]
}


def test_each_level_of_change_raises_its_part_of_the_version(model):
    found = transactions(model, URN, SCHEMAS, set(Category), ALWAYS, raw=False)
    assert [each.sem_ver.removesuffix("-computed") for each in found] == ["0.0.0", "0.1.0", "1.0.0", "1.0.1"]
    assert [each.version_stamp for each in found] == [f"schemaMetadata:{n}" for n in (1, 2, 3, 0)]


def test_a_version_is_compared_with_one_outside_the_window(model):
    [found] = transactions(model, URN, SCHEMAS, {Category.TECHNICAL_SCHEMA}, range(300, 500), raw=True)
    assert [event.description for event in found.change_events] == ["Column b was removed."]
    assert found.raw_diff == [{"op": "remove", "path": "/fields/1"}]


def test_two_versions_in_one_millisecond_both_count(model):
    versions = {"globalTags": [stored(1, 100, tags("a")), stored(2, 100, tags())]}
    [found] = transactions(model, "urn:li:chart:(looker,1)", versions, set(Category), ALWAYS, raw=False)
    assert [event.operation for event in found.change_events] == ["ADD", "REMOVE"]


def test_history_names_the_item_that_changed(model):
    [newest] = history(model, URN, SCHEMAS, limit=1)
    assert (newest.version, newest.current, newest.run_id) == (4, True, "run-4")
    assert newest.summary == ["The description of column a was changed."]
    assert [(d.path, d.before, d.after) for d in newest.differences] == [
        ("fields[a].description", "old", "new")
    ]


def test_history_does_not_call_the_oldest_kept_version_new(model):
    [oldest] = history(model, URN, {"globalTags": [stored(7, 100, tags("a"))]})
    assert (oldest.earlier_pruned, oldest.summary, oldest.differences) == (True, [], [])


def test_inserting_at_the_front_of_a_list_is_one_difference():
    assert [(d.op, d.path) for d in differences(tags("b", "c"), tags("a", "b", "c"))] == [
        ("add", "tags[urn:li:tag:a]")
    ]


KEYS = st.sampled_from(["name", "a/b", "~1", ""])
VALUES = st.recursive(
    st.sampled_from(["x", "y", 2, 3]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner),
    max_leaves=10,
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(VALUES, VALUES)
def test_the_json_patch_turns_one_value_into_the_other(before, after):
    document = {"root": copy.deepcopy(before)}
    for operation in json_patch({"root": before}, {"root": after}):
        *steps, last = (
            step.replace("~1", "/").replace("~0", "~") for step in operation["path"].split("/")[1:]
        )
        parent = document
        for step in steps:
            parent = parent[int(step) if isinstance(parent, list) else step]
        at = int(last) if isinstance(parent, list) else last
        if operation["op"] == "remove":
            del parent[at]
        elif operation["op"] == "add" and isinstance(parent, list):
            parent.insert(at, operation["value"])
        else:
            parent[at] = operation["value"]
    assert document == {"root": after}
