"""Health, and what an assertion is about, from stored values."""

import pytest

from streams.model.urns.urn import column_urn
from streams.projections.health.health import ActiveIncidents, AssertionsOfType, Health, Verdict, health_of
from streams.projections.health.subjects import asserted_columns, asserted_entity
from tests.support.samples import dataset

TABLE = dataset("orders")
PASS, FAIL = Verdict.PASS, Verdict.FAIL
NO_INCIDENTS = Health("INCIDENTS", PASS)


def active(*urns):
    return {"incidentsSummary": {"activeIncidentDetails": [{"urn": urn} for urn in urns]}}


def test_an_assertion_that_is_only_initializing_gives_no_verdict():
    values = {"assertionHealth": {"initializing": ["a"]}, "testResults": {"failing": [], "passing": []}}
    assert health_of([values], {}) == [NO_INCIDENTS]


def test_failures_and_errors_fail_and_are_counted_by_type():
    values = {"assertionHealth": {"failing": ["b"], "errored": ["a"], "passing": ["c", "d"]}}
    details = {
        urn: {"assertionInfo": {"type": kind}, "assertionRunSummary": {"lastFailedAtMillis": time}}
        for urn, kind, time in (("a", "SQL", 1), ("b", "SQL", 2), ("c", "SQL", 3), ("d", "VOLUME", 4))
    }
    by_type = [AssertionsOfType("SQL", FAIL, 3, 2, 2), AssertionsOfType("VOLUME", PASS, 1, 1, 4)]
    verdict = ("ASSERTIONS", FAIL, "2 of 4 assertions are failing", ["a", "b"])
    assert health_of([values], details)[1] == Health(*verdict, 4, None, by_type)
    assert health_of([values], {})[1] == Health(*verdict, None, None, [])


def test_entities_that_are_the_same_data_count_a_shared_incident_once():
    details = {
        urn: {"incidentInfo": {"title": urn.upper(), "status": {"lastUpdated": {"time": time}}}}
        for urn, time in (("a", 9), ("b", 3))
    }
    incidents, assertions = health_of(
        [active("a", "b"), active("b") | {"assertionHealth": {"passing": ["c"]}}], details
    )
    latest = ActiveIncidents(2, "a", "A", 9)
    assert incidents == Health("INCIDENTS", FAIL, "2 active incidents", ["ACTIVE_INCIDENTS"], 9, latest)
    assert (assertions.status, assertions.message) == (PASS, "All assertions are passing")


def test_results_of_metadata_tests_are_a_side_of_their_own():
    results = {"failing": [{"test": "a"}], "passing": [{"test": "b"}]}
    assert health_of([{"testResults": results}], {})[1] == Health("TESTS", FAIL, "1 of 2 tests failing")


@pytest.mark.parametrize(
    ("info", "columns"),
    [
        (
            {"type": "DATASET", "datasetAssertion": {"dataset": TABLE, "fields": [column_urn(TABLE, "a")]}},
            ["a"],
        ),
        (
            {"type": "CUSTOM", "customAssertion": {"entity": TABLE, "field": column_urn(TABLE, "a,b")}},
            ["a,b"],
        ),
        (
            {
                "type": "FIELD",
                "fieldAssertion": {
                    "entity": TABLE,
                    "fieldMetricAssertion": {"field": {"path": "[version=2.0].[type=int].a"}},
                },
            },
            ["a"],
        ),
        ({"type": "SQL", "sqlAssertion": {"entity": TABLE}, "entityUrn": dataset("stale")}, []),
        ({"type": "DATASET", "volumeAssertion": {"entity": TABLE}}, []),
        ({"type": "SQL", "entityUrn": TABLE}, []),
    ],
)
def test_every_kind_of_assertion_names_its_entity_and_columns(info, columns):
    assert (asserted_entity(info), asserted_columns(info)) == (TABLE, columns)
