"""Patches that real connectors and the Java SDK sent, applied in their order with no services."""

import json
from collections import defaultdict
from urllib.parse import unquote_plus

import pytest

from streams.model.patching import apply_patch
from streams.model.pipeline.records import ChangeType
from streams.model.validation.validator import parse_payload, validate
from streams.translate.datahub.proposals import proposal_of_json
from streams.translate.datahub.restli import proposal_of_restli
from tests.support.corpus import datahub_records, java_recording
from tests.support.patches import NOW

STAMPS = ("auditStamp", "created", "lastModified")


class Store:
    def __init__(self, model):
        self.model = model
        self.entities = defaultdict(dict)

    def write(self, proposal):
        spec, aspects = self.model.aspects[proposal.aspect], self.entities[proposal.urn]
        if proposal.change_type is ChangeType.PATCH:
            value = apply_patch(self.model, spec, proposal.urn, aspects.get(spec.name), proposal.payload, NOW)
        else:
            value = parse_payload(proposal.payload)
        aspects[spec.name] = validate(self.model, spec, value).value
        return aspects[spec.name]


def replayed(model, exchanges):
    store = Store(model)
    for exchange in exchanges:
        if exchange["method"] == "POST":
            store.write(proposal_of_restli(json.loads(exchange["body"])["proposal"]))
    return store


def comparable(value):
    """DataHub regroups lists, stamps by its own clock, and adds empty arrays that a patch did not name."""
    if isinstance(value, dict):
        return {name: comparable(each) for name, each in value.items() if name not in STAMPS and each != []}
    if isinstance(value, list):
        return sorted(map(comparable, value), key=lambda each: json.dumps(each, sort_keys=True))
    return value


def test_every_patch_of_the_connectors_applies_and_a_repeat_changes_nothing(model):
    store = Store(model)
    patches = [proposal_of_json(each) for _, each in datahub_records() if each.get("changeType") == "PATCH"]
    assert len(patches) > 100
    for patch in patches:
        once = store.write(patch)
        assert store.write(patch) == once


@pytest.mark.parametrize(
    "name",
    [
        *(f"datajob-{each}" for each in ("create-update", "replace", "lineage", "columns")),
        *(f"mode-{each}" for each in ("sdk", "ingestion")),
        *(f"patches-{version}" for version in ("1.3.1.5", "1.5.0.10", "1.6.0")),
    ],
)
def test_each_read_of_the_java_sdk_finds_what_datahubs_own_patch_code_gave(model, name):
    exchanges, compared = java_recording(name), 0
    for at, exchange in enumerate(exchanges):
        if exchange["path"].startswith("/entitiesV2/"):
            urn = unquote_plus(exchange["path"].removeprefix("/entitiesV2/").partition("?")[0])
            aspects = replayed(model, exchanges[:at]).entities[urn]
            for aspect, recorded in json.loads(exchange.get("reply", "{}")).get("aspects", {}).items():
                assert comparable(aspects[aspect]) == comparable(recorded["value"])
                compared += 1
    assert compared


def test_sparks_column_paths_keep_their_sql(model):
    store = Store(model)
    values = [
        store.write(proposal_of_restli(each))
        for each in java_recording("openlineage-proposals")[-1]["proposals"]
    ]
    (entry,) = [entry for value in values for entry in value.get("fineGrainedLineages", ())]
    assert entry["transformOperation"].endswith("select net / gross as ratio\nfrom port.arrivals")
    assert entry["downstreams"][0].endswith(",dock/mart/ratio,PROD),ratio)")
    assert len(entry["upstreams"]) == 2
