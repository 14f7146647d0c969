"""The truncation of a timeseries aspect, which `datahub-gc` calls."""

from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from streams.api.app import create_app
from streams.model.pipeline.records import Origin
from streams.service.auth.tokens import create_token, parse_grants
from streams.service.backend import Backend
from streams.service.lifecycle import delete
from streams.service.write import bulk_edits
from streams.service.write.proposals import write
from tests.support.restores import back_up, contents_of, restored
from tests.support.samples import dataset
from tests.support.search import put
from tests.support.series import point, times
from tests.support.stack import relay_all

TRUNCATE = "/operations?action=truncateTimeseriesAspect"


def test_a_truncation_goes_in_steps_after_a_dry_run_and_outlasts_a_restore(
    new_backend, tmp_path, monkeypatch
):
    backend, tables = new_backend(), [dataset(f"table{number}") for number in range(5)]
    write(backend, [point(urn, "operation", at) for urn in tables for at in (1, 2, 3, 4)], Origin())
    backup = back_up(backend, tmp_path / "backup")
    for module, name in ((bulk_edits, "PAGE"), (bulk_edits, "BATCH_ENTITIES"), (delete, "_BATCH_POINTS")):
        monkeypatch.setattr(module, name, 2)
    http = TestClient(create_app(backend), base_url="http://localhost")
    body = {"entityType": "dataset", "aspect": "OPERATION", "endTimeMillis": 3}

    assert (
        http.post(TRUNCATE, json=body)
        .json()["value"]
        .startswith("Delete 15 out of 20 rows. This was a dry run")
    )
    assert [times(backend, urn, "operation") for urn in tables] == [[4, 3, 2, 1]] * 5
    assert http.post(TRUNCATE, json=body | {"dryRun": False}).json() == {
        "value": "Deleted 15 out of 20 rows."
    }
    assert [times(backend, urn, "operation") for urn in tables] == [[4]] * 5

    relay_all(backend)
    before = contents_of(backend)["timeseries_point"]
    with restored(backend, backup) as backend:
        put(backend, {"urn:li:tag:any": {"status": {}}})  # a write rolls the journal forward
        assert contents_of(backend)["timeseries_point"] == before


@pytest.mark.parametrize(
    ("privilege", "aspect", "status", "cause"),
    [
        ("delete=urn:li:dataset:*", "operation", 403, "no limit"),
        ("delete", "status", 400, "not a timeseries"),
        ("delete", "chartUsageStatistics", 400, "not an aspect"),
    ],
)
def test_a_wrong_truncation_is_refused(backend, privilege, aspect, status, cause):
    secret = create_token(backend, aspect, "gc", parse_grants([privilege]))[1]
    guarded = Backend(backend.settings.model_copy(update={"api_tokens": True}))
    body = {"entityType": "dataset", "aspect": aspect, "endTimeMillis": 3, "dryRun": False}
    with closing(guarded):
        reply = TestClient(create_app(guarded)).post(TRUNCATE, json=body, headers={"Token": secret})
    assert (reply.status_code, cause in reply.json()["message"]) == (status, True)
