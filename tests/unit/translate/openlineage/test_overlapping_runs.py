import random

import pytest

from tests.support.openlineage import event
from tests.support.openlineage_replay import JOB, Replay, every_order

HOUR = 3600
DAY = 24 * HOUR


def run(name, start, end=None, reads=None, parent=None):
    events = [event("START", start, name, inputs=[reads or name], parent=parent)]
    return events if end is None else [*events, event("COMPLETE", end, name, parent=parent)]


@pytest.mark.parametrize(
    ("runs", "kept"),
    [
        ([("a", 0, 2), ("b", 1, 3)], "ab"),
        ([("a", 0, 9), ("b", 1, 2)], "ab"),
        ([("a", 0, 0), ("b", 0, 0)], "ab"),
        ([("a", 0, 1), ("b", 1, 2)], "b"),
        ([("a", 0), ("b", 1, 2)], "ab"),
        ([("a", 0, 2), ("b", 1, 3), ("c", 4)], "c"),
        ([("a", 0, 2), ("b", 1, 4), ("c", 3)], "abc"),
        ([("a", 0), ("b", DAY + 1, DAY + 2)], "b"),
        ([("a", 0, 9 * DAY), ("b", 5 * DAY, 5 * DAY + 1)], "ab"),
        ([("a", 0, 2), ("b", 1, 3 * DAY), ("c", 2 * DAY)], "bc"),
    ],
)
@pytest.mark.parametrize("parents", [False, True])
def test_overlapping_runs_keep_each_others_lineage_and_a_run_apart_replaces_them(runs, kept, parents):
    events = [each for it in runs for each in run(*it, parent=f"of-{it[0]}" if parents else None)]
    assert {"".join(replay.tables()[0]) for replay in every_order(*events)} == {kept}


def test_a_run_that_names_no_dataset_replaces_nothing():
    for replay in every_order(*run("a", 0, 1), event("START", 5, "bare"), event("FAIL", 6, "bare")):
        assert replay.tables() == [["a"], []]


def test_a_stream_stays_while_it_reports_and_a_note_after_its_end_does_not_prolong_it():
    stream, later = [*run("a", 0), event("RUNNING", 3 * DAY, "a")], run("b", 3 * DAY + 9)
    assert Replay(stream + later).tables()[0] == ["a", "b"]
    ended = [event("ABORT", 3 * DAY + 1, "a"), event("OTHER", 4 * DAY, "a")]
    assert all(replay.tables()[0] == ["b"] for replay in every_order(*stream, *later, *ended))


def in_time_order(runs):
    return sorted((each for events in runs for each in events), key=lambda each: each["eventTime"])


def test_a_pool_that_works_through_tables_keeps_them_all():
    events = in_time_order(run(f"r{n}", n, n + 2.5, reads=f"t{n // 10}") for n in range(40))
    replay = Replay(events)
    assert replay.tables()[0] == ["t0", "t1", "t2", "t3"]
    assert [proposal for each in events for proposal in replay.send(each)] == []


def test_many_runs_at_once_give_one_result_in_any_order():
    events = in_time_order(run(f"r{n:02}", n, 50 + n) for n in range(12))
    for seed in range(5):
        assert len(Replay(random.Random(seed).sample(events * 2, 48)).tables()[0]) == 12


def test_a_run_that_died_keeps_no_lineage_beyond_a_day():
    hourly = in_time_order(run(f"r{n}", n * HOUR, n * HOUR + 9, reads="new") for n in range(1, 26))
    assert Replay(run("dead", 0) + hourly[:-4]).tables()[0] == ["dead", "new"]
    assert Replay(run("dead", 0) + hourly).tables()[0] == ["new"]


def test_the_state_of_a_job_whose_runs_always_overlap_stops_growing():
    replay, sizes = Replay([]), []
    for n in range(100, 230):
        replay.send(run(f"r{n}", n)[0])
        sizes.append(len(replay.states[JOB]))
    assert sizes[-1] == sizes[-20]
    assert replay.tables()[0] == [f"r{n}" for n in range(130, 230)]
