"""The validator's fast path, against the careful one."""

import copy
import random

import pytest

from streams.errors import Refusal
from streams.model.urns.urn import column_urn
from streams.model.validation.fast_validator import compile_fast_validator
from streams.model.validation.validator import canonical_json, validate, validate_carefully
from tests.support.corpus import datahub_records
from tests.support.samples import STAMP, dataset, schema, upstreams

COLUMN = column_urn(dataset("a"), "id")
STRANGERS = [
    *(None, True, 1.5, 2**63, 7, "", "text", [], {}, [None], {"string": "x"}, {"extra": 1}),
    *("urn:li:tag:a", "urn:li:tag:a)", "urn:li:corpuser:", "urn:li:corpuser:a,b", "urn:li:tag:a\n", COLUMN),
    *(dataset("a"), dataset("a,b"), dataset("a").replace("PROD", "MARS"), dataset("x" * 20_000)),
    {"com.linkedin.pegasus2avro.schema.StringType": {}},
]
SAMPLES = [
    ("schemaMetadata", schema("id", "name")),
    ("ownership", {"owners": [{"owner": "urn:li:corpGroup:data", "type": "NONE"}], "lastModified": STAMP}),
    ("datasetProperties", {"customProperties": {"a": "b"}, "tags": ["x"], "created": {"time": 1}}),
    (
        "upstreamLineage",
        upstreams(dataset("a"))
        | {
            "fineGrainedLineages": [
                {
                    "upstreamType": "NONE",
                    "downstreamType": "FIELD",
                    "upstreams": [COLUMN],
                    "confidenceScore": 1,
                }
            ]
        },
    ),
]


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def mutated(value, rng):
    value = copy.deepcopy(value)
    parent, key = rng.choice(list(places(value)) or [(value, "extra")])
    if isinstance(parent, dict) and rng.random() < 0.3:
        parent[rng.choice(["extra", key])] = parent.pop(key, None) if rng.random() < 0.5 else None
    else:
        parent[key] = rng.choice(STRANGERS)
    return value


def result(check, model, name, value):
    try:
        checked = check(model, model.aspects[name], value)
    except Refusal as refusal:
        return refusal.reason
    return canonical_json(checked.value), checked.unknown_fields


@pytest.mark.parametrize(("name", "value"), SAMPLES)
def test_it_takes_canonical_values_and_agrees_on_damaged_ones(model, name, value):
    rng = random.Random(name)

    assert compile_fast_validator(model, model.aspects[name])(value)
    for damaged in (mutated(value, rng) for _ in range(1000)):
        assert result(validate, model, name, damaged) == result(validate_carefully, model, name, damaged)


def test_it_agrees_on_the_corpus_and_on_damaged_copies(model):
    rng = random.Random(1)
    records = [
        it for _, it in datahub_records() if it.get("changeType") == "UPSERT" and "json" in it["aspect"]
    ]

    for record in rng.sample(records, 3000):
        name, value = record["aspectName"], record["aspect"]["json"]
        for each in (value, mutated(value, rng)):
            assert result(validate, model, name, each) == result(validate_carefully, model, name, each)


def test_every_aspect_compiles(model):
    assert not any(compile_fast_validator(model, it)([]) for it in model.aspects.values())
