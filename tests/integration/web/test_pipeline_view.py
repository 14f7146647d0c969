"""The Pipeline view. No worker runs, so each test decides when records are read."""

import socket

import pytest
from playwright.sync_api import expect

from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.service.pipeline import heartbeat, status
from streams.service.pipeline.roles import ROLES
from streams.service.write.proposals import write
from tests.support.browser import PHONE, assert_accessible, watched_page
from tests.support.graphql import served
from tests.support.kafka import submit
from tests.support.lineage import store
from tests.support.operations import restarted
from tests.support.samples import dataset
from tests.support.sites import site_of
from tests.support.stack import drain, eventually

ORDERS = dataset("orders")
LARGE = 2**63 - 25


@pytest.fixture(scope="module")
def site(services):
    with site_of(services, [], unused_roles=",".join(ROLES)) as site:
        yield site


@pytest.fixture
def page(browser, site):
    with watched_page(browser, site.url) as page:
        page.clock.install()
        yield page


def state(page):
    return page.locator(".heading").get_by_role("status")


def test_a_replay_says_how_it_ended_and_a_payload_keeps_its_integers(page, site):
    store(site.backend, (ORDERS, "datasetProperties", {"description": "in the way"}))
    refused = propose(ORDERS, "datasetProperties", {"created": {"time": LARGE}}, ChangeType.CREATE)
    submit(site.backend, [refused], Origin())
    drain(site.backend, "writer")
    page.goto("/#/pipeline")
    page.get_by_text("Already exists", exact=True).click()
    page.get_by_text("Payload").click()
    expect(page.locator("pre")).to_contain_text(f'"time": {LARGE}')
    page.reload()
    expect(page.locator("pre")).to_be_visible()

    def replay():
        page.get_by_role("button", name="Replay", exact=True).click()
        expect(page.get_by_text("Replayed 1 record. Waiting for a writer")).to_be_visible()
        drain(site.backend, "writer")
        page.clock.fast_forward(2000)

    replay()
    expect(page.get_by_text("1 refused again and back in this list")).to_contain_text("exists")
    assert_accessible(page)
    store(site.backend, propose(ORDERS, "datasetProperties", None, ChangeType.DELETE))
    replay()
    expect(page.get_by_text("Replayed 1 record: 1 applied.")).to_be_visible()
    expect(page.get_by_role("article")).to_have_count(0)


def test_a_hung_server_is_not_live(page):
    page.goto("/#/pipeline")
    expect(state(page)).to_have_text("Live")
    held = []
    page.route("**/status", lambda route: held.append(route), times=1)
    eventually(lambda: page.clock.fast_forward(500) or held, "the next reading")
    page.clock.fast_forward(9000)
    expect(state(page)).to_have_text("Not live")
    expect(page.get_by_text("These figures are of")).to_contain_text("The server is not answering")

    held[0].continue_()
    expect(state(page)).to_have_text("Live")
    expect(page.get_by_text("These figures are of")).to_have_count(0)


def test_a_hung_search_engine_is_not_live(browser, site, monkeypatch):
    monkeypatch.setattr(status, "_SEARCH_SECONDS", 0.2)
    monkeypatch.setattr(status, "SILENT_SECONDS", 600)
    worker = heartbeat.WorkerReport("host", 1, "search", 0, 1, 0, None)
    heartbeat.report(site.backend, worker)
    unused = ",".join(name for name in ROLES if name != "search")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        engine = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with (
            restarted(site.backend, search_url=engine, unused_roles=unused) as backend,
            served(backend) as url,
            watched_page(browser, url) as page,
        ):
            page.goto("/#/pipeline")
            expect(state(page)).to_have_text("1 problem")
            expect(page.get_by_text("The search engine")).to_contain_text("streams doctor")
    with restarted(site.backend, unused_roles=unused) as backend:
        assert status.pipeline_status(backend).problems == []
    heartbeat.retire(site.backend, worker)


def test_hooks_and_loops_are_shown_and_fit_a_phone(browser, new_backend):
    backend = new_backend(partitions=1, unused_roles=",".join(ROLES))
    for n in range(12):
        names = {"pipelineName": ("dbt", "<b>hive</b>")[n % 2], "runId": f"run{n}"}
        write(backend, [propose(ORDERS, "status", {"removed": n % 2 == 0}, system_metadata=names)], Origin())
    clause = {"and": [{"field": "platform", "value": "hive"}]}
    store(backend, ("urn:li:form:review", "dynamicFormAssignment", {"filter": {"or": [clause]}}))

    with served(backend) as url, watched_page(browser, url, PHONE, "dark") as page:
        page.goto("/#/pipeline")
        expect(state(page)).to_have_text("1 problem")
        expect(page.get_by_role("row", name="Assign a form").get_by_role("cell").nth(1)).to_have_text("1")
        loop = page.get_by_role("row", name="orders")
        expect(loop).to_contain_text("the pipeline <b>hive</b>")
        assert_accessible(page)
        loop.get_by_role("link").click()
        expect(page.get_by_role("link", name="History", exact=True)).to_have_attribute("aria-current", "page")
