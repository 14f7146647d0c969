"""A broker that loses the ends of its logs, and that would create any topic which a client asks about."""

import os
import signal
from contextlib import closing
from types import SimpleNamespace

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import ConfigResource, ResourceType

from streams.errors import Unavailable
from streams.kafka.connection import Connection
from streams.kafka.reader import Reader
from streams.local.installer.install import install
from streams.local.processes.ports import free_port
from streams.local.servers.kafka import Kafka
from streams.model.pipeline.records import Origin, propose
from streams.service.pipeline import offsets
from streams.service.write.proposals import write
from streams.service.write.submit import proposal_message
from tests.faults.rig import logged, wait_until_consuming
from tests.support.databases import outside_client, url_of
from tests.support.operations import ends_of, named, names_of, restarted
from tests.support.samples import dataset, upstreams
from tests.support.services import server_folder
from tests.support.stack import Stack, drain, eventually, namespace, relay_all

# A statement that locks two tables, and a query for who waits for the first.
LOCKED_TABLES = {
    "postgres": (
        "begin; lock table worker, migration",
        "select from pg_locks where relation = 'worker'::regclass and not granted",
    ),
    "mysql": (
        "lock tables worker write, migration write",
        "select 1 from performance_schema.metadata_locks"
        " where object_schema = database() and object_name = 'worker' and lock_status = 'PENDING'",
    ),
}


@pytest.fixture(scope="module")
def broker():
    with server_folder() as folder:
        kafka = Kafka(
            install(), folder / "kafka", free_port(), properties={"auto.create.topics.enable": "true"}
        )
        kafka.env["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1"
        try:
            kafka.start()
            yield kafka
        finally:
            kafka.kill()


@pytest.fixture(scope="module")
def running(services, broker, tmp_path_factory):
    settings = services | {"kafka_bootstrap": broker.bootstrap}
    with (
        # The writer stays in its group, so no new assignment makes it look at its offsets.
        namespace(settings, partitions=4, group_timeout_seconds=300) as backend,
        Stack(backend, tmp_path_factory.mktemp("stack")) as stack,
    ):
        wait_until_consuming(backend, writer := stack.launch("writer"))
        yield SimpleNamespace(backend=backend, stack=stack, writer=writer)


def send(backend, label, counts):
    """Sends so many proposals to each partition, each for a dataset of its own, and returns their URNs."""
    producer, urns = Producer(Connection(backend.settings).config() | {"enable.idempotence": True}), []
    for partition, count in enumerate(counts):
        for number in range(count):
            urns.append(dataset(f"{label}_{partition}_{number}"))
            message = proposal_message(backend, named(urns[-1], label), [])
            producer.produce(message.topic, message.value, message.key, partition)
    assert producer.flush(120) == 0
    return urns


def segment(broker, topic, partition):
    return broker.folder / "data" / f"{topic}-{partition}" / f"{0:020}.log"


def restart_without(broker, sizes):
    """As a power cut leaves a broker that had not flushed: its segments are shorter."""
    broker.kill()
    for file, size in sizes.items():
        os.truncate(file, size)
    broker.start()


def lost_by(backend, role):
    lost = backend.storage.run(lambda work: work.offsets.recent_lost_ranges())
    return {it.partition: (it.first_offset, it.last_offset) for it in lost if it.group == backend.group(role)}


def has_epoch(backend):
    stored = offsets.positions(backend, backend.group("writer")).values()
    return [it.leader_epoch is not None for it in stored if it.offset]


def link(backend, label):
    """Gives one dataset another upstream, in a change that goes straight to the change log."""
    write(backend, [propose(dataset("linked"), "upstreamLineage", upstreams(dataset(label)))], Origin())
    relay_all(backend)


def test_the_broker_flushes_before_it_acknowledges(running):
    topic = ConfigResource(ResourceType.TOPIC, running.backend.topics.proposals)
    assert (
        running.backend.admin.client.describe_configs([topic])[topic].result()["flush.messages"].value == "1"
    )


def test_roles_read_on_from_where_the_logs_diverge(running, broker):
    backend, stack, topics = running.backend, running.stack, running.backend.topics
    send(backend, "kept", [5, 5, 5, 5])
    stack.wait()
    link(backend, "kept")
    sizes = {(file := segment(broker, topics.proposals, it)): file.stat().st_size for it in range(3)}
    send(backend, "lost", [9, 3, 3, 3])
    stack.wait()
    before = ends_of(backend, topics.changes)
    change_sizes = {it: segment(broker, *it).stat().st_size for it in before}
    link(backend, "lost")
    ((cut, _),) = ends_of(backend, topics.changes).items() - before.items()
    drain(backend, "graph", "events")
    # As an earlier release left its offsets.
    forget = 'update consumed_offset set leader_epoch = null where topic = %s and "partition" = 1'
    backend.storage.database.run(lambda tx: tx.execute(forget, [topics.proposals]))
    eventually(lambda: all(has_epoch(backend)), "the idle partition to be given an epoch")

    running.writer.send_signal(signal.SIGSTOP)
    restart_without(broker, sizes | {segment(broker, *cut): change_sizes[cut]})
    # The partitions grow past the stored offset, up to it, and not as far. The last one has lost nothing.
    with restarted(backend) as fresh:
        urns = send(fresh, "new", [12, 3, 1, 2])
        for label in ("new", "newer"):
            link(fresh, label)
    running.writer.send_signal(signal.SIGCONT)
    followers = [stack.launch(role) for role in ("graph", "events")]

    eventually(lambda: names_of(backend, urns) == dict.fromkeys(urns, "new"), "what took the lost offsets")
    stack.wait()
    assert lost_by(backend, "writer") == {0: (5, 13), 1: (5, 7), 2: (5, 7)}
    assert logged(running.writer, "Kafka has lost offsets 5 to 13")
    for follower in followers:
        assert lost_by(backend, follower.role) == {cut[1]: (before[cut], before[cut])}
        follower.kill()


def test_no_client_has_the_broker_create_a_missing_topic(running, database_kind):
    backend, topic = running.backend, running.backend.topics.snapshots
    # These locks keep the worker from making the topic anew, while its Kafka clients go on asking for it.
    lock, waiting = LOCKED_TABLES[database_kind]
    with outside_client(url_of(backend)) as client:
        client.execute(lock)
        eventually(lambda: client.execute(waiting) and client.rowcount, "the watcher")
        backend.admin.result(backend.admin.client.delete_topics([topic])[topic])
        eventually(lambda: logged(running.writer, f"Topic {topic} "), "the consumer to ask for the topic")
        with closing(Reader(backend.settings)) as reader, pytest.raises(Unavailable):
            next(reader.records((topic, 0), 0, 1, chunk_bytes=1))
        assert backend.admin.find([topic]) == {}

    assert eventually(lambda: backend.admin.find([topic]), "our own topic")[topic].partition_count == 4
