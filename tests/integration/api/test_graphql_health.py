"""Health, assertions, incidents and contracts in GraphQL, with DataHub's SDK and dbt's output."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from tests.support.clients import graph_at
from tests.support.statements import note_statements

# isort: split
from datahub.api.circuit_breaker import AssertionCircuitBreaker, AssertionCircuitBreakerConfig

from streams.model.pipeline.records import Origin
from streams.model.urns.urn import column_urn
from streams.service.lifecycle.delete import soft_delete
from streams.service.read.entities import get_entities
from tests.support.corpus import corpus_folder
from tests.support.files import ingest
from tests.support.graphql import ORDERS, GraphQL, served, token_holders, urns
from tests.support.health import check, incident, new_assertion, new_incident, run
from tests.support.lineage import store
from tests.support.samples import dataset, schema, unique
from tests.support.stack import drain

ROOT_USER = "urn:li:corpuser:datahub"
RAISE = "mutation ($in: RaiseIncidentInput!) { raiseIncident(input: $in) }"
UPDATE = "mutation ($urn: String!, $in: UpdateIncidentInput!) { updateIncident(urn: $urn, input: $in) }"
STATUS = "mutation ($urn: String!, $in: IncidentStatusInput!) { updateIncidentStatus(urn: $urn, input: $in) }"
DEFINE = """mutation ($urn: String, $in: UpsertCustomAssertionInput!) {
  upsertCustomAssertion(urn: $urn, input: $in) { urn } }"""
REPORT = "mutation ($urn: String!) { reportAssertionResult(urn: $urn, result: {type: SUCCESS}) }"
DELETE = "mutation ($urn: String!) { deleteAssertion(urn: $urn) }"
CONTRACT = """mutation ($urn: String, $in: UpsertDataContractInput!) {
  upsertDataContract(urn: $urn, input: $in) { urn status { state } } }"""


@pytest.fixture(scope="module")
def url(backend):
    with served(backend) as url:
        yield url


@pytest.fixture(scope="module")
def ask(url):
    with httpx.Client(base_url=url, timeout=120) as http:
        yield GraphQL(http)


@pytest.fixture(scope="module")
def ask_as(backend):
    with token_holders(backend) as make:
        yield make


@pytest.fixture
def graph(url):
    with graph_at(url) as graph:
        yield graph


@pytest.fixture
def table(backend):
    store(backend, (urn := dataset(unique()), "schemaMetadata", schema("id", "amount")))
    return urn


def given(**fields):
    return {"in": fields}


def definition(table, **more):
    return given(**{"entityUrn": table, "type": "T", "description": "D", "platform": {"name": "x"}} | more)


def of_table(ask, urn, selection):
    return ask.entity(urn, f"... on Dataset {{ {selection} }}")


def health(ask, urn, selection="status message causes"):
    return {each.pop("type"): each for each in of_table(ask, urn, f"health {{ type {selection} }}")["health"]}


def matching(ask, types=("DATASET",), **criteria):
    filters = [{"and": [{"field": name, "values": [value]} for name, value in criteria.items()]}]
    hits = "searchResults { entity { urn } }"
    return sorted(
        urns(ask.with_input("searchAcrossEntities", hits, types=types, orFilters=filters, count=200))
    )


def test_the_sdk_defines_an_assertion_and_reports_its_results(ask, graph, table):
    bound = {"value": {"value": "0", "type": "NUMBER"}}
    details = {"operator": "GREATER_THAN", "parameters": bound, "field_paths": ["id", "amount"]}
    urn = graph.upsert_custom_assertion(None, table, "Ledger", "Adds up", platform_name="soda", **details)[
        "urn"
    ]
    assert health(ask, table) == {"INCIDENTS": {"status": "PASS", "message": None, "causes": None}}

    assert graph.report_assertion_result(urn, 20, "FAILURE", [{"key": "off", "value": "3"}], severity="HIGH")
    graph.report_assertion_result(urn, 10, "ERROR", error_type="UNKNOWN_ERROR", error_message="No route")
    by_type = "latestAssertionStatusByType { type status total statusCount lastStatusResultAt }"
    assert health(ask, table, f"status message causes reportedAt {by_type}")["ASSERTIONS"] == {
        "status": "FAIL",
        "message": "1 of 1 assertions are failing",
        "causes": [urn],
        "reportedAt": 20,
        "latestAssertionStatusByType": [
            {"type": "CUSTOM", "status": "FAIL", "total": 1, "statusCount": 1, "lastStatusResultAt": 20}
        ],
    }
    assert matching(ask, urn=table, hasFailingAssertions="true", hasErroredAssertions="false") == [table]
    assert matching(ask, ["ASSERTION"], entity=table, fieldPath="amount", assertionStatus="FAILING") == [urn]

    selection = """assertions { assertions { platform { name }
      info { description source { type } customAssertion { type operator field { path } fields { path } } }
      runEvents(status: COMPLETE) { total failed succeeded errored runEvents { asserteeUrn
        result { severity nativeResults { key value } error { properties { value } } } } } } }"""
    [found] = of_table(ask, table, selection)["assertions"]["assertions"]
    custom = {"type": "Ledger", "operator": "GREATER_THAN", "field": {"path": "id"}}
    custom["fields"] = [{"path": "id"}, {"path": "amount"}]
    assert found["info"] == {
        "description": "Adds up",
        "source": {"type": "EXTERNAL"},
        "customAssertion": custom,
    }
    assert found["platform"] == {"name": "soda"}
    failure, error = found["runEvents"].pop("runEvents")
    assert found["runEvents"] == {"total": 2, "failed": 1, "succeeded": 0, "errored": 1}
    result = {"severity": "HIGH", "nativeResults": [{"key": "off", "value": "3"}], "error": None}
    assert failure == {"asserteeUrn": table, "result": result}
    assert error["result"]["error"] == {"properties": [{"value": "No route"}]}

    graph.report_assertion_result(urn, 30, "SUCCESS")
    assert health(ask, table)["ASSERTIONS"]["status"] == "PASS"
    assert matching(ask, urn=table, hasFailingAssertions="true") == []


def test_the_sdks_circuit_breaker_opens_on_a_failure(url, graph, table):
    config = AssertionCircuitBreakerConfig(datahub_host=url, verify_after_last_update=False)
    breaker, urn = AssertionCircuitBreaker(config), new_assertion()
    graph.upsert_custom_assertion(urn, table, "T", "D", platform_urn="urn:li:dataPlatform:dbt")
    states = []
    for time, result in enumerate(("SUCCESS", "FAILURE"), 4 * 10**12):
        graph.report_assertion_result(urn, time, result)
        states.append(breaker.is_circuit_breaker_active(table))
    assert states == [False, True]


def test_a_run_of_a_partition_gives_the_length_of_its_window(ask, backend):
    urn, february = new_assertion(), 1_769_904_000_000
    for time, length in enumerate(({"unit": "MONTH"}, {"unit": "HOUR", "multiple": 6})):
        partition = {"partition": "p", "timePartition": {"startTimeMillis": february, "length": length}}
        store(backend, run(urn, time, "SUCCESS", partitionSpec=partition))
    selection = "runEvents { runEvents { partitionSpec { timePartition { durationMillis } } } }"
    runs = ask.entity(urn, f"... on Assertion {{ {selection} }}")["runEvents"]["runEvents"]
    assert [it["partitionSpec"]["timePartition"]["durationMillis"] / 3_600_000 for it in runs] == [6, 28 * 24]


def test_dbts_tests_show_in_the_health_of_their_tables(ask, backend):
    names = ("dbt_test_events_golden.json", "dbt_enabled_with_schemas_mces_golden.json")
    paths = [corpus_folder("datahub") / "dbt" / name for name in names]
    assert ingest(backend, *paths).failed == 0
    drain(backend, "search")
    records = [each for path in paths for each in json.loads(path.read_bytes())]
    sent = {}
    for each in (it["aspect"]["json"] for it in records if it.get("aspectName") == "assertionRunEvent"):
        sent.setdefault(each["asserteeUrn"], {})[each["assertionUrn"]] = each["result"]["type"]

    for table, results in sent.items():
        failing = sorted(urn for urn, result in results.items() if result != "SUCCESS")
        found = health(ask, table)["ASSERTIONS"]
        assert (found["status"], found["causes"]) == (("FAIL", failing) if failing else ("PASS", None))
        listed = [
            it["urn"]
            for it in of_table(ask, table, "assertions { assertions { urn } }")["assertions"]["assertions"]
        ]
        assert set(results) <= set(listed)
        assert matching(ask, ["ASSERTION"], entity=table) == listed
    for flag, result in (("hasFailingAssertions", "FAILURE"), ("hasErroredAssertions", "ERROR")):
        tables = sorted(table for table, results in sent.items() if result in results.values())
        assert [it for it in matching(ask, **{flag: "true"}) if it in sent] == tables != []
    orders = dataset("calm-pagoda-323403.jaffle_shop.orders", "dbt")
    assert health(ask, orders)["ASSERTIONS"]["message"] == "1 of 12 assertions are failing"


def test_an_incident_is_raised_moved_and_resolved(ask, backend, table):
    store(backend, (job := f"urn:li:dataJob:(urn:li:dataFlow:(airflow,{unique()},prod),load)", "status", {}))
    first = given(
        type="FRESHNESS", title="Late", resourceUrn=table, priority="HIGH", assigneeUrns=[ROOT_USER]
    )
    urn = ask(RAISE, **first)
    details = "activeIncidentHealthDetails { count latestIncidentUrn latestIncidentTitle }"
    assert health(ask, table, f"status message {details}")["INCIDENTS"] == {
        "status": "FAIL",
        "message": "1 active incident",
        "activeIncidentHealthDetails": {"count": 1, "latestIncidentUrn": urn, "latestIncidentTitle": "Late"},
    }
    assert matching(ask, urn=table, hasActiveIncidents="true") == [table]

    assert ask(UPDATE, urn=urn, **given(description="Since noon", resourceUrns=[job]))
    assert matching(ask, ["DATASET", "DATA_JOB"], activeIncidents=urn) == [job]
    assert ask(STATUS, urn=urn, **given(state="RESOLVED", stage="FIXED", message="Rerun"))
    selection = """... on DataJob { health { status } incidents { incidents { title description priority
      assignees { urn } source { type } entity { urn } incidentStatus { state stage message } } } }"""
    expected = {
        "title": "Late",
        "description": "Since noon",
        "priority": "HIGH",
        "assignees": [{"urn": ROOT_USER}],
        "source": {"type": "MANUAL"},
        "entity": {"urn": job},
        "incidentStatus": {"state": "RESOLVED", "stage": "FIXED", "message": "Rerun"},
    }
    assert ask.entity(job, selection) == {
        "health": [{"status": "PASS"}],
        "incidents": {"incidents": [expected]},
    }
    assert of_table(ask, table, "incidents { total }") == {"incidents": {"total": 0}}


def test_an_incident_on_a_column_gives_the_column_its_health(ask, table):
    ask(RAISE, **given(type="FIELD", resourceUrns=[column := column_urn(table, "amount")]))
    found = ask.entity(column, "... on SchemaFieldEntity { health { status } incidents { total } }")
    assert found == {"health": [{"status": "FAIL"}], "incidents": {"total": 1}}


def test_incidents_are_filtered_and_paged_newest_first(ask, backend, table):
    stamps = [{"time": time, "actor": ROOT_USER} for time in range(3)]
    a, b, c = (new_incident() for _ in stamps)
    store(
        backend,
        incident(
            a, table, created=stamps[0], priority=0, assignees=[{"actor": ROOT_USER, "assignedAt": stamps[0]}]
        ),
        incident(b, table, created=stamps[1], state="RESOLVED"),
        incident(
            c,
            table,
            created=stamps[2],
            status={"state": "ACTIVE", "stage": "TRIAGE", "lastUpdated": stamps[2]},
        ),
    )
    for arguments, expected in {
        "state: ACTIVE": (2, [c, a]),
        "stage: TRIAGE": (1, [c]),
        "priority: CRITICAL": (1, [a]),
        f'assigneeUrns: ["{ROOT_USER}", "urn:li:corpuser:other"]': (1, [a]),
        "start: 1, count: 1, assigneeUrns: []": (3, [b]),
    }.items():
        found = of_table(ask, table, f"incidents({arguments}) {{ total incidents {{ urn }} }}")["incidents"]
        assert (found["total"], [each["urn"] for each in found["incidents"]]) == expected


def test_a_soft_deleted_assertion_is_listed_only_on_request_until_it_is_defined_again(ask, backend, table):
    urn = ask(DEFINE, **definition(table))["urn"]
    ask(REPORT, urn=urn)
    soft_delete(backend, [urn], Origin())
    counts = "live: assertions { total } all: assertions(includeSoftDeleted: true) { total }"
    assert of_table(ask, table, counts) == {"live": {"total": 0}, "all": {"total": 1}}
    assert "ASSERTIONS" not in health(ask, table)
    ask(DEFINE, urn=urn, **definition(table))
    assert health(ask, table)["ASSERTIONS"]["status"] == "PASS"
    assert get_entities(backend, [urn])[urn].aspects["assertionInfo"].version == 1


def test_a_dataset_has_one_contract_and_a_deleted_assertion_leaves_it(ask, backend, table):
    kept, gone = new_assertion(), new_assertion()
    store(backend, check(kept, table), check(gone, table), run(gone, 1, "FAILURE"))
    with ThreadPoolExecutor(4) as pool:
        [urn] = set(pool.map(lambda _: ask(CONTRACT, **given(entityUrn=table))["urn"], range(4)))
    parts = {
        "freshness": [{"assertionUrn": gone}],
        "dataQuality": [{"assertionUrn": it} for it in (kept, gone)],
    }
    changed = ask(CONTRACT, **given(entityUrn=table, state="PENDING", id="ignored", **parts))
    assert changed == {"urn": urn, "status": {"state": "PENDING"}}

    assert ask(DELETE, urn=gone) and ask(DELETE, urn=gone)
    selection = (
        "contract { properties { freshness { assertion { urn } } dataQuality { assertion { urn } } } }"
    )
    properties = {"freshness": [], "dataQuality": [{"assertion": {"urn": kept}}]}
    assert of_table(ask, table, selection) == {"contract": {"properties": properties}}
    assert "ASSERTIONS" not in health(ask, table)

    store(backend, (other := dataset(unique()), "status", {}))
    assert ask.error(CONTRACT, urn=urn, **given(entityUrn=other))[0] == 409
    assert ask.error(CONTRACT, urn="urn:li:dataContract:second", **given(entityUrn=table))[0] == 409


def test_bad_input_is_refused_with_its_cause_and_changes_nothing(ask, backend, table):
    absent, before = dataset("absent"), get_entities(backend, [table])
    on_table = {"type": "SQL", "resourceUrn": table}
    for code, cause, mutation, variables in (
        (400, "at least one resource", RAISE, given(type="SQL")),
        (400, "customType", RAISE, given(type="CUSTOM", resourceUrn=table)),
        (400, "does not exist", RAISE, given(**on_table, resourceUrns=[absent])),
        (400, "does not exist", RAISE, given(**on_table, resourceUrns=[column_urn(table, "absent")])),
        (400, "does not exist", RAISE, given(**on_table, assigneeUrns=["urn:li:corpuser:absent"])),
        (400, "is not a URN of a dataset", RAISE, given(**on_table, resourceUrns=[ROOT_USER])),
        (400, "not a valid URN", RAISE, given(type="SQL", resourceUrn="orders")),
        (404, "does not exist", STATUS, {"urn": new_incident(), **given(state="RESOLVED")}),
        (404, "does not exist", REPORT, {"urn": new_assertion()}),
        (400, "and not assertion", DELETE, {"urn": table}),
        (400, "a urn or a name", DEFINE, definition(table, platform={})),
        (400, "is not a URN of a dataset", DEFINE, definition(ROOT_USER)),
        (400, "does not exist", CONTRACT, given(entityUrn=absent)),
        (400, "does not exist", CONTRACT, given(entityUrn=table, schema=[{"assertionUrn": new_assertion()}])),
    ):
        found, message = ask.error(mutation, **variables)
        assert (found, cause in message) == (code, True), message
    assert get_entities(backend, [table]) == before
    assert of_table(ask, absent, "health { status }") == {"health": None}


def test_a_limited_token_changes_and_learns_nothing_outside_its_patterns(ask_as, backend, table):
    hidden, test, shared = dataset(unique()), new_assertion(), new_incident()
    store(
        backend, (hidden, "status", {}), check(test, hidden), incident(shared, table, hidden, title="Secret")
    )
    patterns = (table, "urn:li:assertion:*", "urn:li:incident:*", "urn:li:dataContract:*")
    ask = ask_as(*(f"{privilege}={it}" for privilege in ("read", "write", "delete") for it in patterns))
    before = get_entities(backend, [hidden, test, shared], latest_points=True)
    for mutation, variables in (
        (STATUS, {"urn": shared, **given(state="RESOLVED")}),
        (UPDATE, {"urn": shared, **given(resourceUrns=[table])}),
        (DEFINE, {"urn": test, **definition(table)}),
        (REPORT, {"urn": test}),
        (DELETE, {"urn": test}),
    ):
        code, message = ask.error(mutation, **variables)
        assert (code, hidden in message) == (403, False)
    assert ask.error(RAISE, **given(type="SQL", resourceUrns=[table, hidden]))[0] == 403
    assert ask.error(CONTRACT, **given(entityUrn=hidden))[0] == 403
    assert ask_as(f"write={table}").error(CONTRACT, **given(entityUrn=table))[0] == 403
    assert get_entities(backend, [hidden, test, shared], latest_points=True) == before

    own = ask(RAISE, **given(type="SQL", resourceUrn=table))
    assert ask.entity(own, "... on Incident { created { actor } }")["created"]["actor"].endswith(":curator")
    seen = ask.entity(
        test,
        "... on Assertion { info { entity { ... on Dataset { health { status } assertions { total } } } } }",
    )
    assert seen["info"]["entity"] == {"health": None, "assertions": {"total": 0}}
    selection = "health { activeIncidentHealthDetails { count latestIncidentTitle } } incidents { total }"
    assert of_table(ask_as(f"read={table}"), table, selection) == {
        "health": [{"activeIncidentHealthDetails": {"count": 2, "latestIncidentTitle": None}}],
        "incidents": {"total": 0},
    }


def test_a_page_takes_the_same_number_of_queries_whatever_its_size(ask, backend, monkeypatch):
    tables = [dataset(unique()) for _ in range(12)]
    for table, test in ((it, new_assertion()) for it in tables):
        store(
            backend,
            (table, "status", {}),
            check(test, table),
            run(test, 1, "ERROR"),
            incident(new_incident(), table),
        )
    query = """query ($urns: [String!]!) { entities(urns: $urns) { ... on Dataset { health { reportedAt }
      contract { urn } incidents { incidents { title } }
      assertions { assertions { runEvents { errored } } } } } }"""
    sent = []

    def queries_for(count):
        sent.clear()
        found = ask(query, urns=tables[:count])
        assert [it["assertions"]["assertions"] for it in found] == [[{"runEvents": {"errored": 1}}]] * count
        return len(sent)

    note_statements(monkeypatch, sent)
    assert queries_for(2) == queries_for(12) > 0


def test_the_manuals_query_runs(ask, backend):
    store(backend, (ORDERS, "status", {}), incident(new_incident(), ORDERS, title="Late"))
    manual = (Path(__file__).parents[3] / "docs" / "health.md").read_text("utf-8")
    [query] = re.findall(r"```graphql\n(.*?)```", manual, re.DOTALL)
    assert ask(query)["incidents"] == {"total": 1, "incidents": [{"title": "Late", "priority": None}]}
