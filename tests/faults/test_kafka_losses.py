"""Kafka loses records. Nothing can bring a proposal back, so it is said loudly; the indexes recover."""

from types import SimpleNamespace

import httpx
import pytest
from confluent_kafka import TopicPartition

from streams.model.pipeline.records import Origin, propose
from streams.service.pipeline.status import pipeline_status
from streams.service.read.entities import get_entities
from streams.service.write.proposals import write
from tests.faults.rig import logged, metric, site_of, wait_until_consuming
from tests.support.kafka import submit
from tests.support.samples import dataset, upstreams
from tests.support.stack import Stack, drain, eventually, namespace, relay_all


def lineage(name):
    return propose(dataset(name), "upstreamLineage", upstreams(dataset("origin")))


def expire_all(backend, topic):
    """What retention does. Returns the partition's end."""
    end = backend.admin.end_offsets([(topic, 0)])[topic, 0]
    for future in backend.admin.client.delete_records([TopicPartition(topic, 0, end)]).values():
        future.result()
    return end


def places_of(backend, name):
    urn = dataset(name)
    edges = backend.storage.database.run(
        lambda tx: tx.execute("select 1 from edge where source = %s", [urn]).fetchall()
    )
    counted = httpx.post(
        f"{site_of(backend).index_url}/_count", json={"query": {"term": {"urn": urn}}}, timeout=60
    )
    found = {"store": get_entities(backend, [urn]), "graph": edges, "search": counted.json()["count"]}
    return {place for place, there in found.items() if there}


EVERYWHERE = {"store", "graph", "search"}


@pytest.fixture(scope="module")
def running(services, tmp_path_factory):
    """The workers start after retention has removed two proposals, and some changes, that no one had read."""
    with (
        namespace(services, partitions=1, group_timeout_seconds=4) as backend,
        Stack(backend, tmp_path_factory.mktemp("stack")) as stack,
    ):
        submit(backend, [lineage("read")], Origin())
        drain(backend, "writer", "search", "graph")
        write(backend, [lineage("unindexed")], Origin())
        relay_all(backend)
        expire_all(backend, backend.topics.changes)
        submit(backend, [lineage("expired"), lineage("expired_too")], Origin())
        expire_all(backend, backend.topics.proposals)
        submit(backend, [lineage("kept")], Origin())
        workers = {role: stack.launch(role) for role in ("writer", "search", "graph")}
        wait_until_consuming(backend, *workers.values())
        stack.wait()
        yield SimpleNamespace(stack=stack, backend=backend, **workers)


def test_proposals_that_retention_removed_are_reported_and_the_rest_are_applied(running):
    backend, topic = running.backend, running.backend.topics.proposals

    assert (places_of(backend, "expired"), places_of(backend, "kept")) == (set(), EVERYWHERE)
    entry = logged(running.writer, "Kafka removed offsets 1 to 2 before they were read")[0]
    assert (entry["level"], entry["topic"], entry["partition"]) == ("ERROR", topic, 0)
    assert metric(backend, running.writer, "streams_lost_records_total", topic=topic) == 2
    status = running.stack.cli("status", check=False)
    assert f"Lost: Kafka no longer has offsets 1 to 2 of {topic}:0" in status.stdout


def test_the_indexes_recover_from_the_store_what_retention_removed(running):
    assert places_of(running.backend, "unindexed") == EVERYWHERE
    assert logged(running.search, "Kafka removed offsets") and logged(running.graph, "Kafka removed offsets")


def test_an_offset_past_the_end_of_its_partition_is_reported_and_reading_goes_on(running):
    backend, topic = running.backend, running.backend.topics.proposals
    end = backend.admin.end_offsets([(topic, 0)])[topic, 0]
    # To a worker, this is the same as a broker that came back without its last five records.
    move = "update consumed_offset set next_offset = next_offset + 5 where topic = %s"
    backend.storage.database.run(lambda tx: tx.execute(move, [topic]))

    eventually(lambda: logged(running.writer, f"Kafka has lost offsets {end} to {end + 4}"), "the report")
    eventually(lambda: metric(backend, running.writer, "streams_lost_records_total") == 7, "the count")
    submit(backend, [lineage("after_the_tail")], Origin())
    eventually(lambda: places_of(backend, "after_the_tail") == EVERYWHERE, "the next proposal")
    assert (end, end + 4) in [(it["first_offset"], it["last_offset"]) for it in pipeline_status(backend).lost]


def test_deleted_topics_are_made_again_and_read_from_their_start(running):
    backend, workers = running.backend, (running.writer, running.search, running.graph)
    topics = [backend.topics.proposals, backend.topics.changes]
    # As if its changes had been unread in the deleted topic.
    backend.storage.database.run(
        lambda tx: tx.execute("delete from edge where source = %s", [dataset("read")])
    )
    for future in backend.admin.client.delete_topics(topics).values():
        future.result()

    eventually(lambda: all(logged(it, "was deleted or recreated") for it in workers), "the workers to notice")
    eventually(
        lambda: all(logged(it, "left unread in the old topic") for it in workers), "the loss to be said"
    )
    backend.publisher.close()  # its producer knows the old topic
    submit(backend, [lineage("in_the_new_topic")], Origin())
    running.stack.wait()

    assert places_of(backend, "in_the_new_topic") == places_of(backend, "read") == EVERYWHERE
    assert [it.poll() for it in workers] == [None] * 3
