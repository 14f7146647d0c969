"""Restoring to undo a mistake."""

import pytest

from streams.errors import BadRequest
from streams.model.pipeline.records import Origin, propose
from streams.service.admin.restore import stop_at
from streams.service.auth.tokens import authenticate, create_token, parse_grants, revoke_token
from streams.service.indexing.verify import verify
from streams.service.journal.roll_forward import roll_forward
from streams.service.lifecycle.delete import hard_delete
from streams.service.read.entities import get_entities
from streams.service.write.proposals import write
from tests.support.kafka import read_changes, read_topic
from tests.support.lineage import UP, degrees, erase
from tests.support.operations import between_records, command, named, names_of, publish
from tests.support.restores import back_up, contents_of, restored
from tests.support.samples import dataset, upstreams
from tests.support.search import found
from tests.support.stack import drain, relay_all

URNS = SOURCE, DELETED, RENAMED, CREATED, PUBLISHED = [dataset(name) for name in "abcde"]
STEWARD = Origin("urn:li:corpuser:steward", synchronous=True)
RIGHT = {SOURCE: "source", DELETED: "precious", RENAMED: "right", PUBLISHED: "published"}


def moment():
    millis = between_records()
    between_records()
    return millis


def assert_shows(backend, names):
    """The store, the indexes and a reader of the change log all agree."""
    drain(backend)
    assert names_of(backend, URNS) == names
    assert list(verify(backend)) == []
    logged = {}
    for change in sorted(read_changes(backend), key=lambda it: it.revision):
        if change.aspect == "datasetProperties" or (change.aspect == "datasetKey" and change.json is None):
            logged[change.urn] = change.json
    assert {urn: it for urn, it in logged.items() if it} == {
        urn: b'{"name":"%b"}' % name.encode() for urn, name in names.items()
    }


def test_a_restore_until_a_time_undoes_what_came_after_but_not_revocations(new_backend, tmp_path):
    backend = new_backend()
    _, secret = create_token(backend, "leaked", "someone", parse_grants(["read"]))
    write(backend, [named(SOURCE, "source"), named(DELETED, "draft")], STEWARD)
    backup = back_up(backend, tmp_path / "backup")
    too_early = moment()
    lineage = propose(DELETED, "upstreamLineage", upstreams(SOURCE))
    write(backend, [named(DELETED, "precious"), named(RENAMED, "right"), lineage], STEWARD)
    just_before, history = moment(), contents_of(backend)["aspect_version"]
    hard_delete(backend, [DELETED], STEWARD)
    write(backend, [named(RENAMED, "wrong"), named(CREATED, "wrong")], STEWARD)
    revoke_token(backend, "leaked")
    publish(backend, named(PUBLISHED, "published"))
    drain(backend)
    with_the_mistake = back_up(backend, tmp_path / "later")
    with pytest.raises(BadRequest, match="already holds changes from after that time"):
        command(backend, "roll-forward", "--until", just_before)

    with restored(backend, backup) as backend:
        command(backend, "roll-forward", "--until", too_early)
        assert_shows(backend, {SOURCE: "source", DELETED: "draft", PUBLISHED: "published"})

    with restored(backend, backup) as backend:
        assert command(backend, "roll-forward", "--until", just_before, "--json").json() == {"warnings": []}
        assert_shows(backend, RIGHT)
        assert (found(backend, "precious"), found(backend, "wrong")) == ([DELETED], [])
        assert degrees(backend, DELETED, UP) == {SOURCE: 1}
        assert set(history) <= set(contents_of(backend)["aspect_version"]) != set()
        assert authenticate(backend, secret) is None

    for file in (backup, with_the_mistake):  # a later restore does not bring the mistake back
        with restored(backend, file) as backend:
            command(backend, "roll-forward")
            assert_shows(backend, RIGHT)
            write(backend, [named(CREATED, "can be made again")], STEWARD)
            hard_delete(backend, [CREATED], STEWARD)
            drain(backend, "writer")
            if file is with_the_mistake:  # its history has the version that is current again
                write(backend, [named(RENAMED, "edited again")], STEWARD)
                assert names_of(backend, [RENAMED]) == {RENAMED: "edited again"}


def test_a_mistake_that_came_through_kafka_is_undone_by_skipping_the_later_proposals(new_backend, tmp_path):
    backend = new_backend()
    backup = back_up(backend, tmp_path / "backup")
    publish(backend, named(DELETED, "precious"))
    drain(backend)
    just_before = moment()
    publish(backend, erase(DELETED))
    drain(backend)
    publish(backend, named(PUBLISHED, "not yet read"))

    with restored(backend, backup) as backend:
        with pytest.raises(BadRequest, match="needs --until"):
            command(backend, "roll-forward", "--skip-proposals")
        command(backend, "roll-forward", "--until", just_before, "--skip-proposals")
        assert_shows(backend, {DELETED: "precious", PUBLISHED: "not yet read"})


def test_an_undo_is_in_kafka_when_the_command_returns(new_backend, tmp_path):
    backend = new_backend()
    write(backend, [named(RENAMED, "right")], STEWARD)
    backup, just_before = back_up(backend, tmp_path / "backup"), moment()
    write(backend, [named(RENAMED, "wrong")], STEWARD)
    relay_all(backend)
    with restored(backend, backup) as backend:
        command(backend, "roll-forward", "--until", just_before)

    with restored(backend, backup) as backend:
        command(backend, "roll-forward")
        assert_shows(backend, {RENAMED: "right"})


def test_an_undone_timeseries_point_does_not_announce_its_entity_as_new(new_backend, tmp_path):
    backend = new_backend()
    write(backend, [named(SOURCE, "source")], STEWARD)
    backup, just_before = back_up(backend, tmp_path / "backup"), moment()
    write(backend, [propose(SOURCE, "datasetProfile", {"timestampMillis": 1, "rowCount": 1})], STEWARD)
    drain(backend)
    events = len(read_topic(backend, backend.topics.events))

    with restored(backend, backup) as backend:
        command(backend, "roll-forward", "--until", just_before)
        assert_shows(backend, {SOURCE: "source"})
        assert len(read_topic(backend, backend.topics.events)) == events


def test_an_undone_hard_delete_is_taken_back_a_batch_of_bytes_at_a_time(new_backend, tmp_path):
    backend = new_backend(batch_bytes=100_000)
    large = {"description": "x" * 40_000}
    write(backend, [propose(urn, "editableDatasetProperties", large) for urn in URNS], STEWARD)
    backup, just_before = back_up(backend, tmp_path / "backup"), moment()
    hard_delete(backend, URNS, STEWARD)
    relay_all(backend)

    with restored(backend, backup) as backend:
        stop_at(backend, just_before)
        roll_forward(backend)
        rows = backend.storage.run(lambda work: work.outbox.oldest(10**9))
        # A row has each value twice: in its messages and in its entry.
        assert max(row.size for _, row in rows) < 2 * 100_000
        relay_all(backend)
        back = [it.urn for it in read_changes(backend) if it.aspect == "editableDatasetProperties"]
        assert sorted(back) == sorted(URNS * 2)


def test_a_sibling_whose_creation_was_undone_is_created_again_unlike_a_deleted_one(new_backend, tmp_path):
    backend, model, table = new_backend(), dataset("orders", "dbt"), dataset("orders")
    source = propose(model, "subTypes", {"typeNames": ["Source"]})
    backup, just_before = back_up(backend, tmp_path / "backup"), moment()
    publish(backend, source, propose(model, "upstreamLineage", upstreams(table)))
    drain(backend)

    with restored(backend, backup) as backend:
        command(backend, "roll-forward", "--until", just_before)
    with restored(backend, backup) as backend:  # the journal knows the difference too
        roll_forward(backend)
        drain(backend)
        assert degrees(backend, model, UP) == {table: 1}
        assert get_entities(backend, [table], ["siblings"])[table].aspects

        hard_delete(backend, [table, model], STEWARD)
        write(backend, [source, propose(model, "upstreamLineage", upstreams(table))], STEWARD)
        assert table not in get_entities(backend, [table], ["siblings"])
