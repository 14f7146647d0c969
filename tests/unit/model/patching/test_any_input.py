"""The URN parser, the validator and the patch engine answer any input with a result or a refusal."""

import copy
import json
from contextlib import suppress

import orjson
from hypothesis import given, settings
from hypothesis import strategies as st

from streams.errors import Refusal
from streams.model.patching import apply_patch, parse_patch
from streams.model.urns.identity import UrnRule, check_mention, identify, key_of, urn_of
from streams.model.urns.urn import parse_urn
from streams.model.validation.validator import canonical_json, parse_payload, validate
from tests.support.aspects import column, owners, schema, tags
from tests.support.patches import NOW, SOURCE, add, field, patched, remove
from tests.support.samples import dataset as table

COLUMNS = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD_SET", "upstreams": [field("a", "x")]}
VALUES = {
    "globalTags": tags("a", "b"),
    "ownership": owners("ops"),
    "schemaMetadata": schema(column("id", globalTags=tags("a"))),
    "datasetProperties": {"customProperties": {"k": "v"}, "tags": ["x"], "extra": [{"a": 1}]},
    "upstreamLineage": {
        "upstreams": [{"dataset": table("a"), "type": "COPY"}],
        "fineGrainedLineages": [COLUMNS | {"downstreams": [field("t", "x"), field("t", "y")]}],
    },
}
PATHS = {
    "globalTags": [
        "tags/urn:li:tag:a//context",
        "tags/urn:li:tag:a/urn:li:corpuser:ops/attribution",
        "tags/0/tag",
    ],
    "ownership": ["owners/urn:li:corpuser:ops/TECHNICAL_OWNER///source/type", "ownerTypes/k/0"],
    "schemaMetadata": ["fields/id/globalTags/tags/urn:li:tag:a", "fields/id/type/type/x", "fields/-"],
    "datasetProperties": ["customProperties/k", "tags/x", "tags/0", "extra/0/a", "created/time"],
    "upstreamLineage": [
        f"upstreams/{table('a')}/type",
        f"fineGrainedLineages/NONE/{field('t', 'x')}/NONE/{field('a', 'x')}",
        "fineGrainedLineages/0/downstreams/0",
        "fineGrainedLineages/0/confidenceScore",
    ],
}
WORDS = [
    "",
    "-",
    "0",
    "tag",
    "tags",
    "string",
    "type",
    "attribution",
    "confidenceScore",
    "urn:li:tag:a",
    SOURCE,
]
URN_PIECES = [
    "(",
    ")",
    ",",
    ":",
    " ",
    "\0",
    "\ud800",
    "␟",
    "é",
    "a",
    "PROD",
    "urn:li:dataPlatform:s3",
    table("a"),
]
URN_HEADS = [
    "",
    "urn:",
    *(f"urn:li:{kind}:" for kind in ("tag", "dataset", "schemaField", "dataJob", "nothing")),
]

CHARACTERS = st.characters(codec=None)  # lone surrogates too

words = st.sampled_from(WORDS)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words | st.text(CHARACTERS, max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=4,
)
urn_like = st.builds(
    lambda head, pieces: head + "".join(pieces),
    st.sampled_from(URN_HEADS),
    st.lists(st.sampled_from(URN_PIECES), max_size=7),
)


def paths_in(aspect):
    parts = [path.split("/") for path in PATHS[aspect]]
    known = sorted({"".join(f"/{part}" for part in each[:n]) for each in parts for n in range(len(each) + 1)})
    return st.sampled_from(known) | st.builds("{}/{}".format, st.sampled_from(known), words)


def patches_of(aspect):
    verbs = st.sampled_from(["add", "add", "add", "remove", "remove", "replace", "test", "move", "copy"])
    path = paths_in(aspect)
    operations = st.lists(
        st.fixed_dictionaries({"op": verbs, "path": path, "from": path, "value": anything}),
        min_size=1,
        max_size=4,
    )
    keys = st.dictionaries(st.sampled_from(sorted(VALUES[aspect])), st.lists(words, max_size=2), max_size=1)
    return st.tuples(st.just(aspect), st.fixed_dictionaries({"patch": operations, "arrayPrimaryKeys": keys}))


def places_in(value):
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield value, step
            yield from places_in(value[step])


@settings(max_examples=150)
@given(text=urn_like | st.text(CHARACTERS))
def test_any_text_is_a_urn_or_is_refused(model, text):
    with suppress(Refusal):
        parsed = parse_urn(text)
        assert all(parsed.parts)
    with suppress(Refusal):
        check_mention(model, text, UrnRule(("dataset",), typed=True))
    try:
        urn, entity = identify(model, text)
    except Refusal as refusal:
        assert b"\0" not in refusal.reason.encode()
    else:
        assert identify(model, urn) == (urn, entity)
        assert urn_of(key_of(urn, entity), entity) == urn


@settings(max_examples=150)
@given(aspect=st.sampled_from(sorted(VALUES)), place=st.integers(0, 99), wrong=anything | urn_like)
def test_an_aspect_with_anything_in_any_field_is_valid_or_is_refused(model, aspect, place, wrong):
    value = copy.deepcopy(VALUES[aspect])
    places = list(places_in(value))
    parent, step = places[place % len(places)]
    parent[step] = wrong
    try:
        checked = validate(model, model.aspects[aspect], parse_payload(json.dumps(value).encode())).value
        stored = canonical_json(checked)
    except Refusal as refusal:
        assert b"\0" not in refusal.reason.encode()
    else:
        assert validate(model, model.aspects[aspect], orjson.loads(stored)).value == checked


@settings(max_examples=150)
@given(payload=st.binary(max_size=20) | anything.map(lambda value: json.dumps(value).encode()))
def test_any_bytes_are_a_payload_and_a_patch_or_are_refused(model, payload):
    with suppress(Refusal):
        assert isinstance(validate(model, model.aspects["status"], parse_payload(payload)).value, dict)
    with suppress(Refusal):
        assert all(operation.verb for operation in parse_patch(payload).operations)


@settings(max_examples=400)
@given(case=st.one_of(*map(patches_of, VALUES)), is_stored=st.booleans())
def test_any_patch_gives_a_value_or_is_refused_and_leaves_the_stored_one_alone(model, case, is_stored):
    aspect, patch = case
    stored = copy.deepcopy(VALUES[aspect])
    with suppress(Refusal):
        payload = json.dumps(patch).encode()
        result = apply_patch(
            model, model.aspects[aspect], table("t"), stored if is_stored else None, payload, NOW
        )
        assert orjson.loads(orjson.dumps(result)) == result
        validate(model, model.aspects[aspect], result)
    assert stored == VALUES[aspect]


@settings(max_examples=50)
@given(steps=st.lists(st.tuples(st.booleans(), st.sampled_from("abcd"))))
def test_tag_patches_behave_as_an_ordered_set(model, steps):
    expected, operations = dict.fromkeys("ab"), []
    for is_add, name in steps:
        urn = f"urn:li:tag:{name}"
        operations.append(add(f"/tags/{urn}", {"tag": urn}) if is_add else remove(f"/tags/{urn}"))
        if is_add:
            expected[name] = None
        else:
            expected.pop(name, None)
    assert patched(model, "globalTags", tags("a", "b"), *operations) == tags(*expected)
