"""The relay can run as a process of its own, and writers then leave the outbox to it."""

from streams.model.pipeline.records import Origin, propose
from streams.service.pipeline.progress import wait_until_idle
from streams.service.write.proposals import write
from tests.faults.rig import logged
from tests.support.kafka import read_topic
from tests.support.samples import dataset, unique
from tests.support.stack import eventually


def is_relayed(backend):
    write(backend, [propose(urn := dataset(unique()), "status", {"removed": False})], Origin())
    wait_until_idle(backend, 120, roles=[])
    return urn.encode() in {it.key for it in read_topic(backend, backend.topics.changes)}


def test_a_relay_worker_sends_the_outbox_and_a_writer_takes_over_when_it_stops(new_stack):
    stack = new_stack(["relay"])
    assert is_relayed(stack.backend)

    [writer], [relay] = stack.start("writer"), stack.running("relay")
    eventually(lambda: logged(writer, "leaving the outbox to a relay worker"), "the writer to stand by")
    relay.terminate()

    assert relay.wait(60) == 0
    assert is_relayed(stack.backend)
