"""The tabs Health, Usage and Runs, and a plan, in a browser and through their routes."""

import re
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from streams.local import demo
from streams.local.demo.shop import NIGHTLY, STG_ORDERS
from streams.service.auth.tokens import create_token, parse_grants
from streams.service.read import runs
from streams.translate.datahub.proposals import proposal_of_json
from tests.support.browser import PHONE, assert_accessible, entity_page, watched_page
from tests.support.graphql import served
from tests.support.lineage import index, store
from tests.support.samples import STAMP, dataset
from tests.support.sites import Site
from tests.support.stack import drain, namespace

TABLE, NODE, BARE = (
    dataset("sales.orders", "snowflake"),
    dataset("sales.orders", "dbt"),
    dataset("sales.bare"),
)
FLOW, OTHER_FLOW = "urn:li:dataFlow:(airflow,sales,prod)", "urn:li:dataFlow:(airflow,sales,PROD)"
FAILING, UNRUN, INCIDENT = "urn:li:assertion:failing", "urn:li:assertion:unrun", "urn:li:incident:late"
HOSTILE, SCRIPT = '<img src="x" onerror="window.ran = true">', "javascript:window.ran=true"
DAY, IN_2020 = 86_400_000, 1_583_020_800_000  # 1 March
OF_STAGING = "urn:li:assertion:check-order_id"
RENAME = Path(__file__).parents[3] / "docs/examples/rename.json"


def run(number, flow, result):
    urn, time = f"urn:li:dataProcessInstance:{number}", IN_2020 + number * 60_000
    job = f"urn:li:dataJob:({flow},task{number % 2})"
    yield urn, "dataProcessInstanceProperties", {"name": f"run {number}", "created": STAMP | {"time": time}}
    yield urn, "dataProcessInstanceRelationships", {"parentTemplate": job, "upstreamInstances": []}
    yield urn, "dataProcessInstanceRunEvent", {"timestampMillis": time, "status": "STARTED"}
    if result:
        ending = {"status": "COMPLETE", "result": {"type": result, "nativeResultType": "airflow"}}
        yield urn, "dataProcessInstanceRunEvent", {"timestampMillis": time + 5_000, **ending}


def catalogue():
    yield TABLE, "siblings", {"siblings": [NODE], "primary": False}
    yield NODE, "siblings", {"siblings": [TABLE], "primary": True}
    yield BARE, "status", {"removed": False}
    yield FLOW, "dataFlowInfo", {"name": "sales"}
    for number in range(60):
        yield from run(number, FLOW, None if number == 59 else "SUCCESS" if number % 2 else "FAILURE")
    yield from run(60, OTHER_FLOW, "FAILURE")
    for urn, name in ((FAILING, HOSTILE), (UNRUN, "Adds up")):
        definition = {"type": "Ledger", "entity": NODE}
        yield urn, "assertionInfo", {"type": "CUSTOM", "customAssertion": definition, "description": name}
    details = {"unexpectedCount": 7, "nativeResults": {"password": "hunter2", HOSTILE: SCRIPT}}
    for day, result in enumerate(
        [{"type": "SUCCESS"}, {"type": "FAILURE", "externalUrl": SCRIPT, **details}]
    ):
        event = {"timestampMillis": IN_2020 + day * DAY, "runId": "1", "status": "COMPLETE", "result": result}
        yield FAILING, "assertionRunEvent", event | {"assertionUrn": FAILING, "asserteeUrn": NODE}
    info = {
        "type": "FRESHNESS",
        "title": "Late load",
        "description": f"**Stuck** {HOSTILE}",
        "created": STAMP,
    }
    yield (
        INCIDENT,
        "incidentInfo",
        info | {"entities": [NODE], "status": {"state": "ACTIVE", "lastUpdated": STAMP}},
    )
    for day in (-200, 0, 1, 2, 20, 21):
        yield TABLE, "datasetProfile", {"timestampMillis": IN_2020 + day * DAY, "rowCount": 1000 + day}
    yield TABLE, "datasetProfile", {"timestampMillis": IN_2020 * 1000, "rowCount": 1}
    fields = [{"fieldPath": f"c{n}", "nullCount": n % 5, "nullProportion": 11.0} for n in range(3000)]
    partition = {"partitionSpec": {"type": "PARTITION", "partition": "day=22"}, "fieldProfiles": fields}
    yield TABLE, "datasetProfile", {"timestampMillis": IN_2020 + 22 * DAY, "rowCount": 8, **partition}
    used = {
        "totalSqlQueries": 4,
        "topSqlQueries": [HOSTILE],
        "userCounts": [{"user": "urn:li:corpuser:ana", "count": 4}],
    }
    for sibling in (TABLE, NODE):
        yield sibling, "datasetUsageStatistics", {"timestampMillis": IN_2020, **used}


@pytest.fixture(scope="module")
def site(services):
    with namespace(services) as backend:
        for load in demo.loads(lambda urn: False):
            index(backend, *map(proposal_of_json, load))
        assert {it.status for it in store(backend, *catalogue())} == {"applied"}
        drain(backend, "graph", "search")
        with served(backend) as url:
            yield Site(backend, url)


@pytest.fixture(scope="module")
def page(browser, site):
    with watched_page(browser, site.url) as page:
        yield page


def rows(page, name):
    return page.get_by_role("list", name=name, exact=True).locator("> li")


def chart(page, name):
    return page.get_by_role("slider", name=name, exact=True)


def figure(page, name):
    return page.get_by_role("figure").filter(has_text=name)


def test_an_analyst_finds_why_a_report_is_wrong(page):
    page.goto(entity_page(demo.SHOWCASE, tab="health"))
    cause = rows(page, "Findings")
    expect(cause).to_contain_text([re.compile("renamed to order_status.*Storefront")])
    expect(rows(page, "Path")).to_have_text(["orders", "stg_orders", "daily_revenue"])
    expect(cause.get_by_text("A run failed.")).to_be_hidden()
    cause.get_by_text("2 findings follow from this").click()
    expect(cause.get_by_text("A run failed.")).to_be_visible()
    expect(page.locator(".gaps")).to_contain_text(re.compile("Unknown, not healthy.*refunds"))
    expect(rows(page, "Tests").first).to_contain_text(re.compile("Failing.*Yesterday has revenue"))
    expect(rows(page, "Tests").nth(1)).to_contain_text(re.compile("Passing.*day is never null"))
    page.get_by_text("1 resolved incident").click()
    expect(page.get_by_role("link", name="A day's orders were loaded twice")).to_be_visible()
    assert_accessible(page)

    page.get_by_label("Window").select_option("7d")
    page.get_by_role("combobox", name="Column").select_option("net_revenue")
    page.reload()
    expect(page.get_by_label("Window")).to_have_value("7d")
    expect(cause).to_contain_text(["May reach the column"])
    rows(page, "Path").get_by_role("link", name="stg_orders").click()
    expect(page).to_have_url(re.compile(STG_ORDERS.urn.split(",")[1]))


def test_a_table_has_its_models_tests_and_incidents_and_unknown_is_not_healthy(browser, site):
    with watched_page(browser, site.url, PHONE, "dark") as page:
        page.goto(entity_page(TABLE, tab="health"))
        expect(rows(page, "Tests")).to_contain_text([re.compile("Failing.*rows7.*•••"), "No resultAdds up"])
        expect(page.locator(".incident strong")).to_have_text("Stuck")
        expect(page.locator("main img, main a[href^=javascript]")).to_have_count(0)
        assert_accessible(page)
        chart(page, f"Results of {HOSTILE}").press("ArrowLeft")
        expect(page.locator(".result")).to_contain_text("Passed1 Mar 2020")
        rows(page, "Tests").get_by_role("link", name=HOSTILE).press("Enter")
        expect(page.get_by_role("row")).to_contain_text(["Result", "Failed", "Passed"])
        assert page.evaluate("() => window.ran") is None

        page.goto(entity_page(BARE, tab="health"))
        expect(page.get_by_text("No test is known")).to_be_visible()
        expect(page.locator(".gaps")).to_contain_text("Unknown, not healthy")
        expect(page.locator("main .good")).to_have_count(0)

        page.goto(entity_page(demo.SHOWCASE, tab="usage"))
        expect(page.get_by_text("Such as DE, FR, NL")).to_be_visible()
        assert_accessible(page)


def test_old_profiles_and_usage_are_drawn_with_their_gaps_and_partitions(page):
    page.goto(entity_page(NODE, tab="usage"))
    counts = chart(page, "Rows")
    expect(counts).to_have_attribute("aria-valuetext", re.compile("^1,021, 22 Mar 2020"))
    expect(counts.locator("polyline")).to_have_count(2)
    counts.press("Home")
    expect(page.locator(".readout").first).to_contain_text("1,000 1 Mar 2020")
    counts.hover(position={"x": counts.bounding_box()["width"] - 5, "y": 40})
    expect(page.locator(".readout").first).to_contain_text("1,021")
    expect(figure(page, "Rows in each partition")).to_contain_text("8 day=22")
    expect(figure(page, "Queries a day")).to_have_text(
        "Queries a day4 1 Mar 2020The only report in this range"
    )
    expect(page.locator(".ranking li")).to_have_text(["ana4"])
    expect(page.locator(".query pre")).to_have_text(HOSTILE)
    expect(page.get_by_text("not of the whole table, but of day=22")).to_be_visible()
    page.get_by_label("Filter the columns").fill("c2999")
    expect(page.get_by_role("row", name="c2999")).to_contain_text("4 50%Not measured")
    page.get_by_label("Range").select_option("all")
    expect(counts).to_have_attribute("aria-valuemax", "6")
    page.get_by_text("Show as a table").first.click()
    expect(page.get_by_role("row", name="14 Aug 2019")).to_contain_text("800")
    assert_accessible(page)

    page.goto(entity_page(demo.DASHBOARD, tab="usage"))
    expect(chart(page, "Views a day").locator("rect")).to_have_count(60)


def test_a_flow_has_its_jobs_runs_and_the_filter_holds_across_pages(page):
    page.goto(entity_page(FLOW, tab="runs"))
    outcomes = page.get_by_role("navigation", name="Outcomes").get_by_role("link")
    expect(outcomes).to_have_text(["All 60", "Failure 30", "Not ended 1", "Success 29"])
    outcomes.nth(1).press("Enter")
    expect(page.get_by_text("1 to 25 of 30")).to_be_visible()
    page.get_by_role("button", name="Next").click()
    listed = page.get_by_role("row", name=re.compile(r"^run \d"))
    expect(listed).to_have_text([re.compile(f"run {n}Failure.*5 stask0") for n in (8, 6, 4, 2, 0)])
    assert_accessible(page)


def test_runs_beyond_one_batch_are_reached(site, monkeypatch):
    monkeypatch.setattr(runs, "RUNS_PER_BATCH", 40)
    url, asked = f"{site.url}/api/web/runs", {"urn": FLOW, "outcome": "FAILURE"}
    first = httpx.get(url, params=asked, timeout=120).json()
    second = httpx.get(url, params=asked | {"batch": first["older"]}, timeout=120).json()

    names = [it["name"] for it in first["results"] + second["results"]]
    assert (names, second["older"]) == ([f"run {n}" for n in range(58, -1, -2)], None)


def test_a_plan_names_what_would_break_and_what_is_refused(page):
    page.goto("/")
    page.get_by_role("link", name="Plan", exact=True).click()
    page.get_by_label("Choose files").set_input_files(RENAME)
    expect(page.get_by_role("alert")).to_contain_text("1 breaking change")
    expect(page.get_by_role("heading", name="Column net_revenue of daily_revenue is dropped")).to_be_visible()
    expect(page.get_by_role("row", name="Sales overview")).to_contain_text("PossibleFinance Analytics")
    assert_accessible(page)

    page.get_by_label("Choose files").set_input_files({"name": HOSTILE, "mimeType": "", "buffer": b"[{}]"})
    expect(page.get_by_role("alert")).to_contain_text(re.compile("in what was checked.*1 refused"))
    expect(page.locator("main img")).to_have_count(0)


def test_a_limited_token_sees_nothing_of_entities_outside_its_patterns(site):
    patterns = (NODE, NIGHTLY.urn, demo.SHOWCASE, OF_STAGING, "urn:li:dataProcessInstance:nightly-0-*")
    secret = create_token(site.backend, "sales", "sales", parse_grants([f"read={it}" for it in patterns]))[1]
    settings = site.backend.settings.model_copy(update={"api_tokens": True})
    with (
        closing(type(site.backend)(settings)) as backend,
        served(backend) as url,
        httpx.Client(base_url=f"{url}/api/web", headers={"Token": secret}, timeout=120) as client,
    ):
        paths = ("health", "usage", "diagnosis", "runs")
        assert [client.get(it, params={"urn": TABLE}).status_code for it in paths] == [403] * 4
        health, usage = (client.get(it, params={"urn": NODE}).json() for it in paths[:2])
        diagnosis = client.get("diagnosis", params={"urn": demo.SHOWCASE})
        flow = client.get("runs", params={"urn": NIGHTLY.urn}).json()
        own = client.get("health", params={"urn": OF_STAGING})
        results = client.post("test-results", json={"urns": [FAILING], "count": 5}).json()

    assert [health[it] for it in ("tests", "incidents", "hidden_failing", "hidden_open")] == [[], [], 1, 1]
    assert (usage["sizes"], usage["columns"], results) == ([], None, {"results": {}})
    assert (usage["use"]["user_count"], usage["use"]["users"]) == (1, [])
    assert "order_id is unique" in own.text and "stg_orders" not in own.text
    assert not re.search("orders|Yesterday", diagnosis.text)
    assert "NARROWED" in [it["kind"] for it in diagnosis.json()["gaps"]]
    assert (flow["outcomes"], {it["job"] for it in flow["results"]}) == ({"FAILURE": 1, "SUCCESS": 2}, {None})
