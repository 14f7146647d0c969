"""Where a new writer starts, and running beside a live DataHub."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from confluent_kafka import Consumer, Uuid
from confluent_kafka.admin import TopicDescription
from fastapi.testclient import TestClient

from streams.api.app import create_app
from streams.errors import BadRequest, Fatal
from streams.kafka.avro.primitives import frame
from streams.kafka.connection import Connection
from streams.kafka.messages.message import Message
from streams.model.pipeline.records import Origin, propose
from streams.service.admin.add_partitions import grow_topics
from streams.service.admin.doctor import Verdict, examine
from streams.service.admin.setup import set_up
from streams.service.indexing.verify import verify
from streams.service.pipeline import offsets
from streams.service.pipeline.failures import Selection, list_failures
from streams.service.pipeline.replay import replay
from streams.service.pipeline.roles import ROLES
from streams.service.read.entities import get_versions
from streams.service.write.proposals import write
from streams.service.write.submit import receipt_of
from tests.support.files import ingest, upsert, write_lines
from tests.support.http import ingest as post
from tests.support.http import restli_proposal
from tests.support.lineage import UP, degrees, tables
from tests.support.operations import (
    between_records,
    ends_of,
    expire,
    named,
    names_of,
    publish,
    publish_in_own_schema,
    restarted,
)
from tests.support.samples import dataset, unique, upstreams
from tests.support.search import found
from tests.support.stack import drain, eventually, next_fetch, relay_all


def new_writer(backend, **settings):
    """On the same topics and database, under groups that have stored no offset."""
    return restarted(backend, **{"group_prefix": unique()} | settings)


def iso(millis):
    return (datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=millis)).isoformat()


def test_each_form_of_start_from(backend):
    old, recent, new = urns = tables("abc")
    publish(backend, named(old, "x"))
    instant = iso(between_records())
    publish(backend, named(recent, "x"))
    expected = {"earliest": [old, recent, new], f"time:{instant}": [recent, new], "time:2999-01-01": [new]}
    groups = {start: unique() for start in (*expected, "latest")}
    for start, group in groups.items():
        with new_writer(backend, start_from=start, group_prefix=group) as writer:
            next_fetch(writer, "writer")
    publish(backend, named(new, "x"))

    for start, group in groups.items():
        # Once offsets are stored, the setting no longer counts.
        with new_writer(backend, start_from="latest", group_prefix=group) as writer:
            read = sorted(it.key.decode() for it in next_fetch(writer, "writer").records())
        assert [urn for urn in read if urn in urns] == expected.get(start, [new]), start


@pytest.mark.parametrize("start", ["time:teatime", "group:mistyped"])
def test_a_start_that_cannot_be_found_stops_the_writer(backend, start):
    with new_writer(backend, start_from=start) as writer, pytest.raises(Fatal, match="STREAMS_START_FROM"):
        next_fetch(writer, "writer")


def test_taking_over_from_a_plain_consumer_group_halfway(new_backend):
    group = unique("generic-mce-consumer-job-client-")
    backend = new_backend(start_from=f"group:{group}")
    urns = [dataset(f"t{number}") for number in range(60)]
    publish(backend, *(named(urn, "published") for urn in urns), submission="load")
    options = {"group.id": group, "auto.offset.reset": "earliest", "enable.auto.commit": False}
    with closing(Consumer(Connection(backend.settings).config() | options)) as consumer:
        consumer.subscribe([backend.topics.proposals])
        messages = [
            eventually(lambda: [it for it in [consumer.poll(1)] if it is not None])[0] for _ in range(30)
        ]
        consumer.commit(asynchronous=False)
    later = set(urns) - {message.key().decode() for message in messages}
    committed = backend.admin.group_offsets(group)

    drain(backend, "writer")

    assert len(later) == 30 and names_of(backend, urns).keys() == later
    receipt = receipt_of(backend, "load")
    assert (receipt.applied, receipt.total) == (30, 30)
    assert backend.admin.group_offsets(group) == committed


def test_a_topic_that_is_new_to_a_role_has_lost_nothing(new_backend):
    backend, (table, source) = new_backend(), tables("ab")
    write(backend, [propose(table, "upstreamLineage", upstreams(source))], Origin())
    relay_all(backend)
    expire(backend, ends_of(backend, backend.topics.changes))

    for role in ("graph", "events"):
        offsets.account_for_losses(backend, ROLES[role], next_fetch(backend, role))

    assert backend.storage.run(lambda work: work.offsets.recent_lost_ranges()) == []
    assert source in degrees(backend, table, UP)


def test_a_broker_that_gives_topics_no_ids_is_refused(backend, monkeypatch):
    # What librdkafka makes of an answer that has none.
    monkeypatch.setattr(TopicDescription, "topic_id", property(lambda _: Uuid(0, 0), lambda *_: None), False)
    with new_writer(backend) as writer, pytest.raises(Fatal, match="gives topics no ids"):
        offsets.stored_offsets(writer, ROLES["writer"], writer.admin.describe(ROLES["writer"].topics(writer)))


@pytest.fixture
def datahub(new_stack):
    """Another namespace stands in for DataHub, and its API for DataHub's registry."""
    return new_stack(["api"])


def state_of(backend):
    return ends_of(backend, *backend.topics.all()), backend.registry.versions()


def test_beside_datahub_it_reads_proposals_and_writes_nothing_there(datahub, new_backend, tmp_path):
    theirs, (table, broken, own) = datahub.backend, tables("abc")
    publish_in_own_schema(theirs, named(own, "older than the export"))
    exported_at = iso(between_records())
    publish_in_own_schema(theirs, named(table, "followed"), named(broken, 5))
    before, seeded = state_of(theirs), new_backend()
    ingest(seeded, write_lines(tmp_path / "export.jsonl", upsert(own, "datasetProperties", {"name": "seed"})))

    with restarted(
        seeded,
        topic_proposals=theirs.topics.proposals,
        topic_snapshots=theirs.topics.snapshots,
        registry_url=datahub.registry_url,
        registry_register=False,
        start_from=f"time:{exported_at}",
    ) as backend:
        set_up(backend)
        drain(backend)
        assert names_of(backend, [table, own]) == {table: "followed", own: "seed"}
        assert found(backend, "followed") == [table]
        assert [it for it in examine(backend) if it.verdict is Verdict.FAILED] == []
        assert len(grow_topics(backend, 4)) == 6
        refuses_to_publish(backend, own, broken, tmp_path)
        refuses_settings_that_would_touch_datahub(backend)
        assert state_of(theirs) == before
        cuts_over(backend, theirs, table)


def refuses_to_publish(backend, own, broken, tmp_path):
    for attempt in (
        lambda: ingest(backend, write_lines(tmp_path / "a.jsonl", upsert(own, "status", {"removed": False}))),
        lambda: replay(backend, Selection(urn=broken)),
    ):
        with pytest.raises(BadRequest, match="is only read"):
            attempt()
    with TestClient(create_app(backend), base_url="http://127.0.0.1") as http:
        reply = post(http, restli_proposal(own, "status", {"removed": False}), asynchronous=True)
        assert post(http, restli_proposal(own, "status", {"removed": False})).status_code == 200
    assert reply.status_code == 400 and "is only read" in reply.text
    assert list_failures(backend, Selection()).total == 1


def refuses_settings_that_would_touch_datahub(backend):
    for settings, reason in {
        ("topic_changes", "MetadataChangeLog_Versioned_v1"): "is DataHub's own",
        ("topic_proposals", unique("mistyped")): "no topic mistyped.* to follow",
    }.items():
        with new_writer(backend, **dict([settings])) as wrong, pytest.raises(Fatal, match=reason):
            set_up(wrong)


def cuts_over(follower, theirs, table):
    """It keeps its database and groups, and takes over DataHub's output topics and the registry's work."""
    drain(follower)
    settings = {"registry_url": None, "registry_register": True, "topic_prefix": theirs.settings.topic_prefix}
    settings |= {
        "topic_openlineage": follower.topics.openlineage,
    }
    theirs.publisher.publish([Message(theirs.topics.changes, table.encode(), frame(2) + b"theirs", [])])
    with restarted(follower, **settings) as backend:
        set_up(backend)
        publish_in_own_schema(backend, named(table, "afterwards"))
        drain(backend)

        assert len(get_versions(backend, table)["datasetProperties"]) == 2
        assert found(backend, "afterwards") == [table]
        assert list_failures(backend, Selection()).total == 1
        assert list(verify(backend)) == []
