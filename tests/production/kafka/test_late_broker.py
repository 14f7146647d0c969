"""New topics and partitions on two brokers, of which one hears from the controller some seconds late."""

from types import SimpleNamespace

import pytest
from confluent_kafka.admin import NewTopic

from streams.errors import Unavailable
from streams.kafka import propagation
from streams.local.processes.ports import LOOPBACK, free_port
from streams.local.processes.process import wait_until_ready
from streams.service.topics import create_topics
from tests.faults.network import running_network
from tests.faults.servers import unstarted_servers
from tests.support.operations import command
from tests.support.stack import eventually

# Each question goes to a broker chosen at random, so this many reach both.
QUESTIONS = 40
# Under these the late broker stays a member, and keeps its connection to the controller.
PATIENCE = (
    "broker.session.timeout.ms",
    "controller.quorum.request.timeout.ms",
    "controller.quorum.fetch.timeout.ms",
)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    logs = tmp_path_factory.mktemp("cluster")
    with unstarted_servers(logs, brokers=2) as servers, running_network() as network:
        first, late = servers.brokers
        port = int(first.properties["listeners"].rpartition(":")[2])
        controller = f"{LOOPBACK}:{network.relay('controller', port)}"
        first.properties["advertised.listeners"] += f",CONTROLLER://{controller}"
        late.properties["listeners"] = late.properties["listeners"].partition(",CONTROLLER")[0]
        late.properties["process.roles"] = "broker"
        for broker in servers.brokers:
            broker.properties |= dict.fromkeys(PATIENCE, "120000")
            broker.properties["controller.quorum.voters"] = f"1@{controller}"
            broker.launch()
        wait_until_ready(servers.brokers)

        def delay(seconds=3):
            assert network.hold(b"raft-client-2", seconds)

        yield SimpleNamespace(bootstrap=first.bootstrap, ports=(first.port, late.port), delay=delay)


@pytest.fixture
def backend(cluster, new_backend):
    backend = new_backend(create=False, kafka_bootstrap=cluster.bootstrap, partitions=2)
    eventually(lambda: len(backend.admin.brokers()) == 2, "the brokers to know each other")
    return backend


def partition_counts(backend):
    """The answers that the brokers give for the number of the proposal topic's partitions."""
    topic = backend.topics.proposals
    answers = [backend.admin.find([topic]).get(topic) for _ in range(QUESTIONS)]
    return {it.partition_count if it else 0 for it in answers}


def make_without_waiting(backend, topics):
    for made in backend.admin.client.create_topics(topics).values():
        made.result()


def test_new_topics_are_known_to_every_broker(cluster, backend):
    cluster.delay()
    create_topics(backend, backend.topics.all())
    assert partition_counts(backend) == {2}


def test_migrate_waits_for_topics_that_another_process_has_just_made(cluster, backend):
    # All on the first broker, so that no request for offsets waits for the other.
    topics = [NewTopic(it, 1, replica_assignment=[[1]]) for it in backend.topics.all()]
    cluster.delay()
    make_without_waiting(backend, topics)
    assert command(backend, "migrate").exit_code == 0
    assert partition_counts(backend) == {1}


def test_new_partitions_are_known_to_every_broker(cluster, backend):
    command(backend, "migrate")
    cluster.delay(6)  # longer than the command's own pause
    assert command(backend, "topics", "grow", 3, "--force").exit_code == 0
    assert partition_counts(backend) == {3}


def test_a_broker_that_is_down_is_passed_over(cluster, backend):
    brokers = [SimpleNamespace(host=LOOPBACK, port=it) for it in (free_port(), *cluster.ports)]
    cluster.delay()
    make_without_waiting(backend, [NewTopic(backend.topics.proposals, 2, 2)])
    propagation.wait_for_each(backend.settings, brokers, {backend.topics.proposals: 2})
    assert partition_counts(backend) == {2}


def test_a_broker_that_stays_behind_is_named(cluster, backend, monkeypatch):
    """This is the module's last test: the broker is still behind when it ends."""
    monkeypatch.setattr(propagation, "_WAIT_SECONDS", 3)
    cluster.delay(20)
    with pytest.raises(Unavailable, match=f"broker 2 has not learnt of the topic {backend.topics.events}"):
        create_topics(backend, [backend.topics.events])
