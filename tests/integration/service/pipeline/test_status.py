"""`streams status` lists each problem with its cure, and exits with 1 if there is any."""

import pytest

from streams.errors import Fatal
from streams.kafka import admin
from streams.local.processes.ports import free_port
from streams.model.pipeline.fetch import Fetch, Span
from streams.service.admin.setup import set_up
from streams.service.pipeline import heartbeat, offsets
from streams.service.pipeline.roles import ROLES
from streams.service.pipeline.status import pipeline_status
from tests.support.operations import command, ends_of, expire, named, publish, restarted
from tests.support.samples import dataset
from tests.support.stack import eventually, namespace, next_fetch, relay_all


@pytest.fixture(scope="module")
def backend(services):
    with namespace(services, partitions=1, unused_roles=",".join(ROLES)) as backend:
        yield backend


def causes(backend, *flags):
    done = command(backend, "status", "--json", *flags)
    found = [it["cause"] for it in done.json()["problems"]]
    assert done.exit_code == (1 if found else 0)
    return found


def test_a_role_that_is_in_use_needs_a_worker_that_works(backend):
    worker = heartbeat.WorkerReport("host", 1, "graph", 0, 1, 0, "joining the consumer group")
    with restarted(backend, unused_roles="writer, openlineage,search,events") as using_graph:
        shown = command(using_graph, "status")
        assert shown.exit_code == 1
        assert "No worker is running for the graph role" in shown.stdout
        assert "`streams worker graph`" in shown.stdout

        heartbeat.report(backend, worker)
        assert causes(using_graph) == []

        heartbeat.report(backend, worker._replace(problem="no progress for 130 s"))
        (cause,) = causes(using_graph)
        assert "no progress for 130 s" in cause
    heartbeat.retire(backend, worker)


def test_wait_passes_over_unused_roles_and_a_misspelt_one_is_refused(backend):
    relay_all(backend)
    publish(backend, named(dataset("unread"), "unread"))
    assert command(backend, "wait", "--timeout", 1).exit_code == 0
    with restarted(backend, unused_roles="serach") as wrong, pytest.raises(Fatal, match='"serach" is not'):
        command(wrong, "status")


def test_records_removed_unread_are_a_problem_until_acknowledged(backend):
    next_fetch(backend, "writer")
    publish(backend, named(dataset("lost"), "lost"))
    expire(backend, ends_of(backend, backend.topics.proposals))
    publish(backend, named(dataset("kept"), "kept"))
    offsets.account_for_losses(backend, ROLES["writer"], fetch_after_expiry(backend))

    (cause,) = causes(backend)
    assert "Kafka no longer has offsets 0 to" in cause
    assert causes(backend, "--acknowledge") == causes(backend) == []


def fetch_after_expiry(backend):
    topic = backend.admin.describe([backend.topics.proposals])[backend.topics.proposals]
    earliest = backend.admin.earliest_offsets(topic.partitions())[topic.name, 0]
    return Fetch(backend.group("writer"), [Span(topic.name, topic.id, 0, 0, earliest, [])])


def test_a_deleted_topic_is_a_problem_and_stays_one_after_it_is_made_again(backend):
    topic = backend.topics.snapshots
    backend.admin.client.delete_topics([topic])[topic].result()
    eventually(lambda: not backend.admin.find([topic]), "the topic to go")

    shown = command(backend, "status")
    assert shown.exit_code == 1
    assert f"The topic {topic} does not exist" in shown.stdout and "Outbox:" in shown.stdout

    set_up(backend, search=False)
    (cause,) = causes(backend)
    assert f"{topic} was deleted and made again" in cause
    assert causes(backend, "--acknowledge") == causes(backend) == []


def test_without_kafka_the_rest_is_still_shown(backend, monkeypatch):
    monkeypatch.setattr(admin, "_TIMEOUT_SECONDS", 0.2)
    with restarted(backend, kafka_bootstrap=f"127.0.0.1:{free_port()}") as cut_off:
        status = pipeline_status(cut_off)

    (problem,) = status.problems
    assert problem.cause.startswith("Kafka at 127.0.0.1")
    assert {it.lag for it in status.roles} == {None}
