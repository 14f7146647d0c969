"""Losing the database, and getting it back from a backup and Kafka."""

import psycopg
from datahub.metadata.schemas import getMetadataChangeProposalSchema
from psycopg.conninfo import conninfo_to_dict

from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.service.admin.restore import catch_up_warnings, prepare_restore
from streams.service.admin.setup import set_up
from streams.service.indexing.reindex import reindex
from streams.service.indexing.verify import verify
from streams.service.pipeline.failures import Selection, list_failures
from streams.service.pipeline.rewind import plan_rewind, rewind
from streams.service.write.proposals import write
from streams.service.write.submit import receipt_of
from streams.storage.postgres.backup import swap_in
from tests.support.backup import dump, restore, staged
from tests.support.files import catalogue_of
from tests.support.kafka import read_changes
from tests.support.lineage import UP, degrees, erase, moment
from tests.support.operations import (
    between_records,
    command,
    ends_of,
    expire,
    named,
    names_of,
    publish,
    publish_in_own_schema,
    restarted,
)
from tests.support.samples import dataset, upstreams
from tests.support.search import found
from tests.support.stack import Stack, drain, eventually

URNS = [dataset(f"t{number}") for number in range(40)]


def turn(number):
    """Its outcome depends on order, and on each proposal being applied once."""
    proposals = [erase(URNS[number]), named(URNS[-1], number)]
    for index, urn in enumerate(URNS[number + 1 :]):
        proposals += [
            named(urn, f"turn{number}"),
            propose(urn, "upstreamLineage", upstreams(URNS[(index + 3 * number) % len(URNS)])),
            propose(urn, "datasetProfile", {"timestampMillis": number, "rowCount": index}),
        ]
    return [*proposals, propose(dataset(f"new{number}"), "status", {"removed": False}, ChangeType.CREATE)]


def url_of(backend):
    return backend.settings.database_url.get_secret_value()


def drop_database(backend):
    with psycopg.connect(url_of(backend), dbname="postgres", autocommit=True) as server:
        server.execute(f"drop database {conninfo_to_dict(url_of(backend))['dbname']} with (force)")


def versions_of(backend):
    with backend.storage.database.transaction() as tx:
        return set(tx.execute("select urn, name, version from aspect join entity on id = entity_id"))


def test_a_restore_catches_up_to_an_undisturbed_run(new_backend, tmp_path):
    calm, backend = new_backend(), new_backend(batch_records=20, group_timeout_seconds=300)
    publish(calm, *(it for number in range(5) for it in turn(number)), submission="load")
    drain(calm, "writer")

    publish(backend, *turn(0), submission="load")
    drain(backend)
    long_ago, lineage_then = moment(backend), degrees(backend, URNS[9], UP)
    with Stack(backend, tmp_path) as stack:
        stack.start("writer")
        publish(backend, *turn(1), submission="load")
        stack.wait()
        with backend.storage.database.transaction() as tx:
            # The writer is held in the middle of a batch, with a backlog behind it, while the dump is made.
            tx.execute("select from entity where urn = %s for update", [URNS[20]])
            publish(backend, *turn(2), submission="load")
            dump(url_of(backend), tmp_path / "backup")
        publish(backend, *turn(3), submission="load")
        stack.wait()
    # Neither of these can come back: a write that Kafka never saw, and the index that the backup lists.
    only_here = dataset("only_here")
    write(backend, [named(only_here, "unqueued"), named(URNS[0], "unqueued")], Origin())
    write(
        backend,
        [propose(urn, "upstreamLineage", upstreams(URNS[5])) for urn in (only_here, URNS[0])],
        Origin(),
    )
    drain(backend)
    reindex(backend)
    last_revision = read_changes(backend)[-1].revision
    publish(backend, *turn(4), submission="load")

    drop_database(backend)
    restore(url_of(backend), tmp_path / "backup")

    with restarted(backend) as backend:
        set_up(backend)
        assert 0 < receipt_of(backend, "load").total < sum(len(turn(number)) for number in range(3))
        assert catch_up_warnings(backend) == []
        drain(backend)
        assert catalogue_of(backend) == catalogue_of(calm)
        assert versions_of(backend) == versions_of(calm)
        assert receipt_of(backend, "load") == receipt_of(calm, "load")
        assert list_failures(backend, Selection()).total == 5
        assert read_changes(backend, URNS[9])[-1].revision > last_revision

        drift = list(verify(backend, repair=True))
        assert {it.urn for it in drift} == {only_here, URNS[0]} and all(it.repaired for it in drift)
        assert list(verify(backend)) == []
        assert found(backend, "unqueued") == []
        assert degrees(backend, URNS[9], UP, as_of=long_ago) == lineage_then != {}


def test_documents_that_are_ahead_of_the_restored_store_are_repaired(new_backend, tmp_path):
    backend, (kept, added) = new_backend(), URNS[:2]
    write(backend, [named(kept, "before")], Origin())
    dump(url_of(backend), tmp_path / "backup")
    write(backend, [named(kept, "after"), named(added, "after")], Origin())
    drain(backend, "search", "graph")

    restore(url_of(backend), tmp_path / "backup")

    with restarted(backend) as backend:
        drain(backend, "search", "graph")
        assert {it.urn for it in verify(backend, repair=True) if it.index == "search"} == {kept, added}
        drain(backend, "search")
        assert (list(verify(backend)), found(backend, "before"), found(backend, "after")) == ([], [kept], [])
        write(backend, [named(kept, "later"), named(added, "later")], Origin())
        drain(backend, "search")
        assert sorted(found(backend, "later")) == [kept, added]


def test_the_schema_of_datahubs_emitter_is_in_every_backup(backend):
    subject = f"{backend.topics.proposals}-value"
    assert backend.registry.find(subject, getMetadataChangeProposalSchema())


def test_schemas_registered_after_the_backup(new_backend, tmp_path):
    backend, urn, backup = new_backend(), URNS[0], tmp_path / "backup"
    dump(url_of(backend), backup)
    since = between_records()
    publish_in_own_schema(backend, named(urn, "newer client"))

    # While the old database can be read, they are carried over.
    with staged(url_of(backend), backup) as url:
        with restarted(backend, database_url=url) as restored:
            assert prepare_restore(backend, restored) == []
        swap_in(url_of(backend), url)
    with restarted(backend) as restored:
        drain(restored, "writer")
        assert names_of(restored, [urn]) == {urn: "newer client"}

    # Otherwise their records fail, until the producer has registered again and the writers are rewound.
    drop_database(backend)
    with staged(url_of(backend), backup) as url:
        with restarted(backend, database_url=url) as restored:
            assert "after the backup is gone" in prepare_restore(backend, restored)[0]
        swap_in(url_of(backend), url)
    with restarted(backend) as restored:
        drain(restored, "writer")
        assert [it.cause for it in list_failures(restored, Selection()).results] == ["undecodable"]
        publish_in_own_schema(restored)
    with restarted(backend) as restored:
        rewind(restored, plan_rewind(restored, since))
        drain(restored, "writer")
        assert names_of(restored, [urn]) == {urn: "newer client"}
        assert list_failures(restored, Selection()).total == 0


def test_offsets_that_kafka_no_longer_has_and_added_partitions_are_named(new_backend, tmp_path):
    backend = new_backend(partitions=1)
    topic = backend.topics.proposals
    publish(backend, named(URNS[0], "backed up"))
    drain(backend, "writer")
    dump(url_of(backend), tmp_path / "backup")
    publish(backend, *(named(urn, "expired") for urn in URNS[1:4]))
    expire(backend, ends_of(backend, topic))
    publish(backend, named(URNS[4], "kept"))
    backend.admin.grow(backend.topics.snapshots, 2)
    eventually(lambda: len(ends_of(backend, backend.topics.snapshots)) == 2)

    restore(url_of(backend), tmp_path / "backup")

    with restarted(backend) as backend, Stack(backend, tmp_path) as stack:
        gone, grown = catch_up_warnings(backend)
        assert gone == f"Kafka no longer has offsets 1 to 3 of {topic}:0."
        assert f"Partitions were added to {backend.topics.snapshots}" in grown
        stack.launch("writer")
        eventually(lambda: names_of(backend, URNS) == {URNS[0]: "backed up", URNS[4]: "kept"})
        assert f"offsets 1 to 3 of {topic}:0" in command(backend, "status").stdout
