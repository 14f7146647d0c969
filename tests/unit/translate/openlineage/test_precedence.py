"""What events may change of what people and other writers gave."""

import json

import pytest

from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.translate.openlineage.events import parse_event
from streams.translate.openlineage.names import Options
from streams.translate.openlineage.precedence import Precedence
from streams.translate.openlineage.reports import report
from streams.translate.openlineage.state import StateCache
from streams.translate.openlineage.translator import translate
from tests.support.openlineage import (
    changed,
    dataset,
    dataset_event,
    dataset_urn,
    event,
)
from tests.support.rules import Entities

GONE = {"_deleted": True}


class Store(Entities):
    def __init__(self, model):
        super().__init__(model)
        self.states = {}

    def send(self, *events):
        """As one batch."""
        memory = StateCache(lambda keys: {key: self.states[key] for key in keys if key in self.states})
        reports = [report(parse_event(json.dumps(each).encode()), Options()) for each in events]
        proposals = [it for each in reports for it in translate(each, memory, Options()).proposals]
        precedence = Precedence(lambda urn, name: self.aspects(urn).get(name), memory)
        self.write(*filter(None, map(precedence.allowed, proposals)))
        self.states |= memory.changed()

    def put(self, *arguments):
        self.write(propose(*arguments), origin=Origin("urn:li:corpuser:ann"))

    def is_removed(self, name):
        return self.values(dataset_urn(name))["status"]["removed"]


@pytest.fixture
def store(model):
    return Store(model)


def done(second, job, *outputs, inputs=()):
    return event("COMPLETE", second, f"{job}-{second}", job, inputs, outputs)


def test_a_drop_removes_a_live_table_and_revives_no_removed_one(store):
    """Case 34."""
    store.put(dataset_urn("live"), "status", {"removed": False})
    store.put(dataset_urn("hidden"), "status", {"removed": True})
    store.send(done(1, "drop", changed("live", "DROP"), changed("hidden", "DROP")))
    assert store.is_removed("live") and store.is_removed("hidden")
    store.send(done(2, "drop", changed("live", "CREATE"), changed("hidden", "CREATE")))
    assert not store.is_removed("live") and not store.is_removed("hidden")


def test_a_datasets_deleted_facets_take_only_what_events_gave(store):
    facets = {
        "schema": {"fields": [{"name": "x"}]},
        "documentation": {"description": "Orders"},
        "tags": {"tags": [{"key": "raw"}]},
        "ownership": {"owners": [{"name": "etl"}]},
    }
    names = ours, ingested, patched = "ours", "ingested", "patched"
    store.send(*(dataset_event(0, dataset(name, **facets)) for name in names))
    schema = store.values(dataset_urn(ingested))["schemaMetadata"] | {"schemaName": "connector's"}
    store.put(dataset_urn(ingested), "schemaMetadata", schema)
    store.put(dataset_urn(ingested), "datasetProperties", {"description": "Ann's"})
    team = [{"op": "add", "path": "/customProperties/team", "value": "sales"}]
    store.put(dataset_urn(patched), "datasetProperties", team, ChangeType.PATCH)
    for second in (1, 2):
        store.send(*(dataset_event(second, dataset(it, **dict.fromkeys(facets, GONE))) for it in names))

    left = {name: store.values(dataset_urn(name)) for name in names}
    assert left[ours].keys().isdisjoint({"schemaMetadata", "datasetProperties"})
    assert left[ours]["globalTags"]["tags"] == left[ours]["ownership"]["owners"] == []
    assert left[ingested]["schemaMetadata"] == schema
    assert left[ingested]["datasetProperties"]["description"] == "Ann's"
    assert left[patched]["datasetProperties"]["customProperties"] == {"team": "sales"}
    assert "description" not in left[patched]["datasetProperties"]
