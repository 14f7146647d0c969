"""Restoring to undo a mistake."""

import pytest

from streams.errors import BadRequest
from streams.model.pipeline.records import Origin, propose
from streams.service.auth.tokens import authenticate, create_token, parse_grants, revoke_token
from streams.service.indexing.verify import verify
from streams.service.lifecycle.delete import hard_delete
from streams.service.write.proposals import write
from tests.support.kafka import read_changes
from tests.support.lineage import UP, degrees, erase
from tests.support.operations import between_records, command, named, names_of, publish
from tests.support.restores import back_up, contents_of, restored
from tests.support.samples import dataset, upstreams
from tests.support.search import found
from tests.support.stack import drain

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
