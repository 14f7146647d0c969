import msgspec

from streams.model.alation import Dataflow, Path

RUN, JOB = "urn:li:dataProcessInstance:run", "urn:li:dataJob:job"


def test_only_the_states_of_idle_runs_are_forgotten(work):
    assert work.openlineage.lock([RUN, JOB]) == {RUN: b"{}", JOB: b"{}"}
    work.openlineage.save({RUN: b"\0run", JOB: b"job"})
    assert work.openlineage.forget_runs(idle_days=1) == 0
    assert work.openlineage.lock([RUN, JOB]) == {RUN: b"\0run", JOB: b"job"}

    assert work.openlineage.forget_runs(idle_days=-1) == 1
    assert work.openlineage.lock([RUN, JOB]) == {RUN: b"{}", JOB: b"job"}


def test_a_dataflow_keeps_its_id_through_a_delete(work):
    work.alation.lock()
    [saved] = work.alation.save_dataflows([Dataflow("api/load")])
    assert work.alation.find_dataflows(ids=[saved.id]) == work.alation.all_dataflows() == [saved]

    work.alation.delete_dataflows([saved.key])
    assert work.alation.find_dataflows(keys=[saved.key]) == []
    assert work.alation.save_dataflows([Dataflow("api/load")]) == [saved]


def test_a_path_is_kept_once_and_found_by_what_it_touches(work):
    first, second = (msgspec.convert([[{"otype": "external", "key": key}]], Path) for key in "ab")
    work.alation.add_paths([(first, ["a", "both"]), (second, ["both"]), (first, ["a", "both"])])

    assert work.alation.find_paths(["both"]) == [first, second]
    assert (work.alation.delete_paths(["a"]), work.alation.all_paths()) == ([first], [second])


def test_a_jobs_report_is_found_by_its_id(work):
    job = work.alation.add_report({"status": "failed"})
    assert (work.alation.find_report(job), work.alation.find_report(job + 1)) == ({"status": "failed"}, None)
