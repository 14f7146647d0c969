"""What `migrate` makes on three brokers with Kafka's own defaults, and what `doctor` says of topics."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import NewTopic

from streams.errors import Unavailable
from streams.kafka.inspection import placements, topic_configs
from streams.local.installer import maven
from streams.local.installer.install import cached
from streams.local.processes.process import wait_until_ready
from streams.service.admin.doctor import Verdict
from streams.service.admin.doctor.replication import check_replication
from streams.service.topics import create_topics
from tests.faults.servers import unstarted_servers
from tests.production.kafka.stand_ins import add_stand_ins
from tests.support.operations import command
from tests.support.stack import Stack, eventually

TOOLS = ("org.apache.kafka:kafka-tools:4.4.0:jar",)
TOOL_CLASSES = {
    "kafka-configs.sh": "org.apache.kafka.tools.ConfigCommand",
    "kafka-reassign-partitions.sh": "org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with unstarted_servers(tmp_path_factory.mktemp("cluster"), brokers=3) as servers:
        for broker in servers.brokers:
            del broker.properties["default.replication.factor"], broker.properties["min.insync.replicas"]
            broker.properties["create.topic.policy.class.name"] = "ManagedPolicy"
            add_stand_ins(broker)
            broker.launch()
        wait_until_ready(servers.brokers)
        bootstrap = ",".join(it.bootstrap for it in servers.brokers)
        yield SimpleNamespace(brokers=servers.brokers, bootstrap=bootstrap)


@pytest.fixture
def empty(cluster, new_backend):
    def make(**settings):
        backend = new_backend(create=False, kafka_bootstrap=cluster.bootstrap, partitions=2, **settings)
        eventually(lambda: len(backend.admin.brokers()) == 3, "the brokers to know each other")
        return backend

    return make


def replicas_of(backend):
    return {len(it.replicas) for it in placements(backend.admin, backend.topics.all())}


def faults(backend):
    return [(it.check, it.detail) for it in check_replication(backend) if it.verdict is not Verdict.OK]


def make_unsafe_topics(backend):
    topics = backend.topics
    unsafe = [
        NewTopic(topics.proposals, 2, 1),
        NewTopic(topics.changes, 2, 3),
        NewTopic(topics.events, 2, 3, config={"min.insync.replicas": "3"}),
        NewTopic(
            topics.journal,
            1,
            3,
            config={"min.insync.replicas": "2", "unclean.leader.election.enable": "true"},
        ),
    ]
    for future in backend.admin.client.create_topics(unsafe).values():
        future.result()
    create_topics(backend, topics.all())
    assert len(faults(backend)) == 4


def test_migrate_makes_topics_that_survive_a_broker(empty):
    command(backend := empty(), "migrate")

    assert replicas_of(backend) == {3}
    for config in topic_configs(backend.admin, backend.topics.all()).values():
        assert (config["min.insync.replicas"], config["unclean.leader.election.enable"]) == ("2", "false")
    assert "ok      replication: 3 replicas, all in sync" in command(backend, "doctor").stdout


@pytest.mark.parametrize(("setting", "replicas"), [(-1, 1), (2, 2)])
def test_a_replication_factor_that_is_set_holds(empty, setting, replicas):
    backend = empty(replication_factor=setting)
    create_topics(backend, backend.topics.ordered())
    assert replicas_of(backend) == {replicas}


def test_a_managed_service_gets_only_the_settings_that_it_takes(empty):
    create_topics(backend := empty(topic_prefix="managed."), backend.topics.all())

    assert replicas_of(backend) == {3}
    state = backend.topics.state
    config = topic_configs(backend.admin, [state])[state]
    assert (config["cleanup.policy"], config["max.message.bytes"]) == ("compact", "5259264")


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"replication_factor": 2}, "replication factor must be 3.*STREAMS_REPLICATION_FACTOR"),
        ({"max_message_bytes": 9 * 1024 * 1024}, "is over 8388608.*STREAMS_MAX_MESSAGE_BYTES"),
    ],
)
def test_a_topic_that_the_service_refuses_is_named_with_its_reason(empty, settings, reason):
    backend = empty(topic_prefix="managed.refused.", **settings)
    with pytest.raises(Unavailable, match=f"refuses to create the topic managed.refused.*{reason}"):
        create_topics(backend, [backend.topics.events])


def test_doctor_names_each_unsafe_topic(empty):
    make_unsafe_topics(backend := empty())
    doctor, topics = command(backend, "doctor", "--json"), backend.topics

    found = [it for it in doctor.json()["results"] if it["verdict"] == "failed" and "Run:" in it["detail"]]
    assert doctor.exit_code == 1
    assert {
        name: it["check"] for it in found for name in topics.all() if f" in {name}. " in it["detail"]
    } == {
        topics.proposals: "replicas",
        topics.changes: "min.insync.replicas",
        topics.events: "min.insync.replicas",
        topics.journal: "unclean leader election",
    }
    plan = command(backend, "topics", "replica-plan").json()["partitions"]
    assert [(it["topic"], sorted(it["replicas"])) for it in plan] == [(topics.proposals, [1, 2, 3])] * 2


@pytest.mark.slow
def test_the_commands_that_doctor_gives_mend_the_topics(empty, cluster, tmp_path):
    make_unsafe_topics(backend := empty())
    programs = cluster.brokers[0].programs
    jars = cached("Kafka-tools", TOOLS, lambda to: maven.fetch(programs.prefix, TOOLS, to), lambda step: None)
    for name, main in TOOL_CLASSES.items():
        java = f"{programs.java_home}/bin/java -cp '{programs.kafka_jars}/*:{jars}/*'"
        (tmp_path / name).write_text(f'#!/bin/sh\nexec {java} {main} "$@"\n')
        (tmp_path / name).chmod(0o755)
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
    env = Stack(backend, tmp_path).env | {"PATH": path}

    def mend_all():
        found = faults(backend)
        for _, detail in found:
            subprocess.run(detail.partition("Run: ")[2], shell=True, check=True, env=env, cwd=tmp_path)
        return not found

    eventually(mend_all, "the topics to be safe", 300)
    assert replicas_of(backend) == {3}


def test_with_a_broker_down_doctor_says_so_and_new_topics_still_get_three_replicas(empty, cluster):
    """This is the module's last test: the broker stays down."""
    backend, later = empty(), empty()
    create_topics(backend, backend.topics.all())

    cluster.brokers[2].stop()

    eventually(lambda: [it for it, _ in faults(backend)] == ["in-sync replicas"], "the broker to be missed")
    assert "--under-replicated-partitions" in faults(backend)[0][1]
    create_topics(later, later.topics.ordered())
    assert replicas_of(later) == {3}
