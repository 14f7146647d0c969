"""A rollback leaves nothing that was derived from its run, and history says what happened."""

import json

import pytest

from streams.model.pipeline.records import Origin, propose
from streams.model.urns.urn import column_urn
from streams.service.lifecycle.rollback import Mode, rollback
from streams.service.lifecycle.runs import describe_run
from streams.service.read.timeline import history, timeline
from streams.service.write.proposals import write
from tests.support.aspects import owners, tags
from tests.support.lineage import moment
from tests.support.samples import unique
from tests.support.stack import relay_all

ANN, BOB = "urn:li:corpuser:ann", "urn:li:corpuser:bob"
LIVE = {"removed": False}


@pytest.fixture
def runs():
    return unique("run"), unique("run")


@pytest.mark.parametrize("on_a_column", [False, True])
def test_runs_undone_in_the_order_of_writing_leave_no_shell(backend, put, stored, urn, runs, on_a_column):
    put(urn, runs[0], globalTags=tags("a"))
    put(column_urn(urn, "id") if on_a_column else urn, runs[1], globalTags=tags("b"), status=LIVE)
    rollback(backend, runs[0], Origin())
    assert describe_run(backend, runs[0]) == []
    assert "browsePathsV2" in stored(urn)
    rollback(backend, runs[1], Origin())
    if not on_a_column:  # the first run's value has come back
        assert stored(urn)["globalTags"] == tags("a")
        rollback(backend, runs[0], Origin())
    assert stored(urn) is None


def test_a_derived_path_does_not_keep_an_entity(backend, put, stored, urn, runs):
    inner = f"urn:li:container:{unique()}"
    put(urn, runs[0], container={"container": inner})
    put(inner, runs[1], container={"container": f"urn:li:container:{unique()}"})
    relay_all(backend)
    rollback(backend, runs[0], Origin())
    assert stored(urn) is None


def test_defaults_go_with_a_soft_rollback_and_return_with_the_entity(backend, put, stored, urn, runs):
    container = f"urn:li:container:{unique()}"
    put(urn, runs[0], status=LIVE, browsePathsV2={"path": [{"id": "own"}]})
    rollback(backend, runs[0], Origin(), mode=Mode.SOFT)
    assert set(stored(urn)) == {"datasetKey", "status"}

    put(urn, runs[1], container={"container": container}, status=LIVE)
    relay_all(backend)
    assert stored(urn)["browsePathsV2"] == {"path": [{"id": container, "urn": container}]}
    assert stored(urn)["dataPlatformInstance"] == {"platform": "urn:li:dataPlatform:hive"}
    rollback(backend, runs[1], Origin(), mode=Mode.SOFT)
    assert set(stored(urn)) == {"datasetKey", "status"}


def test_history_tells_a_default_from_a_write_of_the_same_value(backend, cli, urn, runs):
    def told():
        [version] = history(backend, urn, "dataPlatformInstance")
        return version.derived or (version.actor, version.run_id)

    same = {"platform": "urn:li:dataPlatform:hive"}
    write(backend, [propose(urn, "status", LIVE, system_metadata={"runId": runs[0]})], Origin(ANN))
    assert told() is True
    shown = cli("history", urn, "--aspect", "dataPlatformInstance").stdout
    assert "derived" in shown
    assert ANN not in shown
    write(
        backend, [propose(urn, "dataPlatformInstance", same, system_metadata={"runId": runs[1]})], Origin(BOB)
    )
    assert told() == (BOB, runs[1])
    rollback(backend, runs[1], Origin())
    assert told() is True


def test_a_restored_version_keeps_its_time_and_names_the_rollback(backend, cli, put, urn, runs):
    write(backend, [propose(urn, "ownership", owners("ops"))], Origin(ANN))
    [written], before, between = history(backend, urn, "ownership"), timeline(backend, urn), moment(backend)
    put(urn, runs[0], ownership=owners("sales"))
    rollback(backend, runs[0], Origin(BOB))

    [version] = json.loads(cli("history", urn, "--aspect", "ownership", "--json").stdout)["results"]
    assert (version["version"], version["time"], version["actor"]) == (1, written.time, ANN)
    assert (version["rollback"]["actor"], version["rollback"]["time"] > between) == (BOB, True)
    assert "Put in place by a rollback" in cli("history", urn).stdout
    assert timeline(backend, urn) == before
