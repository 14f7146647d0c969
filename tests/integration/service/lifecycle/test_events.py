import pytest

from streams.errors import Unavailable
from streams.kafka.messages.message import Message
from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.model.urns.urn import SYSTEM_ACTOR, column_urn
from streams.service.events import events_role
from streams.service.lifecycle.rollback import rollback
from streams.service.read.entities import get_versions
from streams.service.write.proposals import write
from tests.support.aspects import column, schema, tags
from tests.support.events import read_events
from tests.support.kafka import read_changes
from tests.support.samples import dataset, unique, upstreams
from tests.support.stack import drain, next_fetch, relay_all


def of_category(backend, urn, category):
    return [event for event in read_events(backend, urn) if event.payload.get("category") == category]


def test_an_event_has_datahubs_form_and_its_revision(backend, put, urn):
    put(urn, globalTags=tags("pii"))
    put(urn, globalTags=tags("pii"))
    write(backend, [propose(urn, "globalTags", None, ChangeType.RESTATE)], Origin())
    [event], [version] = of_category(backend, urn, "TAG"), get_versions(backend, urn)["globalTags"]
    assert (event.name, event.key) == ("entityChangeEvent", f"entityChangeEvent-{urn}")
    assert (event.revision, event.time) == (version.revision, version.changed_at)
    assert event.payload == {
        "entityType": "dataset",
        "entityUrn": urn,
        "category": "TAG",
        "operation": "ADD",
        "modifier": "urn:li:tag:pii",
        "parameters": {"tagUrn": "urn:li:tag:pii", "context": "{}", "sourceDetails": "{}"},
        "auditStamp": {"time": event.time, "actor": SYSTEM_ACTOR},
        "version": 0,
    }


def test_only_the_edges_that_came_or_went_are_announced(backend, put, urn):
    a, b, c = map(dataset, "abc")
    put(urn, upstreamLineage=upstreams(a, b))
    put(urn, upstreamLineage=upstreams(b, c))
    edges = [
        it.payload for it in read_events(backend, urn) if it.payload.get("relationshipType") == "DownstreamOf"
    ]
    assert [(it["operation"], it["destinationUrn"]) for it in edges] == [
        ("ADD", a),
        ("ADD", b),
        ("REMOVE", a),
        ("ADD", c),
    ]


def test_a_run_event_names_its_job(backend, put):
    run, job = f"urn:li:dataProcessInstance:{unique()}", "urn:li:dataJob:(urn:li:dataFlow:(airflow,f,PROD),j)"
    put(
        run,
        dataProcessInstanceRelationships={"parentTemplate": job, "upstreamInstances": []},
        dataProcessInstanceRunEvent={"timestampMillis": 1, "status": "STARTED", "attempt": 2},
    )
    [event] = of_category(backend, run, "RUN")
    assert (event.payload["operation"], event.payload["parameters"]) == (
        "STARTED",
        {"attempt": 2, "dataJobUrn": job},
    )


def test_dropping_a_column_that_is_read_announces_its_impact(backend, put, urn):
    reader = dataset(unique())
    lineage = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD"}
    lineage |= {"upstreams": [column_urn(urn, "amount")], "downstreams": [column_urn(reader, "total")]}
    put(urn, schemaMetadata=schema(column("id"), column("amount")))
    put(reader, upstreamLineage=upstreams(urn) | {"fineGrainedLineages": [lineage]})
    drain(backend, "graph")
    put(urn, schemaMetadata=schema(column("id")))
    [impact] = [event for event in read_events(backend, urn) if event.name == "schemaImpactEvent"]
    assert [it["fieldPath"] for it in impact.payload["columns"]] == ["amount"]


def test_an_old_value_that_did_not_fit_is_read_by_reference_or_else_from_history(backend, put, urn):
    def big(*names):
        return schema(*map(column, names), hash="x" * (backend.settings.max_message_bytes * 2 // 3))

    run = unique()
    put(urn, schemaMetadata=big("a"))
    put(urn, schemaMetadata=big("a", "b"))
    relay_all(backend)
    fetch = next_fetch(backend, "events")
    for record in fetch.records():  # as the first release wrote them
        if record.key == urn.encode():
            record.headers = [it for it in record.headers if it[0] != "streams-reference"]
    events_role.handle(backend, fetch)
    added = [
        event.payload["parameters"]["fieldPath"] for event in of_category(backend, urn, "TECHNICAL_SCHEMA")
    ]
    assert added == ["a", "b"]
    assert read_changes(backend, urn)[-1].previous_omitted

    # A rollback erases the value that it replaces, so history does not have it.
    put(urn, run, schemaMetadata=big("a", "b", "c"))
    drain(backend, "events")
    rollback(backend, run, Origin())
    last = of_category(backend, urn, "TECHNICAL_SCHEMA")[2:]
    assert [(it.payload["operation"], it.payload["parameters"]["fieldPath"]) for it in last] == [
        ("ADD", "c"),
        ("REMOVE", "c"),
    ]


def test_an_event_too_large_for_a_message_is_clipped(backend, put, urn):
    # The path is in an event three times, and once more in the key of a column's event.
    path = "x" * (backend.settings.max_message_bytes // 2)
    put(urn, schemaMetadata=schema(column(path, description="Long"), column("id")))
    events = [it for it in read_events(backend, urn) if "fieldPath" in it.payload.get("parameters", ())]
    assert sorted(
        (it.payload["parameters"]["fieldPath"], "streams-clipped" in it.headers) for it in events
    ) == [
        ("id", False),
        (path[:4096], True),
        (path[:4096], True),
    ]


def test_an_outage_loses_no_event_and_a_stale_fetch_repeats_none(backend, put, urn, monkeypatch):
    def refuse(*_):
        raise Unavailable("Kafka", "it is down")

    put(urn, globalTags=tags("a"))
    relay_all(backend)
    fetch = next_fetch(backend, "events")
    with monkeypatch.context() as outage, pytest.raises(Unavailable):
        outage.setattr(backend.publisher, "publish_or_hold", refuse)
        events_role.handle(backend, fetch)
    events_role.handle(backend, fetch)
    events_role.handle(backend, fetch)
    assert len(of_category(backend, urn, "TAG")) == 1


def test_records_that_are_not_changes_are_passed_over(backend, put, urn):
    topic, headers = (
        backend.topics.timeseries,
        [("streams-revision", b"1"), ("streams-aspect", b"assertionRunEvent")],
    )
    backend.publisher.publish([Message(topic, b"k", b"{}"), Message(topic, b"k", b"{}", headers)])
    put(urn, globalTags=tags("a"))
    assert len(of_category(backend, urn, "TAG")) == 1
