import json

import pytest

from streams.errors import BadRequest, NotFound
from streams.model.pipeline.records import NO_RUN, ChangeType, Origin, propose
from streams.model.urns.urn import column_urn
from streams.service.lifecycle.rollback import Mode, Rollback, rollback
from streams.service.lifecycle.runs import describe_run, list_runs
from streams.service.read.entities import get_versions
from streams.service.write import bulk_edits
from tests.support.aspects import owners, tags
from tests.support.corpus import datahub_records
from tests.support.events import read_events
from tests.support.samples import dataset, unique
from tests.support.stack import relay_all
from tests.support.writes import write_each

ORIGIN = Origin(synchronous=True)


@pytest.fixture
def runs():
    return [unique("run") for _ in range(3)]


def test_a_rollback_restores_the_earlier_value_and_announces_the_difference(backend, put, stored, urn, runs):
    put(urn, runs[0], globalTags=tags("a"))
    before = stored(urn)
    put(urn, runs[1], globalTags=tags("b"), ownership=owners("ops"))
    put(urn, runs[1], globalTags=tags("c"))
    assert rollback(backend, runs[1], ORIGIN).aspects_reverted == 2
    assert stored(urn) == before
    assert [it.run_id for it in get_versions(backend, urn)["globalTags"]] == [runs[0]]
    told = [it.payload for it in read_events(backend, urn) if it.payload.get("category") == "TAG"]
    assert [(it["operation"], it["modifier"]) for it in told[-2:]] == [
        ("REMOVE", "urn:li:tag:c"),
        ("ADD", "urn:li:tag:a"),
    ]


def test_a_value_that_the_run_repeated_or_a_later_run_changed_is_left(backend, put, stored, urn, runs):
    put(urn, runs[0], globalTags=tags("a"), ownership=owners("ops"))
    put(urn, runs[1], globalTags=tags("a"), ownership=owners("sales"))
    put(urn, runs[2], ownership=owners("finance"))
    before = stored(urn)
    assert rollback(backend, runs[1], ORIGIN) == Rollback()
    assert stored(urn) == before


def test_runs_can_be_undone_one_after_another(backend, put, stored, urn, runs):
    for run in runs:
        put(urn, run, globalTags=tags(run))
    for run in reversed(runs):
        assert stored(urn)["globalTags"] == tags(run)
        rollback(backend, run, ORIGIN)
    assert stored(urn) is None


@pytest.mark.parametrize(
    ("mode", "shared", "left", "affected"),
    [
        (Mode.EXACT, False, None, 0),
        (Mode.EXACT, True, {"ownership", "browsePathsV2", "dataPlatformInstance"}, 0),
        (Mode.SOFT, False, {"status"}, 0),
        (Mode.SOFT, True, {"status", "ownership"}, 1),
        (Mode.HARD, True, None, 1),
    ],
)
def test_the_mode_decides_for_an_entity_that_the_run_created(
    backend, put, stored, urn, runs, mode, shared, left, affected
):
    put(urn, runs[0], globalTags=tags("a"), status={"removed": False})
    if shared:
        put(urn, runs[1], ownership=owners("ops"))
    done = rollback(backend, runs[0], ORIGIN, mode=mode)
    assert (done.aspects_affected, done.unsafe_entities) == (affected, [urn] * affected)
    values = stored(urn)
    assert (values and set(values)) == (left and left | {"datasetKey"})
    assert mode is not Mode.SOFT or values["status"] == {"removed": True}
    assert rollback(backend, runs[0], ORIGIN, mode=mode) == Rollback()


def test_a_soft_rollback_leaves_the_status_of_a_later_run(backend, put, stored, urn, runs):
    put(urn, runs[0], globalTags=tags("a"))
    put(urn, runs[1], status={"removed": False})
    rollback(backend, runs[0], ORIGIN, mode=Mode.SOFT)
    assert (stored(urn)["status"], "globalTags" in stored(urn)) == ({"removed": False}, False)


def test_what_another_run_put_on_a_column_keeps_its_dataset(backend, put, stored, urn, runs):
    put(urn, runs[0], globalTags=tags("a"))
    put(column_urn(urn, "own"), runs[0], globalTags=tags("a"))
    put(column_urn(urn, "id"), runs[1], globalTags=tags("pii"))
    rollback(backend, runs[0], ORIGIN)
    assert "globalTags" not in stored(urn)
    assert (stored(column_urn(urn, "own")), stored(column_urn(urn, "id"))["globalTags"]) == (
        None,
        tags("pii"),
    )


def test_only_the_runs_own_points_go(backend, put, stored, urn, runs):
    put(urn, runs[0], datasetProfile={"timestampMillis": 1})
    put(urn, runs[1], datasetProfile={"timestampMillis": 2})
    assert rollback(backend, runs[1], ORIGIN) == Rollback(entities_affected=1, timeseries_rows=1)
    assert stored(urn)["datasetProfile"]["timestampMillis"] == 1


def test_a_value_whose_predecessor_was_pruned_is_left_and_counted(backend, put, stored, urn, runs):
    put(urn, runs[0], globalTags=tags("first"))
    for number in range(backend.settings.retained_versions + 1):
        put(urn, runs[1], globalTags=tags(number))
    assert rollback(backend, runs[1], ORIGIN) == Rollback(aspects_unrecoverable=1)
    assert stored(urn)["globalTags"] == tags(number)


def test_a_submission_is_undone_in_batches_just_as_its_dry_run_said(cli, put, stored, runs, monkeypatch):
    monkeypatch.setattr(bulk_edits, "BATCH_ENTITIES", 2)
    submission, urns = unique(), [dataset(unique()) for _ in range(3)]
    for urn, run in zip(urns, [*runs[:2], None], strict=True):
        put(urn, run, submission, globalTags=tags("a"))
        put(column_urn(urn, "id"), run, submission, globalTags=tags("a"))
    foretold = json.loads(cli("rollback", submission, "--dry-run", "--json").stdout)
    assert foretold["entities_deleted"] == 6
    assert all(map(stored, urns))
    assert json.loads(cli("rollback", submission, "--json").stdout) == foretold | {"dry_run": False}
    assert not any(map(stored, urns))


def test_an_unknown_or_shared_run_id_is_refused(backend, cli):
    with pytest.raises(NotFound, match="streams runs"):
        cli("rollback", "no-such-run")
    with pytest.raises(BadRequest, match="every writer"):
        rollback(backend, NO_RUN, ORIGIN)


def test_runs_are_listed_newest_first_with_what_is_still_theirs(backend, cli, put, urn, runs):
    put(urn, runs[0], globalTags=tags("a"), ownership=owners("ops"))
    put(urn, runs[1], globalTags=tags("b"), status={"removed": True})
    assert [(it.run_id, it.rows) for it in list_runs(backend, limit=2)] == [(runs[1], 2), (runs[0], 4)]
    assert not {it.run_id for it in list_runs(backend, include_soft=False)} & set(runs)
    assert [(it.urn, it.aspect) for it in describe_run(backend, runs[1], start=1)] == [(urn, "status")]
    assert describe_run(backend, runs[1], include_soft=False) == []
    assert runs[1] in cli("runs").stdout
    assert f"{urn}  ownership" in cli("runs", runs[0]).stdout


def test_undoing_real_connectors_output_leaves_the_store_as_it_was(new_backend):
    def contents():
        relay_all(backend)
        with backend.storage.database.transaction() as tx:
            query = "select entity_id, name, version, run_id, value from {}"
            tables = ("aspect", "aspect_version", "timeseries_point where name = 'assertionRunEvent'")
            return [set(tx.execute(query.format(table))) for table in tables]

    proposals = [
        propose(it["entityUrn"], it["aspectName"], it["aspect"]["json"], ChangeType(it["changeType"]))
        for _, it in datahub_records()
        if "json" in it.get("aspect", {})
    ]
    # Enough history that no aspect's value from before a submission is pruned.
    backend, earlier = new_backend(retained_versions=len(proposals)), {}
    for submission, half in (("first", proposals[::2]), ("second", proposals[1::2])):
        earlier[submission] = contents()
        write_each(backend, half, Origin(submission=submission))
    for submission in ("second", "first"):
        assert rollback(backend, submission, ORIGIN).aspects_reverted > 1000
        aspects, versions, runs = (
            now ^ then for now, then in zip(contents(), earlier[submission], strict=True)
        )
        # An overwritten point does not come back, and an assertion's summary is of the runs that it has.
        assert runs <= earlier[submission][2]
        assert {row[:2] for row in aspects} == {(row[0], "assertionRunSummary") for row in runs}
        assert versions == set()
