"""A restored database gets back every commit that had reached Kafka."""

import os
import shutil
import subprocess
from unittest import mock

import orjson
import pytest

from streams.errors import Unavailable
from streams.kafka.messages.message import Message
from streams.local.installer.install import install
from streams.local.servers import account
from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.service.admin.setup import set_up
from streams.service.indexing.freshness import make_searchable
from streams.service.indexing.lost_commits import repair_once
from streams.service.indexing.verify import verify
from streams.service.integrations import alation, openlineage_role
from streams.service.journal import roll_forward as rolling
from streams.service.journal.position import keep_once
from streams.service.journal.roll_forward import roll_forward
from streams.service.lifecycle.delete import hard_delete, soft_delete
from streams.service.lifecycle.rollback import rollback
from streams.service.pipeline.failures import Selection, list_failures
from streams.service.pipeline.heartbeat import WorkerReport
from streams.service.pipeline.progress import WaitTimedOut, wait_for_index_check
from streams.service.pipeline.replay import replay
from streams.service.pipeline.rewind import plan_rewind, rewind
from streams.service.pipeline.status import acknowledge_losses, pipeline_status
from streams.service.write.outbox_relay import relay_once
from streams.service.write.proposals import write
from tests.support.databases import create_database, drop_database, is_mysql, outside_client
from tests.support.kafka import read_changes
from tests.support.openlineage import event
from tests.support.operations import between_records, ends_of, expire, named, names_of, publish, restarted
from tests.support.restores import back_up, contents_of, restored, restored_beside
from tests.support.samples import dataset, upstreams
from tests.support.search import found
from tests.support.services import database_server, server_folder
from tests.support.stack import drain, eventually, namespace, relay_all

A, B, C, D = (dataset(name) for name in "abcd")
STEWARD = Origin("urn:li:corpuser:steward", synchronous=True)
MODEL, TABLE = dataset("orders", "dbt"), dataset("orders")


def in_run(urn, name, run, observed=1):
    return propose(
        urn, "datasetProperties", {"name": name}, system_metadata={"runId": run, "lastObserved": observed}
    )


def dataflow(name):
    path = [
        [{"otype": "external", "key": "x"}],
        [{"otype": "dataflow", "key": name}],
        [{"otype": "external", "key": "y"}],
    ]
    return {"dataflow_objects": [{"external_id": name}], "paths": [path]}


def write_in_every_way(backend, turn):
    urns = [dataset(f"{turn}.{number}") for number in range(4)]
    publish(
        backend,
        *(in_run(urn, "first", f"first-{turn}") for urn in (A, *urns)),
        propose(A, "datasetProfile", {"timestampMillis": len(turn), "rowCount": 1}),
        propose(urns[0], "container", {"container": f"urn:li:container:{turn}"}),
        propose(MODEL, "subTypes", {"typeNames": ["Source"]}),
        propose(MODEL, "upstreamLineage", upstreams(TABLE)),
        named(TABLE, turn),
        named(A, 7),
        named(B, 8),
        submission=turn,
    )
    backend.publisher.publish([Message(backend.topics.proposals, b"key", b"not Avro")])
    openlineage_role.enqueue(backend, [orjson.dumps(event("COMPLETE", len(turn), inputs=[turn]))], Origin())
    drain(backend, "writer", "openlineage")
    replay(backend, Selection(urn=B))
    publish(
        backend,
        in_run(A, "first", "again", observed=2 * 10**12 + len(turn)),
        in_run(urns[1], "wrong", f"bad-{turn}"),
    )
    drain(backend, "writer")
    rollback(backend, f"bad-{turn}", STEWARD)
    write(backend, [named(urns[2], "edited"), propose(urns[2], "upstreamLineage", upstreams(A))], STEWARD)
    write(backend, [propose(urns[2], "upstreamLineage", None, ChangeType.DELETE)], STEWARD)
    write(backend, [propose(D, "datasetProperties", {"description": turn * 20_000})], STEWARD)
    soft_delete(backend, [urns[2]], STEWARD)
    hard_delete(backend, [urns[3], TABLE], STEWARD)
    for name in ("api/kept", f"api/{turn}", "api/gone"):
        alation.create_or_replace(backend, dataflow(name), STEWARD)
    alation.delete(backend, ["api/gone"], "external_id", STEWARD)
    drain(backend, "events")


def problems_of(backend):
    return [it.cause for it in pipeline_status(backend).problems if "No worker" not in it.cause]


def test_every_kind_of_write_is_back_once_with_its_time_and_actor(new_backend, tmp_path):
    backend = new_backend(max_message_bytes=64 * 1024)
    outputs = backend.topics.changes, backend.topics.failed_proposals, backend.topics.events
    write_in_every_way(backend, "early")
    write(backend, [named(C, "still in the backup's outbox")], STEWARD)
    backup = back_up(backend, tmp_path / "backup")
    then = contents_of(backend)
    write_in_every_way(backend, "much later")
    before, logged = contents_of(backend), ends_of(backend, *outputs)
    lost_at = between_records()
    tested_apart = {"tokens", "people", "schemas", "awaited", "hooks"}
    assert {kind for kind in before if before[kind] == then[kind]} <= tested_apart

    with restored(backend, backup) as backend:
        assert contents_of(backend) == then
        with mock.patch.object(rolling, "_STEP_ITEMS", 3):
            roll_forward(backend)
        assert contents_of(backend) == before
        assert max(it.failed_at for it in list_failures(backend, Selection()).results) < lost_at

        drain(backend)
        assert contents_of(backend) == before
        assert ends_of(backend, *outputs) == logged
        assert (list(verify(backend)), problems_of(backend)) == ([], [])
        write_in_every_way(backend, "afterwards")  # no id is given out twice


def test_a_write_waits_for_the_roll_forward_and_an_old_proposal_stays_under_an_edit(new_backend, tmp_path):
    backend = new_backend()
    publish(backend, named(A, "ingested"), named(B, "ingested"))
    drain(backend, "writer")
    backup = back_up(backend, tmp_path / "backup")
    publish(backend, named(A, "ingested"), named(B, "ingested"))  # no change, so nothing in the change log
    drain(backend, "writer")
    write(backend, [named(A, "edited")], STEWARD)
    hard_delete(backend, [B], STEWARD)
    relay_all(backend)

    with restored(backend, backup) as backend:
        rename = [{"op": "add", "path": "/description", "value": "patched"}]
        write(backend, [propose(A, "datasetProperties", rename, ChangeType.PATCH)], STEWARD)
        drain(backend, "writer")
        assert names_of(backend, [A, B]) == {A: "edited"}
        assert orjson.loads(read_changes(backend, A)[-1].json) == {"name": "edited", "description": "patched"}


@pytest.fixture
def own_server(database_kind):
    with server_folder() as folder:
        server = database_server(database_kind, folder / "database", short_lived=True)
        try:
            server.start()
            yield server
        finally:
            server.stop()


def copy_files(server, replica):
    """Makes a physical copy of a server that goes on running."""
    if is_mysql(server.url):
        with outside_client(server.url) as client:
            client.execute("install plugin clone soname 'mysql_clone.so'")
            client.execute("clone local data directory = %s", [str(replica)])
    else:
        copy = [install().binary("pg_basebackup"), "--checkpoint=fast", "--no-sync", "--no-manifest"]
        subprocess.run([*copy, "-d", server.url, "-D", replica], check=True, cwd="/", **account.as_server())


def test_a_failover_to_a_replica_that_was_behind_is_noticed(services, own_server):
    """Unlike a loaded dump, a physical copy has the same databases and files."""
    data, replica = own_server.folder / "data", own_server.folder / "replica"
    with namespace(services | {"database_url": own_server.url}) as backend:
        keep_once(backend)
        copy_files(own_server, replica)
        write(backend, [named(A, "after the copy")], STEWARD)
        relay_all(backend)

        own_server.stop()
        shutil.rmtree(data)
        replica.rename(data)
        own_server.start()
        assert names_of(backend, [A]) == {}

        write(backend, [named(B, "after the failover")], STEWARD)
        assert names_of(backend, [A, B]) == {A: "after the copy", B: "after the failover"}


def failing_after_the_journal(backend):
    """Makes Kafka go away between a row's entry and its messages."""
    return mock.patch.object(backend.publisher, "publish_or_hold", side_effect=Unavailable("Kafka", "gone"))


def test_an_entry_that_was_journalled_twice_and_never_sent_is_stored_and_sent_once(new_backend, tmp_path):
    backend = new_backend()
    relay_all(backend)
    backup = back_up(backend, tmp_path / "backup")
    large = propose(A, "datasetProperties", {"name": "large", "description": os.urandom(200_000).hex()})
    write(backend, [large], Origin(submission="once"))
    for _ in range(2):
        with failing_after_the_journal(backend), pytest.raises(Unavailable):
            relay_once(backend)
    before = contents_of(backend)
    assert read_changes(backend, A) == []

    with restored(backend, backup) as backend:
        roll_forward(backend)
        relay_all(backend)
        assert contents_of(backend) == before
        assert [it.aspect for it in read_changes(backend, A)].count("datasetProperties") == 1


def test_a_relay_of_the_lost_database_reaches_neither_the_change_log_nor_a_later_restore(
    new_backend, tmp_path
):
    backend = new_backend()
    relay_all(backend)
    backup = back_up(backend, tmp_path / "backup")
    write(backend, [named(A, "lost")], STEWARD)
    publish_for_real = backend.publisher.publish

    def frozen_through_a_restore(*arguments):
        with restored(backend, backup) as other:
            roll_forward(other)
        publish_for_real(*arguments)

    with (
        mock.patch.object(backend.publisher, "publish", frozen_through_a_restore),
        pytest.raises(Unavailable),
    ):
        relay_once(backend)

    assert read_changes(backend, A) == []
    with restored(backend, backup) as backend:
        roll_forward(backend)
        assert (names_of(backend, [A]), problems_of(backend)) == ({}, [])


def test_commits_that_a_rolled_forward_copy_made_void_are_named_and_their_proposals_read_again(
    new_backend, tmp_path
):
    backend = new_backend(partitions=1)
    backup = back_up(backend, tmp_path / "backup")
    with restored_beside(backend, backup) as copy:
        roll_forward(copy)
    publish(backend, named(A, "void"))
    drain(backend, "writer")
    keep_once(backend)
    [problem] = problems_of(backend)
    assert "A copy of this database was rolled forward" in problem
    publish(backend, named(B, "published once the original had noticed"))
    write(backend, [named(C, "edited then")], STEWARD)
    drain(backend, "writer")
    acknowledge_losses(backend)
    keep_once(backend)
    assert problems_of(backend) == []

    with restored(backend, backup) as backend:
        roll_forward(backend)
        drain(backend, "writer")
        assert names_of(backend, [A, B, C]).keys() == {A, B, C}
        [problem] = problems_of(backend)
        assert "after a copy of it had been rolled forward" in problem


def test_a_roll_forward_that_dies_is_finished_by_another_and_writes_wait_meanwhile(new_backend, tmp_path):
    backend = new_backend()
    backup = back_up(backend, tmp_path / "backup")
    for number in range(6):
        write(backend, [named(A, str(number))], Origin(submission="edits"))
        relay_all(backend)
    before = contents_of(backend)

    with restored(backend, backup) as backend:
        with mock.patch.object(rolling, "_STEP_ITEMS", 6), pytest.raises(Unavailable, match="rolled forward"):
            rolling.ensure_current(backend, patience=0)
        assert names_of(backend, [A])[A] in "01234"
        assert "rolled forward" in problems_of(backend)[0]
        with restarted(backend) as other:
            roll_forward(other)
        assert contents_of(backend) == before


def test_a_rewind_that_was_under_way_goes_on(new_backend, tmp_path):
    backend, since = new_backend(), between_records()
    publish(backend, named(A, "published"), submission="load")
    drain(backend, "writer")
    write(backend, [named(A, "edited")], STEWARD)
    backup = back_up(backend, tmp_path / "backup")
    rewind(backend, plan_rewind(backend, since))
    relay_all(backend)
    receipts = contents_of(backend)["receipt"]

    with restored(backend, backup) as backend:
        roll_forward(backend)
        drain(backend, "writer")
        assert (names_of(backend, [A]), contents_of(backend)["receipt"]) == ({A: "published"}, receipts)


def test_an_empty_database_that_stood_in_for_the_lost_one_leaves_no_trace_in_it(
    services, new_backend, tmp_path
):
    backend = new_backend()
    backup = back_up(backend, tmp_path / "backup")
    write(backend, [named(A, "real")], STEWARD)
    relay_all(backend)
    drop_database(services["database_url"], backend.settings.search_index)
    create_database(services["database_url"], backend.settings.search_index)
    with restarted(backend) as empty:
        set_up(empty, search=False)
        assert names_of(empty, [A]) == {}
        write(empty, [named(A, "stand-in")], STEWARD)
        relay_all(empty)

    with restored(backend, backup) as backend:
        roll_forward(backend)
        assert names_of(backend, [A]) == {A: "real"}


def test_documents_of_commits_that_never_reached_kafka_are_repaired(new_backend, tmp_path):
    backend = new_backend()
    write(backend, [named(A, "before"), named(B, "before")], STEWARD)
    drain(backend, "search")
    backup = back_up(backend, tmp_path / "backup")
    write(backend, [named(A, "after"), named(C, "after")], STEWARD)
    hard_delete(backend, [B], STEWARD)
    make_searchable(backend, [A, B, C])
    assert (found(backend, "before"), sorted(found(backend, "after"))) == ([], [A, C])

    with restored(backend, backup) as backend:
        roll_forward(backend)
        backend.storage.run(lambda work: work.workers.save(WorkerReport("host", 1, "search", 0, 0, 0, None)))
        with pytest.raises(WaitTimedOut, match="to check its index"):
            wait_for_index_check(backend, timeout=0)
        repair_once(backend)
        wait_for_index_check(backend, timeout=0)
        assert (sorted(found(backend, "before")), found(backend, "after")) == ([A, B], [])


@pytest.mark.parametrize("are_proposals_gone", [False, True])
def test_a_journal_that_no_longer_reaches_back_is_named(new_backend, tmp_path, are_proposals_gone):
    backend = new_backend(partitions=1)
    backup = back_up(backend, tmp_path / "backup")
    publish(backend, named(A, "published in the gap"))
    write(backend, [named(B, "edited in the gap")], STEWARD)
    drain(backend, "writer")
    expire(
        backend, ends_of(backend, backend.topics.journal, *[backend.topics.proposals] * are_proposals_gone)
    )
    publish(backend, named(C, "published later"))
    drain(backend, "writer")
    write(backend, [named(D, "edited later")], STEWARD)
    relay_all(backend)

    with restored(backend, backup) as backend:
        roll_forward(backend)
        drain(backend, "writer")
        assert names_of(backend, [A, B, C, D]).keys() == {C, D} | (set() if are_proposals_gone else {A})
        [problem] = problems_of(backend)
        assert f"of {backend.topics.journal}. If the database was restored" in problem
        acknowledge_losses(backend)
        assert problems_of(backend) == []


def test_a_journal_that_is_deleted_under_a_live_database_is_made_again(new_backend, tmp_path):
    backend = new_backend()
    for future in backend.admin.client.delete_topics(list(backend.topics.ordered())).values():
        future.result()
    eventually(lambda: not backend.admin.find(backend.topics.ordered()))

    with restarted(backend) as backend:
        keep_once(backend)
        backup = back_up(backend, tmp_path / "backup")
        write(backend, [named(A, "edited")], STEWARD)
        relay_all(backend)
        with restored(backend, backup) as backend:
            roll_forward(backend)
            assert names_of(backend, [A]) == {A: "edited"}
            assert backend.storage.run(lambda work: work.journal.state()).gap is None
