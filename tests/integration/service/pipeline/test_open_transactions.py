"""Kafka holds back the records behind an open transaction, and ends one only after its commit returns."""

import pytest

from streams.errors import BadRequest
from streams.service.admin.add_partitions import grow_topics
from streams.service.pipeline.progress import WaitTimedOut, wait_until_idle
from streams.service.write.submit import proposal_message
from tests.support.kafka import transactional_producer
from tests.support.operations import named, names_of, publish
from tests.support.samples import dataset

PLAIN, TRANSACTIONAL = dataset("plain"), dataset("transactional")


def publish_behind_a_transaction(backend):
    """Returns the producer whose transaction is open. The topic must have one partition."""
    producer = transactional_producer(backend)
    producer.begin_transaction()
    message = proposal_message(backend, named(TRANSACTIONAL, "committed"), [])
    producer.produce(message.topic, message.value, message.key)
    producer.flush(60)
    publish(backend, named(PLAIN, "behind"))
    return producer


@pytest.mark.parametrize(
    ("end", "more"), [("commit_transaction", {TRANSACTIONAL: "committed"}), ("abort_transaction", {})]
)
def test_a_wait_lasts_until_the_records_behind_it_are_stored(new_stack, end, more):
    backend = new_stack(["writer"], partitions=1).backend
    producer = publish_behind_a_transaction(backend)

    with pytest.raises(WaitTimedOut, match="the writer role, which has 2 records to read"):
        wait_until_idle(backend, 2, ["writer"])
    getattr(producer, end)(60)
    wait_until_idle(backend, 120, ["writer"])

    assert names_of(backend, [PLAIN, TRANSACTIONAL]) == {PLAIN: "behind", **more}


def test_no_partitions_are_added_while_records_are_behind_it(new_backend):
    producer = publish_behind_a_transaction(backend := new_backend(partitions=1))
    with pytest.raises(BadRequest, match="the writer role has a backlog of 2"):
        grow_topics(backend, 2)
    producer.abort_transaction(60)
