"""A derived `browsePathsV2` follows the entity's containers."""

from itertools import pairwise
from types import SimpleNamespace

import pytest

from streams.errors import Unavailable
from streams.model.pipeline.records import ChangeType, Origin
from streams.service.lifecycle.delete import hard_delete, soft_delete
from streams.service.lifecycle.rollback import rollback
from streams.service.pipeline.failures import Selection
from streams.service.pipeline.progress import WaitTimedOut, wait_until_idle
from streams.service.pipeline.replay import replay
from streams.service.read.entities import get_versions
from streams.service.write import browse_paths, writer_role
from tests.support.kafka import read_changes
from tests.support.lineage import job, store
from tests.support.operations import named, publish
from tests.support.samples import dataset, unique
from tests.support.stack import drain, next_fetch, relay_all

BY_NAME = ["db"]


def containers(count):
    return [f"urn:li:container:{unique()}" for _ in range(count)]


def inside(urn, container):
    return urn, "container", {"container": container}


@pytest.fixture
def urn():
    return dataset(f"db.{unique()}")


@pytest.fixture
def path(backend, stored):
    def path(urn):
        relay_all(backend)
        return [entry["id"] for entry in stored(urn)["browsePathsV2"]["path"]]

    return path


def test_a_path_follows_a_container_that_arrives_late(backend, stored, path, urn):
    """Case 39."""
    outer, inner = containers(2)
    store(backend, inside(urn, inner))
    assert path(urn) == [inner]
    store(backend, inside(inner, outer))
    assert path(inner) == [outer]
    expected = {"path": [{"id": outer, "urn": outer}, {"id": inner, "urn": inner}]}
    assert stored(urn)["browsePathsV2"] == expected
    announced = [it for it in read_changes(backend, urn) if it.aspect == "browsePathsV2"]
    assert (len(announced), len(get_versions(backend, urn)["browsePathsV2"])) == (3, 1)


def test_a_move_reaches_every_descendant_in_bounded_steps(backend, path, monkeypatch):
    monkeypatch.setattr(browse_paths, "_BATCH_PATHS", 2)
    old, new, database, schema = containers(4)
    tables, task = [dataset(unique()) for _ in range(5)], job("load")
    own = (schema, "browsePathsV2", {"path": [{"id": "own"}]})
    store(backend, inside(database, old), inside(schema, database), own)
    store(backend, *(inside(each, schema) for each in (*tables, task)))
    relay_all(backend)
    store(backend, inside(database, new))
    with pytest.raises(WaitTimedOut, match="browse paths"):
        wait_until_idle(backend, 0, ["openlineage"])

    sizes, derive_paths = [], browse_paths.derive_paths

    def fail_every_other_time(tx, catalogue, urns):
        derive_paths(tx, catalogue, urns)
        sizes.append(len(urns))
        if len(sizes) % 2:
            raise Unavailable("PostgreSQL", "the connection was lost")

    monkeypatch.setattr(browse_paths, "derive_paths", fail_every_other_time)
    for _ in range(30):
        try:
            browse_paths.follow_once(backend)
        except Unavailable:
            continue
    assert (max(sizes), browse_paths.follow_once(backend)) == (2, False)
    assert [path(each) for each in tables] == [[new, database, schema]] * 5
    assert (path(task)[:3], path(task)[3] in task, path(schema)) == ([new, database, schema], True, ["own"])


def test_each_path_is_derived_once_however_many_of_its_containers_changed(backend, path, urn, monkeypatch):
    chain, derived, derive_paths = containers(20), [], browse_paths.derive_paths
    relay_all(backend)
    for inner, outer in pairwise([urn, *chain]):
        store(backend, inside(inner, outer))

    def noting(tx, catalogue, urns):
        derived.extend(urns)
        derive_paths(tx, catalogue, urns)

    monkeypatch.setattr(browse_paths, "derive_paths", noting)
    monkeypatch.setattr(browse_paths, "_BATCH_PATHS", 2)
    assert path(urn) == chain[::-1]
    assert sorted(derived) == sorted([urn, *chain[:-1]])
    store(backend, (chain[-1], "status", {"removed": False}))
    assert not browse_paths.follow_once(backend), "a container's first arrival changes no path"


@pytest.mark.parametrize("catches_up", [True, False])
def test_paths_wait_for_writers_that_are_behind_but_not_for_ever(new_backend, urn, monkeypatch, catches_up):
    backend, [container] = new_backend(batch_records=3), containers(1)
    drain(backend, "writer")
    store(backend, inside(urn, container))
    publish(backend, *(named(dataset(unique()), "unread") for _ in range(3)))
    monkeypatch.setattr(browse_paths, "_MAX_BACKLOG_SECONDS", 600 if catches_up else 0)
    pending = []

    def wait(_):
        pending.append(bool(backend.storage.run(lambda work: work.browse_paths.causes())))
        if len(pending) == 4:
            writer_role.handle(backend, next_fetch(backend, "writer"))

    browse_paths._follow_queued(backend, SimpleNamespace(wait=wait, is_set=lambda: False))

    assert pending == [True] * (4 if catches_up else 2)
    assert not backend.storage.run(lambda work: work.browse_paths.causes())


def test_a_container_that_moves_during_a_step_is_not_missed(backend, path, urn, monkeypatch):
    outer, inner = containers(2)
    store(backend, inside(urn, inner))
    follow_containers = browse_paths.follow_containers

    def move_after_the_read(*arguments):
        monkeypatch.undo()
        store(backend, inside(inner, outer))
        follow_containers(*arguments)

    monkeypatch.setattr(browse_paths, "follow_containers", move_after_the_read)
    assert path(urn) == [outer, inner]


@pytest.mark.parametrize("sent", [["own"], BY_NAME])
def test_a_producers_path_stays_until_its_run_is_rolled_back(backend, put, path, urn, sent):
    [container], run = containers(1), unique("run")
    put(urn, status={"removed": False})
    put(urn, run, browsePathsV2={"path": [{"id": name} for name in sent]})
    store(backend, inside(urn, container))
    assert path(urn) == sent
    rollback(backend, run, Origin())
    assert path(urn) == [container]


def test_a_path_loses_a_container_that_is_left_or_deleted(backend, put, path, urn):
    (outer, inner), run = containers(2), unique("run")
    store(backend, inside(urn, inner), (inner, "status", {"removed": False}))
    put(inner, run, container={"container": outer})
    soft_delete(backend, [inner], Origin())
    assert path(urn) == [outer]
    soft_delete(backend, [inner], Origin(), undo=True)
    assert path(urn) == [outer, inner]
    rollback(backend, run, Origin())
    assert path(urn) == [inner]
    hard_delete(backend, [inner], Origin())
    assert path(urn) == BY_NAME
    store(backend, (inner, "containerProperties", {"name": "again"}))
    assert path(urn) == [inner]
    store(backend, (urn, "container", None, ChangeType.DELETE))
    assert path(urn) == BY_NAME


def test_a_cycle_of_containers_comes_to_rest(backend, path, urn):
    first, second, own = containers(3)
    store(backend, inside(first, second), inside(second, first), inside(own, own), inside(urn, first))
    assert (path(urn), path(first), path(own)) == ([second, first], [second], ["Default"])


def test_an_awkward_container_is_stored_and_followed(backend, path, urn):
    outer, inner = f"urn:li:container:{unique() * 1000}", f'urn:li:container:"\\u0000é{unique()}'
    store(backend, (urn, "container", {"container": inner, "unknown": "\0"}))
    assert path(urn) == [inner]
    store(backend, inside(inner, outer))
    assert path(urn) == [outer, inner]


def test_a_path_that_is_over_the_limit_is_listed_and_replayed(backend, path, urn, monkeypatch):
    outer, inner = f"urn:li:container:{'x' * 2000}", *containers(1)
    store(backend, inside(urn, inner))
    assert path(urn) == [inner]
    store(backend, inside(inner, outer))
    with monkeypatch.context() as lowered:
        lowered.setattr(backend, "settings", backend.settings.model_copy(update={"max_aspect_bytes": 1000}))
        assert path(urn) == [inner]

    assert replay(backend, Selection(urn=urn, reason="a change of its containers")).replayed == 1
    drain(backend, "writer")
    assert path(urn) == [outer, inner]


def test_running_writers_follow_containers_before_a_wait_ends(stack, urn):
    outer, inner = containers(2)
    for change in (inside(urn, inner), inside(inner, outer)):
        store(stack.backend, change)
        stack.wait()
    [path] = get_versions(stack.backend, urn)["browsePathsV2"]
    assert [entry["urn"] for entry in path.value()["path"]] == [outer, inner]
