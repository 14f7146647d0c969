"""One broker of three is killed or frozen, or loses an unclean election."""

import signal
import time
from contextlib import contextmanager, suppress
from functools import partial

from confluent_kafka import KafkaException
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic

from tests.faults.rig import lag_of
from tests.faults.servers import BROKER_TIMEOUT_SECONDS
from tests.faults.strikes import OUTAGE_SECONDS, TIMEOUT_SECONDS
from tests.support.stack import eventually

_AT_RISK_RECORDS = 1000


def create_proposal_topic(backend):
    """It has two replicas, of which one is enough. One broker's absence then leaves a leader on its own."""
    config = {"min.insync.replicas": "1", "message.timestamp.type": "LogAppendTime"}
    topic = NewTopic(backend.topics.proposals, backend.settings.partitions, 2, config=config)
    backend.admin.client.create_topics([topic])[topic.topic].result()


def wait_until_in_sync(run):
    def is_in_sync():
        partitions = [it for topic in _topics(run).values() for it in topic.partitions.values()]
        return partitions and all(it.leader >= 0 and len(it.isrs) == len(it.replicas) for it in partitions)

    eventually(is_in_sync, "every replica to be in sync", TIMEOUT_SECONDS)


def kill_leader(topic_kind, run):
    def strike(leader):
        leader.kill()
        run.heal("Kafka", partial(_restart, run, leader))

    partition = _choose_partition(run, topic_kind)
    return partition and partial(strike, _broker(run, partition.leader))


def freeze_leader(topic_kind, run):
    def thaw(process):
        time.sleep(2 * BROKER_TIMEOUT_SECONDS)
        process.resume()
        wait_until_in_sync(run)

    def strike(process):
        process.suspend()
        run.heal("Kafka", partial(thaw, process))

    partition = _choose_partition(run, topic_kind)
    return partition and partial(strike, _broker(run, partition.leader).identity.find())


def elect_uncleanly(freezing_writers, run):
    """A leader takes proposals alone, the writers apply them, and its follower takes over without them.

    Frozen writers next see a partition that has grown past their offset. Running ones may see it shorter.
    """
    topic, admin = run.backend.topics.proposals, run.backend.admin

    def strike(chosen):
        (heir,) = set(chosen.replicas) - {chosen.leader}
        leader, follower, place = _broker(run, chosen.leader), _broker(run, heir), (topic, chosen.id)
        run.until(_has_no_open_transaction, "the load's transaction to end")
        follower.kill()
        run.until(lambda run: _is(run, place, lambda it: it.isrs == [chosen.leader]), "a leader on its own")
        run.load.send_at_risk(_AT_RISK_RECORDS)
        run.until(lambda run: not lag_of(run.backend, "writer"), "the writers to read what will be dropped")
        old_end = run.until(lambda _: admin.high_watermarks([place]), "an end")[place]
        run.until(partial(_allow_unclean_elections, True), "the topic to allow unclean elections")
        with _frozen(run.healthy("writer") if freezing_writers else []):
            leader.kill()
            follower.start()
            run.until(lambda run: _is(run, place, lambda it: it.leader == heir), "an unclean election")
            run.until(partial(_allow_unclean_elections, False), "the topic to forbid unclean elections")
            assert run.until(lambda _: admin.high_watermarks([place]), "an end")[place] < old_end
            run.load.send(2 * _AT_RISK_RECORDS)
        run.heal("Kafka", partial(_restart, run, leader))

    partition = _choose_partition(run, "proposals")
    return partition and not any(map(run.is_healing, run.workers)) and partial(strike, partition)


def _has_no_open_transaction(run):
    """Its marker could be dropped, and the partition would then be unreadable for good."""
    admin, topic = run.backend.admin, run.backend.topics.proposals
    partitions = admin.describe([topic])[topic].partitions()
    return admin.end_offsets(partitions) == admin.high_watermarks(partitions)


def _allow_unclean_elections(allowed, run):
    setting = "unclean.leader.election.enable", str(allowed).lower()
    entries = [ConfigEntry(*setting, incremental_operation=AlterConfigOpType.SET)]
    topic = ConfigResource("topic", run.backend.topics.proposals, incremental_configs=entries)
    run.backend.admin.result(run.backend.admin.client.incremental_alter_configs([topic])[topic])
    return True


@contextmanager
def _frozen(workers):
    for worker in workers:
        worker.send_signal(signal.SIGSTOP)
    yield
    for worker in workers:
        worker.send_signal(signal.SIGCONT)


def _restart(run, broker):
    time.sleep(OUTAGE_SECONDS)
    broker.start()
    wait_until_in_sync(run)


def _choose_partition(run, topic_kind):
    if run.is_healing("Kafka"):
        return None
    wait_until_in_sync(run)
    topic = _topics(run).get(getattr(run.backend.topics, topic_kind))
    return topic and run.chance.choice(list(topic.partitions.values()))


def _is(run, place, condition):
    topic = _topics(run).get(place[0])
    return topic and condition(topic.partitions[place[1]])


def _topics(run):
    """None, while no broker answers."""
    time.sleep(0.1)
    with suppress(KafkaException):
        return run.backend.admin.client.list_topics(timeout=2).topics
    return {}


def _broker(run, number):
    return run.servers.brokers[number - 1]
