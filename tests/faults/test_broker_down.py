"""One broker of three is dead. The others answer for the cluster, and nobody answers for its partitions."""

from contextlib import suppress
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import NewTopic

from streams.config import Settings
from streams.errors import Unavailable
from streams.kafka.admin import Admin
from streams.local.processes.process import wait_until_ready
from tests.faults.servers import unstarted_servers
from tests.support.stack import eventually

TOPIC = "spread"
PARTITIONS = [(TOPIC, number) for number in range(3)]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Each broker has the only replica of one partition. The dead one is where `admin` sent its requests."""
    with unstarted_servers(tmp_path_factory.mktemp("cluster"), brokers=3) as servers:
        for broker in servers.brokers:
            broker.launch()
        wait_until_ready(servers.brokers)
        settings = Settings(kafka_bootstrap=",".join(it.bootstrap for it in servers.brokers))
        admin = Admin(settings)
        topic = NewTopic(TOPIC, 3, replica_assignment=[[1], [2], [3]])
        admin.client.create_topics([topic])[TOPIC].result()
        eventually(lambda: answer(admin.end_offsets, PARTITIONS), "the topic")
        dead = admin.client.list_topics(timeout=60).controller_id
        servers.brokers[dead - 1].kill()
        yield SimpleNamespace(settings=settings, admin=admin, leaderless=PARTITIONS[dead - 1])


def answer(question, *arguments):
    with suppress(Unavailable):
        return question(*arguments)
    return None


def test_a_client_turns_to_a_living_broker(cluster):
    assert TOPIC in eventually(lambda: answer(cluster.admin.describe, [TOPIC]), "a description")


def test_a_partition_with_no_leader_is_an_outage_and_has_no_offset(cluster, monkeypatch):
    monkeypatch.setattr("streams.kafka.admin._TIMEOUT_SECONDS", 2)
    admin = Admin(cluster.settings)

    def is_named():
        with pytest.raises(Unavailable) as outage:
            admin.end_offsets(PARTITIONS)
        return "{}:{} has no leader".format(*cluster.leaderless) in str(outage.value)

    eventually(is_named, "the partition to be named")
