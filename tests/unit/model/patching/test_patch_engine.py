import json

import pytest

from streams.errors import Cause, Refusal
from streams.model.limits import MAX_PATCH_OPERATIONS
from streams.model.patching import parse_patch
from tests.support.aspects import column, owners, schema, tags
from tests.support.patches import NOW, SOURCE, add, attributed, patched, remove
from tests.support.samples import STAMP
from tests.support.samples import dataset as table

A, B, BOT = "urn:li:tag:a", "urn:li:tag:b", "urn:li:dataHubAction:bot"
OWNER = {"owner": "urn:li:corpuser:ops", "type": "CUSTOM"}


def link(url):
    return {"url": url, "description": "notes", "createStamp": STAMP}


def upstream(name):
    return {"dataset": table(name), "type": "COPY"}


@pytest.mark.parametrize(
    ("path", "keys"),
    [
        (f"/tags/{B}", None),
        (f"/tags/{B}/", None),
        (f"/tags/{B}/", {"tags": ["tag", SOURCE]}),
        (f"/tags//{B}", {"tags": [SOURCE, "tag"]}),
        (f"/tags//{B}", None),
        ("/tags/-", None),
    ],
)
def test_every_generation_of_tag_patch_adds_once(model, path, keys):
    once = patched(model, "globalTags", tags("a"), add(path, {"tag": B}), keys=keys)
    assert once == tags("a", "b")
    assert patched(model, "globalTags", once, add(path, {"tag": B}), keys=keys) == once


@pytest.mark.parametrize("tail", ["", "//"])
def test_owners_that_differ_only_in_type_urn_are_not_merged(model, tail):
    stored = {"owners": [OWNER | {"typeUrn": f"urn:li:ownershipType:{name}"} for name in "xy"]}
    result = patched(model, "ownership", stored, add(f"/owners/{OWNER['owner']}/CUSTOM{tail}", OWNER))
    assert result == {"owners": [*stored["owners"], OWNER]}


@pytest.mark.parametrize(("tail", "left"), [("", []), ("/", [1]), (f"/{BOT}", [0])])
def test_a_remove_takes_all_under_its_path_and_no_more(model, tail, left):
    both = [{"tag": A}, attributed({"tag": A}, BOT)]
    result = patched(model, "globalTags", {"tags": both}, remove(f"/tags/{A}{tail}"))
    assert result == {"tags": [both[at] for at in left]}


def test_an_element_is_replaced_where_it_stands(model):
    result = patched(model, "globalTags", tags("a", "b"), add(f"/tags/{A}", {"tag": A, "context": "x"}))
    assert result["tags"] == [{"tag": A, "context": "x"}, {"tag": B}]


def test_a_path_may_lead_below_an_element(model):
    result = patched(model, "globalTags", tags("a"), add(f"/tags/{A}/context", "x"))
    assert result["tags"] == [{"tag": A, "context": "x"}]


def test_a_key_that_the_value_lacks_comes_from_the_path(model):
    result = patched(model, "ownership", None, add("/owners/urn:li:corpuser:ops/CUSTOM", {}))
    assert result == {"owners": [OWNER], "lastModified": NOW}


def test_the_nested_form_and_a_spliced_array_are_read(model):
    nested = add("/owners/urn:li:corpuser:ops", {"CUSTOM": OWNER})
    assert patched(model, "ownership", owners("ops"), nested) == {"owners": [OWNER]}
    assert patched(model, "globalTags", tags("b"), add("/tags", {A: {"tag": A}})) == tags("a")
    pair = [{"tag": A}, attributed({"tag": A}, BOT)]
    assert patched(model, "globalTags", tags("a"), add(f"/tags/{A}", pair)) == {"tags": pair}


def test_removing_twice_and_adding_beneath_a_removed_prefix_succeed(model):
    steps = [remove(f"/tags/{A}"), remove(f"/tags/{A}"), remove("/tags"), add(f"/tags/{B}", {"tag": B})]
    assert patched(model, "globalTags", tags("a", "c"), *steps) == tags("b")


@pytest.mark.parametrize(
    ("aspect", "stored", "operation"),
    [
        ("upstreamLineage", {"upstreams": [upstream("b"), upstream("a")]}, remove("/fineGrainedLineages")),
        (
            "upstreamLineage",
            {"upstreams": [upstream("a")] * 2},
            add(f"/upstreams/{table('a')}", upstream("a")),
        ),
        ("upstreamLineage", {"upstreams": []}, remove(f"/fineGrainedLineages/NONE/{table('a')}")),
        ("datasetProperties", {"name": "t"}, remove("/customProperties/absent")),
        ("datasetProperties", {"name": "t"}, remove("/tags/absent")),
        (
            "editableSchemaMetadata",
            {"editableSchemaFieldInfo": [{"fieldPath": "id"}]},
            remove(f"/editableSchemaFieldInfo/other/globalTags/tags/{A}"),
        ),
    ],
)
def test_a_patch_that_changes_nothing_gives_the_stored_value(model, aspect, stored, operation):
    assert patched(model, aspect, stored, operation) == stored


@pytest.mark.parametrize(
    ("written", "name"), [("a~1b", "a/b"), ("a~01", "a~1"), ("a~b", "a~b"), ("a/b/c", "a/b/c"), ("", "")]
)
def test_property_names_are_unescaped(model, written, name):
    result = patched(model, "datasetProperties", {}, add(f"/customProperties/{written}", "v"))
    assert result == {"customProperties": {name: "v"}}


def test_the_value_of_an_add_is_trusted_over_its_path(model):
    stored = {"upstreams": [upstream("a/b")]}
    result = patched(model, "upstreamLineage", stored, add(f"/upstreams/{table('a~1b')}", upstream("a~1b")))
    assert result == {"upstreams": [upstream("a/b"), upstream("a~1b")]}


def test_a_key_with_unescaped_slashes_is_found(model):
    stored = {"upstreams": [upstream("a/b/c")]}
    assert patched(model, "upstreamLineage", stored, remove(f"/upstreams/{table('a/b/c')}")) == {
        "upstreams": []
    }


def test_a_chart_keeps_all_its_inputs(model):
    first = patched(model, "chartInfo", None, *(add(f"/inputs/{table(n)}", table(n)) for n in "abc"))
    result = patched(model, "chartInfo", first, add("/title", "Sales"), remove(f"/inputs/{table('b')}"))
    assert result["inputs"] == [{"string": table("a")}, {"string": table("c")}]


def test_a_first_job_patch_takes_name_and_type_from_the_urn(model):
    job = "urn:li:dataJob:(urn:li:dataFlow:(airflow,daily,prod),load)"
    result = patched(model, "dataJobInfo", None, add("/customProperties/team", "etl"), urn=job)
    assert result == {"name": "load", "type": {"string": "airflow"}, "customProperties": {"team": "etl"}}


def test_a_first_term_of_a_column_gets_an_audit_stamp(model):
    term = {"urn": "urn:li:glossaryTerm:x"}
    step = add(f"/editableSchemaFieldInfo/0/glossaryTerms/terms/{term['urn']}", term)
    assert patched(model, "editableSchemaMetadata", None, step)["editableSchemaFieldInfo"] == [
        {"fieldPath": "0", "glossaryTerms": {"terms": [term], "auditStamp": NOW}}
    ]


@pytest.mark.parametrize("spelling", ["30", "30.0"])
def test_an_allowed_number_is_found_however_it_is_spelt(model, spelling):
    stored = {"qualifiedName": "p", "valueType": "urn:li:dataType:datahub.number", "entityTypes": []}
    stored["allowedValues"] = [{"value": {"double": 30.0}}]
    assert (
        patched(model, "propertyDefinition", stored, remove(f"/allowedValues/{spelling}"))["allowedValues"]
        == []
    )


@pytest.mark.parametrize("path", ["/elements/https:~1~1b", "/elements/-", "/elements/1"])
def test_an_aspect_with_no_template_takes_a_plain_patch(model, path):
    result = patched(
        model, "institutionalMemory", {"elements": [link("https://a")]}, add(path, link("https://b"))
    )
    assert result == {"elements": [link("https://a"), link("https://b")]}


def test_positions_and_keys_mix_in_one_patch(model):
    steps = [add(f"/tags/{B}", {"tag": B}), remove("/tags/0"), add("/tags/0/context", "x"), remove("/tags/9")]
    assert patched(model, "globalTags", tags("a"), *steps) == {"tags": [{"tag": B, "context": "x"}]}


def test_replace_test_move_and_copy(model):
    steps = [
        {"op": "test", "path": "/name", "value": "old"},
        {"op": "copy", "from": "/name", "path": "/customProperties/was"},
        {"op": "replace", "path": "/name", "value": "new"},
        {"op": "move", "from": "/description", "path": "/qualifiedName"},
        {"op": "replace", "path": "/tags/x", "value": "z"},
    ]
    result = patched(
        model, "datasetProperties", {"name": "old", "description": "d", "tags": ["x", "y"]}, *steps
    )
    assert result == {
        "name": "new",
        "qualifiedName": "d",
        "customProperties": {"was": "old"},
        "tags": ["z", "y"],
    }


def test_a_copy_is_independent_of_its_source(model):
    steps = [add("/created/time", 1), {"op": "copy", "from": "/created", "path": "/lastModified"}]
    result = patched(model, "datasetProperties", {}, *steps, add("/lastModified/time", 2))
    assert result == {"created": {"time": 1}, "lastModified": {"time": 2}}


def test_the_empty_path_is_the_whole_aspect(model):
    assert patched(model, "globalTags", tags("a"), add("", tags("b"))) == tags("b")


@pytest.mark.parametrize(
    ("aspect", "stored", "operation", "reason"),
    [
        ("status", {"removed": False}, {"op": "test", "path": "/removed", "value": 0}, "it holds false"),
        ("status", {}, {"op": "replace", "path": "/removed", "value": True}, 'nothing at "/removed"'),
        ("status", {}, add("/removed/x", 1), "neither an object nor an array"),
        ("status", {}, remove(""), "use DELETE"),
        ("globalTags", None, add(f"/tag/{A}", {"tag": A}), 'no field "tag"'),
        ("globalTags", None, add("/tags", {"tag": A}), "end the path with its key"),
        ("globalTags", None, add("/tags/3", {"tag": A}), "no element 3"),
        ("globalTags", tags(), {"op": "move", "from": "/tags", "path": "/tags/0"}, "into itself"),
        ("browsePathsV2", None, add("/path/db", {"id": "db"}), 'name its key in "arrayPrimaryKeys"'),
        ("schemaMetadata", schema(column("a")), add("/fields/b/label", "x"), 'has the fieldPath "b"'),
    ],
)
def test_a_patch_that_cannot_apply_says_why(model, aspect, stored, operation, reason):
    with pytest.raises(Refusal, match=rf"^patch\[0\]: cannot .*{reason}") as caught:
        patched(model, aspect, stored, operation)
    assert caught.value.cause is Cause.INVALID_PATCH


def test_keys_in_the_message_make_any_array_keyed(model):
    result = patched(model, "browsePathsV2", None, add("/path/db", {}), keys={"path": ["id"]})
    assert result == {"path": [{"id": "db"}]}


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"[", "not valid JSON"),
        (b'{"tags": []}', "an array of operations"),
        (b"[1]", r"patch\[0\]: expected an object"),
        (b'[{"op": "append", "path": "/a"}]', '"append" is not one of'),
        (b'[{"op": "add", "path": "/a"}]', 'needs a "value"'),
        (b'[{"op": "remove", "path": "a"}]', r"patch\[0\].path"),
        (b'[{"op": "move", "path": "/a"}]', r"patch\[0\].from"),
        (b'{"patch": [], "arrayPrimaryKeys": {"tags": "tag"}}', "array of field names"),
    ],
)
def test_a_malformed_patch_is_refused_without_the_stored_value(payload, reason):
    with pytest.raises(Refusal, match=reason) as caught:
        parse_patch(payload)
    assert caught.value.cause is Cause.INVALID_PATCH


def test_too_many_operations_are_refused_with_the_limit():
    with pytest.raises(Refusal, match=f"the limit is {MAX_PATCH_OPERATIONS}"):
        parse_patch(json.dumps([remove("/a")] * (MAX_PATCH_OPERATIONS + 1)).encode())


@pytest.mark.parametrize(
    "operations",
    [
        [{"op": "copy", "from": "", "path": f"/copy{n}"} for n in range(60)],
        [add("/x", {}), add("/x" * 5000, 1)],
        [{"op": "copy", "from": "", "path": "/x"}] * 2000,
    ],
    ids=["doubling", "long path", "nesting"],
)
def test_a_patch_that_grows_without_bound_is_refused(model, operations):
    with pytest.raises(Refusal, match="the limit is") as caught:
        patched(model, "status", {"removed": False}, *operations)
    assert caught.value.cause is Cause.OVER_LIMIT


def test_many_operations_on_a_large_array_stay_within_the_step_limit(model):
    stored = {"tags": [{"tag": f"{A}{n}"} for n in range(5000)]}
    added = [{"tag": f"{B}{n}"} for n in range(5000)]
    steps = [add(f"/tags//{each['tag']}", each) for each in added]
    steps += [remove(f"/tags//{each['tag']}") for each in stored["tags"]]
    assert patched(model, "globalTags", stored, *steps, keys={"tags": [SOURCE, "tag"]}) == {"tags": added}
