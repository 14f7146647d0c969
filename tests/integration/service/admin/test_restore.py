"""Losing the database, and getting it back from a backup and Kafka."""

from datahub.metadata.schemas import getMetadataChangeProposalSchema

from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.service.admin.restore import catch_up
from streams.service.admin.setup import set_up
from streams.service.indexing.reindex import reindex
from streams.service.indexing.verify import verify
from streams.service.pipeline.failures import Selection, list_failures
from streams.service.write.proposals import write
from streams.service.write.submit import receipt_of
from tests.support.backup import dump, restore
from tests.support.databases import drop_database
from tests.support.files import catalogue_of
from tests.support.kafka import read_changes
from tests.support.lineage import UP, degrees, erase, moment
from tests.support.operations import (
    command,
    ends_of,
    expire,
    named,
    names_of,
    publish,
    restarted,
)
from tests.support.restores import url_of
from tests.support.samples import dataset, upstreams
from tests.support.search import found
from tests.support.stack import Stack, drain, eventually

URNS = [dataset(f"t{number}") for number in range(40)]
UNQUEUED = [
    proposal
    for urn in (dataset("only_here"), URNS[0])
    for proposal in (named(urn, "unqueued"), propose(urn, "upstreamLineage", upstreams(URNS[5])))
]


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


def versions_of(backend):
    with backend.storage.database.transaction() as tx:
        return set(tx.execute("select urn, name, version from aspect join entity on id = entity_id"))


def test_a_restore_catches_up_to_an_undisturbed_run(services, new_backend, tmp_path):
    calm, backend = new_backend(), new_backend(batch_records=20, group_timeout_seconds=300)
    publish(calm, *(it for number in range(5) for it in turn(number)), submission="load")
    drain(calm, "writer")
    write(calm, UNQUEUED, Origin())

    publish(backend, *turn(0), submission="load")
    drain(backend)
    long_ago, lineage_then = moment(backend), degrees(backend, URNS[9], UP)
    with Stack(backend, tmp_path) as stack:
        stack.start("writer")
        publish(backend, *turn(1), submission="load")
        stack.wait()
        with backend.storage.database.transaction() as tx:
            # The writer is held in the middle of a batch, with a backlog behind it, while the dump is made.
            tx.execute("select 1 from entity where urn = %s for update", [URNS[20]])
            publish(backend, *turn(2), submission="load")
            dump(url_of(backend), tmp_path / "backup")
        publish(backend, *turn(3), submission="load")
        stack.wait()
    # The backup has neither these writes, which no proposal holds, nor the index that serves them.
    write(backend, UNQUEUED, Origin())
    drain(backend)
    reindex(backend)
    last_revision = read_changes(backend)[-1].revision
    publish(backend, *turn(4), submission="load")

    drop_database(services["database_url"], backend.settings.search_index)
    restore(url_of(backend), tmp_path / "backup")

    with restarted(backend) as backend:
        assert 0 < receipt_of(backend, "load").total < sum(len(turn(number)) for number in range(3))
        assert catch_up(backend) == []
        set_up(backend)
        drain(backend)
        assert catalogue_of(backend) == catalogue_of(calm)
        assert versions_of(backend) == versions_of(calm)
        assert receipt_of(backend, "load") == receipt_of(calm, "load")
        assert list_failures(backend, Selection()).total == 5
        assert read_changes(backend, URNS[9])[-1].revision > last_revision

        assert list(verify(backend)) == []
        assert set(found(backend, "unqueued")) == {it.urn for it in UNQUEUED}
        assert degrees(backend, URNS[9], UP, as_of=long_ago) == lineage_then != {}


def test_the_schema_of_datahubs_emitter_is_in_every_backup(backend):
    subject = f"{backend.topics.proposals}-value"
    assert backend.registry.find(subject, getMetadataChangeProposalSchema())


def test_offsets_that_kafka_no_longer_has_are_named(new_backend, tmp_path):
    backend = new_backend(partitions=1)
    topic = backend.topics.proposals
    publish(backend, named(URNS[0], "backed up"))
    drain(backend, "writer")
    dump(url_of(backend), tmp_path / "backup")
    publish(backend, *(named(urn, "expired") for urn in URNS[1:4]))
    expire(backend, ends_of(backend, topic))
    publish(backend, named(URNS[4], "kept"))

    restore(url_of(backend), tmp_path / "backup")

    with restarted(backend) as backend, Stack(backend, tmp_path) as stack:
        assert catch_up(backend) == [f"Kafka no longer has offsets 1 to 3 of {topic}:0."]
        stack.launch("writer")
        eventually(lambda: names_of(backend, URNS) == {URNS[0]: "backed up", URNS[4]: "kept"})
        assert f"offsets 1 to 3 of {topic}:0" in command(backend, "status").stdout
