import re

import pytest

from tests.support.openlineage import changed, dataset, dataset_event, event, with_job_facets
from tests.support.openlineage_replay import Replay, every_order


def done(second, *outputs, inputs=()):
    return event("COMPLETE", second, f"at-{second}", inputs=inputs, outputs=outputs)


def started(second, *outputs, run="r1"):
    return event("START", second, run, outputs=outputs)


def in_folder(folder, table, change=None, previous=None):
    links = {"identifiers": [{"namespace": "file:/w", "name": table, "type": "TABLE"}]}
    return changed(folder, change, previous, "file", symlinks=links)


DROP = changed("t", "DROP")
UNSAID = dataset("t", lifecycleStateChange={"_deleted": True})
STREAM = with_job_facets(started(9, "t"), jobType={"processingType": "STREAMING"})
CASES = {
    "drop": ([done(1, "t"), done(5, DROP)], ["t"]),
    "drop of an input": ([done(1, "t"), done(5, inputs=[DROP])], ["t"]),
    "drop in a dataset event": ([done(1, "t"), dataset_event(5, DROP)], ["t"]),
    "drop named only at the start": ([started(4, DROP), event("COMPLETE", 5, outputs=["t"])], ["t"]),
    "unfinished drop": ([done(1, "t"), started(4, DROP)], []),
    "failed drop": ([started(4, DROP), event("FAIL", 5), event("COMPLETE", 6)], []),
    "deleted drop": (
        [started(4, DROP), event("COMPLETE", 5, outputs=[UNSAID])],
        [],
    ),
    "read": ([done(5, DROP), done(9, inputs=[changed("t", "CREATE")])], ["t"]),
    "description": (
        [done(5, DROP), dataset_event(9, dataset("t", documentation={"description": "x"}))],
        ["t"],
    ),
    "declared output": ([done(5, DROP), done(9, "t") | {"run": None}], ["t"]),
    "create": ([done(1, "t"), done(5, DROP), done(9, changed("t", "CREATE"))], []),
    "create in a dataset event": ([done(5, DROP), dataset_event(9, changed("t", "CREATE"))], []),
    "create around a drop": ([started(1, changed("t", "CREATE")), done(5, DROP), event("COMPLETE", 9)], []),
    "failed create": ([done(5, DROP), done(9, changed("t", "CREATE")), event("ABORT", 9, "at-9")], ["t"]),
    "drop and create in one event": ([done(5, DROP, changed("t", "CREATE"))], []),
    "write": ([done(5, DROP), done(9, "t")], []),
    "write that was under way": ([started(1, "t"), done(5, DROP), event("COMPLETE", 9)], ["t"]),
    "stream": ([done(5, DROP), STREAM], []),
    "rename": ([done(1, "t"), done(5, changed("u", "RENAME", "t"))], ["t"]),
    "rename in a dataset event": ([done(1, "t"), dataset_event(5, changed("u", "RENAME", "t"))], ["t"]),
    "failed rename": ([done(1, "t"), done(5, changed("u", "RENAME", "t")), event("FAIL", 5, "at-5")], []),
    "rename to itself": ([done(5, changed("t", "RENAME", "t"))], []),
    "rename with no old name": ([done(5, changed("t", "RENAME"))], []),
    "rename into a dropped name": ([done(5, DROP), done(6, changed("t", "RENAME", "new"))], ["new"]),
    "swap": (
        [done(5, changed("z", "RENAME", "t"), changed("t", "RENAME", "u"), changed("u", "RENAME", "z"))],
        ["z"],
    ),
}


@pytest.mark.parametrize(("events", "removed"), CASES.values(), ids=CASES)
def test_the_newest_change_decides_whether_a_table_is_removed_in_any_order(events, removed):
    for replay in every_order(*events):
        assert replay.check_valid().removed() == removed
        assert [proposal for each in events for proposal in replay.send(each)] == []


def test_a_rename_that_gives_only_the_old_folder_removes_the_table_that_it_held():
    events = done(1, in_folder("/w/t", "db.t")), done(5, in_folder("/w/u", "db.u", "RENAME", "/w/t"))
    for replay in every_order(*events):
        assert set(replay.removed()) - {"/w/t"} == {"db.t"}


def test_a_table_that_is_renamed_and_keeps_its_folder_loses_its_old_name():
    renamed = in_folder("/w/t", "db.u", "RENAME", "/w/t")
    events = [
        done(1, in_folder("/w/t", "db.t")),
        started(4, renamed),
        event("COMPLETE", 5, outputs=[renamed]),
    ]
    assert Replay(events * 2).removed() == ["db.t"]


def test_a_dropped_or_renamed_partition_leaves_its_dataset():
    dropped = changed("t/dt=1", "DROP", namespace="s3://b")
    moved = changed("archive", "RENAME", "t/dt=2", "s3://b")
    assert Replay([done(1, dropped), done(2, moved)], partition_pattern=re.compile("dt=.*")).removed() == []


def test_a_datasets_state_does_not_grow_with_its_writes():
    def size_after(count):
        states = Replay([done(n, "t") for n in range(10, count)]).states
        return sum(len(state) for key, state in states.items() if key.startswith("urn:li:dataset:"))

    assert size_after(20) == size_after(40)
