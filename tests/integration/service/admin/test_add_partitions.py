"""Adding partitions."""

import re

import pytest

from streams.errors import BadRequest
from streams.model.pipeline.records import Origin
from streams.service.admin.add_partitions import grow_topics
from streams.service.integrations import openlineage_role
from streams.service.write.proposals import write
from tests.support.kafka import read_changes
from tests.support.operations import between_records, command, ends_of, named, names_of, publish
from tests.support.samples import dataset
from tests.support.stack import drain, eventually, relay_all

URNS = [dataset(f"t{number}") for number in range(40)]


def partition_counts(backend):
    return {
        it.partition_count
        for it in backend.admin.describe({*backend.topics.all()} - {*backend.topics.ordered()}).values()
    }


def refusal(backend, count=4):
    with pytest.raises(BadRequest) as refused:
        grow_topics(backend, count)
    assert partition_counts(backend) == {3}
    return str(refused.value)


def test_it_refuses_a_backlog_at_any_stage_and_says_where(backend):
    topics = backend.topics
    drain(backend)
    assert "cannot take any away" in refusal(backend, 2)

    publish(backend, named(URNS[0], "queued"))
    assert f"the writer role has a backlog of 1 in {topics.proposals}" in refusal(backend)
    assert "already" in command(backend, "topics", "grow", 3).stdout
    drain(backend)

    write(backend, [named(URNS[0], "unsent")], Origin())
    assert "the outbox has a backlog of 1" in refusal(backend)

    relay_all(backend)
    drain(backend, "search", "events")
    assert re.findall(r"the (\w+) role", refusal(backend)) == ["graph"]

    openlineage_role.enqueue(
        backend, [b'{"job": {"namespace": "a", "name": "b"}, "eventTime": "2026-01-01"}'], Origin()
    )
    assert f"1 in {topics.openlineage}" in refusal(backend)


def test_running_workers_take_up_new_partitions_and_follow_a_rewind(new_stack):
    stack = new_stack(["writer"], partitions=1)
    backend, topics, start = stack.backend, stack.backend.topics, between_records()
    publish(backend, *(named(urn, name) for name in ("first", "second") for urn in URNS))
    stack.wait()

    # Only a writer runs here, so the change log has a backlog.
    grown = command(backend, "topics", "grow", 3, "--force", "--json").json()["results"]

    assert {(it["before"], it["after"]) for it in grown} == {(1, 3)} and partition_counts(backend) == {3}
    publish(backend, *(named(urn, "third") for urn in URNS))
    stack.wait()
    assert names_of(backend, URNS) == dict.fromkeys(URNS, "third")
    assert all(ends_of(backend, topics.proposals, topics.changes).values()), "each partition is in use"
    (writer,) = stack.running("writer")
    eventually(lambda: stack.workers().get(writer.pid, {}).get("partitions") == 6)

    write(backend, [named(urn, "spoilt") for urn in URNS], Origin())
    assert command(backend, "rewind", "--to", start, "--yes", "--json").json()["warnings"] == []
    stack.wait()

    assert names_of(backend, URNS) == dict.fromkeys(URNS, "third")
    changes = [it for it in read_changes(backend) if it.aspect == "datasetProperties"]
    for urn in URNS:
        history = [re.findall(rb'"name":"(\w+)"', it.json)[0] for it in changes if it.urn == urn]
        assert history == [b"first", b"second", b"third", b"spoilt", b"first", b"second", b"third"]
