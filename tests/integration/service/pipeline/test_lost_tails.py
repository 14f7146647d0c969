"""A partition that seems shorter than what was read of it, by the word of a leader that is not a new one."""

from streams.model.pipeline.records import Origin, propose
from streams.service.pipeline.lost_tails import LostTails
from streams.service.pipeline.offsets import stored_offsets
from streams.service.pipeline.roles import ROLES
from tests.support.kafka import submit
from tests.support.samples import dataset
from tests.support.stack import drain, eventually


def test_a_deposed_leaders_old_end_moves_no_offset_but_an_end_that_stays_short_does(new_backend):
    backend, role = new_backend(partitions=1, group_timeout_seconds=1), ROLES["writer"]
    partition, tails = (backend.topics.proposals, 0), LostTails(backend, role)
    topics = backend.admin.describe(role.topics(backend))

    def publish(name):
        submit(backend, [propose(dataset(name), "status", {"removed": False})], Origin())

    def read_beyond_the_end():
        """As when a new leader gave a record, and the old one, which lacks it, is then asked for its end."""
        move = "update consumed_offset set next_offset = next_offset + 1 where topic = %s"
        backend.storage.database.run(lambda tx: tx.execute(move, [partition[0]]))

    def offset_after_a_check():
        tails.check_idle({partition}, topics)
        return stored_offsets(backend, role, topics)[partition]

    publish("first")
    drain(backend, "writer")
    read_beyond_the_end()
    assert offset_after_a_check() == 2
    publish("second")
    assert offset_after_a_check() == 2

    read_beyond_the_end()
    assert offset_after_a_check() == 3
    eventually(lambda: offset_after_a_check() == 2, "the loss to be believed")
