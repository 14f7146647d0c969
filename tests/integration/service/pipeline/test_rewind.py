"""Applying published records again."""

import os
import re
import signal

import orjson
import pytest
from confluent_kafka import Producer

from streams.errors import BadRequest, PositionLost
from streams.kafka.connection import Connection
from streams.kafka.messages.message import Message
from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.service.integrations import openlineage_role
from streams.service.journal.roll_forward import roll_forward
from streams.service.pipeline.failures import Selection, list_failures
from streams.service.pipeline.replay import replay
from streams.service.pipeline.rewind import plan_rewind, rewind
from streams.service.read.entities import existing_urns
from streams.service.write import writer_role
from streams.service.write.proposals import write
from streams.service.write.submit import proposal_message, receipt_of
from tests.support.kafka import read_changes, transactional_producer
from tests.support.lineage import erase, tables
from tests.support.openlineage import event, job_urn
from tests.support.operations import between_records, command, ends_of, expire, named, names_of, publish
from tests.support.restores import back_up, restored
from tests.support.stack import drain, eventually, next_fetch, relay_all


def apply_again(backend, since):
    rewind(backend, plan_rewind(backend, since))
    drain(backend, "writer", "openlineage")


def failures_of(backend, urn):
    return list_failures(backend, Selection(urn=urn)).results


def snapshot_of(backend, urn, name):
    properties = ("com.linkedin.pegasus2avro.dataset.DatasetProperties", {"name": name})
    snapshot = {"urn": urn, "aspects": [properties]}
    record = {"proposedSnapshot": ("com.linkedin.pegasus2avro.metadata.snapshot.DatasetSnapshot", snapshot)}
    return Message(
        backend.topics.snapshots, urn.encode(), backend.schemas.encoder(backend.topics.snapshots)(record), []
    )


def scatter(backend, urn, names, slow_clock=()):
    """Sends each name to the partition before the last one's, in both topics, and some with an old stamp."""
    producer = Producer(Connection(backend.settings).config() | {"linger.ms": 0})
    for number, name in enumerate(names):
        proposal = proposal_message(backend, named(urn, name), [])
        message = proposal if number % 2 else snapshot_of(backend, urn, name)
        stamp = between_records() - (60_000 if name in slow_clock else 0)
        producer.produce(message.topic, message.value, message.key, -number % 3, timestamp=stamp)
        assert producer.flush(60) == 0


def history_of(backend, urn):
    changes = [it for it in read_changes(backend, urn) if it.aspect == "datasetProperties"]
    return [re.findall(r'"name":"(\w+)"', it.json.decode())[0] for it in changes]


def outdated_backup(backend, folder):
    drain(backend, "writer")
    backup = back_up(backend, folder / "backup")
    write(backend, [named(tables("z")[0], "after the backup")], Origin())
    relay_all(backend)
    return backup


def history_after_a_restore(backend, urn, backup):
    with restored(backend, backup) as backend:
        roll_forward(backend)
        drain(backend, "writer")
        return history_of(backend, urn)


NAMES = [f"n{number}" for number in range(30)]


def test_a_backlog_is_merged_in_the_order_of_arrival_whatever_the_producers_clocks(new_backend, tmp_path):
    backend, (urn,) = new_backend(batch_records=7), tables("a")
    backup = outdated_backup(backend, tmp_path)
    scatter(backend, urn, NAMES, slow_clock=NAMES[-2:])

    assert history_after_a_restore(backend, urn, backup) == NAMES


def test_a_merge_passes_over_aborted_records_and_markers(new_backend, tmp_path):
    backend, (urn,) = new_backend(), tables("a")
    backup = outdated_backup(backend, tmp_path)
    producer = transactional_producer(backend)
    for name, partition in (("first", 2), ("aborted", 0), ("last", 1), ("aborted", 1)):
        message = proposal_message(backend, named(urn, name), [])
        producer.begin_transaction()
        producer.produce(message.topic, message.value, message.key, partition)
        producer.flush(60)
        (producer.abort_transaction if name == "aborted" else producer.commit_transaction)(60)
    eventually(lambda: sum(ends_of(backend, backend.topics.proposals).values()) == 8, "the last marker")

    assert history_after_a_restore(backend, urn, backup) == ["first", "last"]


def test_writers_follow_a_rewind_in_order_although_the_one_that_merges_is_killed(new_stack):
    stack = new_stack(["writer", "writer"], batch_records=4, group_timeout_seconds=4)
    backend, (urn, obstacle), since = stack.backend, tables("ab"), between_records()
    scatter(backend, urn, NAMES[:12])
    publish(backend, named(obstacle, "halfway"))
    scatter(backend, urn, NAMES[12:])
    stack.wait()
    write(backend, [named(urn, "spoilt")], Origin())
    eventually(lambda: sum(it.records for it in workers_of(backend)) >= len(NAMES) + 1, "their reports")
    earlier = [it.records for it in workers_of(backend)]

    with backend.storage.database.transaction() as tx:
        tx.execute("select 1 from entity where urn = %s for update", [obstacle])
        rewind(backend, plan_rewind(backend, since))
        eventually(lambda: names_of(backend, [urn]) == {urn: NAMES[11]}, "the merge to reach the obstacle")
        scatter(backend, urn, ["later"])
        (merging,) = eventually(
            lambda: [
                it.pid for it, count in zip(workers_of(backend), earlier, strict=True) if it.records > count
            ]
        )
        os.kill(merging, signal.SIGKILL)
    stack.wait()

    history = history_of(backend, urn)
    assert history[history.index("spoilt") + 1 :] == [*NAMES, "later"]


def workers_of(backend):
    return sorted(backend.storage.run(lambda work: work.workers.live(600)), key=lambda it: it.pid)


def test_it_shows_the_count_and_moves_only_after_a_yes(backend):
    early, late = tables("ab")
    publish(backend, named(early, "published"))
    since = between_records()
    publish(backend, named(late, "first"), named(late, "second"))
    drain(backend, "writer")
    write(backend, [named(early, "spoilt"), named(late, "spoilt")], Origin())

    for no in ("n\n", ""):
        declined = command(backend, "rewind", "--to", since, stdin=no)
        assert (declined.exit_code, declined.stdout.split()[:2]) == (1, ["2", "records"])
        assert not next_fetch(backend, "writer").spans

    assert "Rewound by 2 records" in command(backend, "rewind", "--to", since, stdin="y\n").stdout
    drain(backend, "writer")
    assert names_of(backend, [early, late]) == {early: "spoilt", late: "second"}


def test_a_time_with_no_records_asks_nothing_and_a_wrong_one_is_refused(backend):
    assert command(backend, "rewind", "--to", "2999-01-01", "--json").json()["records"] == 0
    with pytest.raises(BadRequest, match="is not a time"):
        command(backend, "rewind", "--to", "teatime", "--yes")


def test_a_backlog_from_before_the_time_is_not_skipped(backend):
    urns = tables("abcdef")
    publish(backend, *(named(urn, "unread") for urn in urns))

    apply_again(backend, between_records())

    assert names_of(backend, urns) == dict.fromkeys(urns, "unread")


def test_a_batch_that_was_fetched_before_the_rewind_cannot_undo_it(backend):
    (urn,), since = tables("a"), between_records()
    publish(backend, named(urn, "first"))
    drain(backend, "writer")
    publish(backend, named(urn, "second"))
    in_hand = next_fetch(backend, "writer")

    rewind(backend, plan_rewind(backend, since))

    with pytest.raises(PositionLost):
        writer_role.handle(backend, in_hand)
    assert len(next_fetch(backend, "writer").records()) == 2
    drain(backend, "writer")


def test_snapshots_are_applied_again_and_merged_openlineage_events_change_nothing(backend):
    (table,), job, topics, since = tables("a"), job_urn("app.load"), backend.topics, between_records()
    backend.publisher.publish([snapshot_of(backend, table, "snapshot")])
    openlineage_role.enqueue(backend, [orjson.dumps(event("COMPLETE", 1, inputs=["orders"]))], Origin())
    drain(backend, "writer", "openlineage")
    assert existing_urns(backend, [table, job]) == {table, job}
    write(backend, [erase(table), erase(job)], Origin())
    assert not existing_urns(backend, [table, job])

    shown = command(backend, "rewind", "--to", since, "--yes", "--json").json()
    drain(backend, "writer", "openlineage")

    assert shown["topics"] == {topics.snapshots: 1, topics.openlineage: 1}
    assert existing_urns(backend, [table, job]) == {table}


def test_receipts_and_failures_are_not_counted_twice(backend):
    (urn,), since = tables("a"), between_records()
    publish(backend, named(urn, "good"), named(urn, 5), submission="load")
    drain(backend, "writer")
    receipt, (failure,) = receipt_of(backend, "load"), failures_of(backend, urn)
    announced = ends_of(backend, backend.topics.failed_proposals)
    publish(backend, named(urn, "unread"), submission="later")

    rewind(backend, plan_rewind(backend, since))
    apply_again(backend, since)

    assert (receipt_of(backend, "load"), failures_of(backend, urn)) == (receipt, [failure])
    assert ends_of(backend, backend.topics.failed_proposals) == announced
    assert receipt_of(backend, "later").applied == 1


def test_a_failure_that_was_replayed_is_listed_once(backend):
    (urn,), since = tables("a"), between_records()
    publish(backend, named(urn, 5))
    drain(backend, "writer")
    replay(backend, Selection(urn=urn))
    drain(backend, "writer")
    (failure,) = failures_of(backend, urn)

    apply_again(backend, since)

    assert failures_of(backend, urn) == [failure]


def test_the_list_of_failures_follows_the_new_outcomes(backend):
    (urn,) = tables("a")
    write(backend, [named(urn, "in the way")], Origin())
    since = between_records()
    publish(backend, propose(urn, "datasetProperties", {"name": "created"}, ChangeType.CREATE))
    drain(backend, "writer")
    assert len(failures_of(backend, urn)) == 1
    write(backend, [erase(urn)], Origin())

    apply_again(backend, since)
    assert (names_of(backend, [urn]), failures_of(backend, urn)) == ({urn: "created"}, [])

    apply_again(backend, since)
    assert [it.cause for it in failures_of(backend, urn)] == ["already-exists"]


def test_it_names_the_offsets_that_kafka_no_longer_has(backend):
    (urn,), topic, since = tables("a"), backend.topics.proposals, between_records()
    before = ends_of(backend, topic)
    publish(backend, named(urn, "gone"))
    ((partition, kept),) = ends_of(backend, topic).items() - before.items()
    publish(backend, named(urn, "kept"))
    drain(backend, "writer")
    expire(backend, {partition: kept})

    shown = command(backend, "rewind", "--to", since, "--yes", "--json").json()

    assert shown["records"] == 1
    assert [f"offsets 0 to {kept - 1} of {topic}:{partition[1]}." in it for it in shown["warnings"]] == [True]
    drain(backend, "writer")
