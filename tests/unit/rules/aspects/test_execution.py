from streams.model.pipeline.records import Status
from tests.support.rules import Subject, reason


def test_a_finished_run_keeps_its_result(entities):
    run, aspect = Subject(entities, "urn:li:dataHubExecutionRequest:nightly"), "dataHubExecutionRequestResult"
    assert {run.put(aspect, {"status": each}).status for each in ("RUNNING", "SUCCESS")} == {Status.APPLIED}
    assert run.put(aspect, {"status": "SUCCESS", "report": "late"}).status is Status.UNCHANGED
    assert "ended as SUCCESS" in reason(run.put(aspect, {"status": "RUNNING"}))
    assert run.put(aspect, {"status": "ROLLING_BACK"}).status is Status.APPLIED
