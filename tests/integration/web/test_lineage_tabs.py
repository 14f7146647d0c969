"""Reading and editing lineage and impact in the browser: drafts, columns, the past, siblings and phones."""

import csv
import re
from operator import itemgetter
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from streams.model.urns.urn import column_urn
from tests.support.aspects import owners
from tests.support.browser import DESKTOP, PHONE, assert_accessible, entity_page, watched_page
from tests.support.graphql import served
from tests.support.health import check, incident, new_assertion, new_incident, run
from tests.support.lineage import UP, column_entry, degrees, erase, index, job, job_io, moment, store
from tests.support.samples import dataset, schema, unique, upstreams
from tests.support.stack import drain, namespace

MARKUP = '<img src="x" onerror="window.ran = true">'
EDITS = "**/api/web/lineage/edits"


@pytest.fixture(scope="module")
def backend(services):
    with namespace(services, retained_versions=2) as backend:
        yield backend


@pytest.fixture(scope="module")
def url(backend):
    with served(backend) as url:
        yield url


@pytest.fixture
def page(browser, url):
    with watched_page(browser, url) as page:
        yield page


def named(urn, name, *columns):
    return (urn, "datasetProperties", {"name": name}), (urn, "schemaMetadata", schema(*columns))


def reads(target, source, *pairs):
    entries = [column_entry([(source, read)], [(target, written)]) for read, written in pairs]
    return target, "upstreamLineage", upstreams(source) | {"fineGrainedLineages": entries}


@pytest.fixture
def shop(backend):
    """raw -> orders -> report, and raw.cents -> orders.amount -> report.total."""
    it = SimpleNamespace(**{name: dataset(unique()) for name in ("raw", "orders", "report")})
    index(
        backend,
        *named(it.raw, "raw", "cents", "tax, (net)", MARKUP),
        *named(it.orders, "orders", "id", "amount"),
        *named(it.report, "report", "total"),
        (it.report, "ownership", owners("finance")),
        reads(it.orders, it.raw, ("cents", "amount")),
        reads(it.report, it.orders, ("amount", "total")),
    )
    return it


def node(page, name):
    return page.get_by_role("group", name="Lineage graph").get_by_role("button", name=name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


def tab_to(page, target):
    """Presses Tab until the target has the focus, and then Enter."""
    expect(target).to_be_visible()
    for _ in range(60):
        if target.evaluate("it => it === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {target}")


def remove_edge(page, of, other):
    node(page, of).click()
    button(page, f"Remove the edge with {other}").click()


def downloaded(page, *headings):
    with page.expect_download() as download:
        button(page, "Download CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(map(itemgetter(*headings), csv.DictReader(file)))


def test_save_leaves_alone_the_edits_that_the_picture_does_not_show(page, backend, shop):
    drafts = "async () => (await import('/static/core/drafts.js')).unsavedDrafts()"
    page.goto(entity_page(shop.raw, tab="lineage", down=1))
    remove_edge(page, "raw", "orders")
    page.goto(entity_page(shop.report, tab="lineage", up=1))
    remove_edge(page, "report", "orders")
    expect(page.get_by_text("1 unsaved edit is not in this picture")).to_be_visible()
    button(page, "Save").click()
    expect(page.get_by_text("Saved: 1 edge changed.")).to_be_visible()

    assert degrees(backend, shop.raw) == {shop.orders: 1}
    assert page.evaluate(drafts) == ["1 edit of lineage"]
    page.get_by_role("link", name="Show", exact=True).click()
    expect(page.locator(".edge.remove")).to_have_count(1)
    button(page, "Cancel").click()
    expect(node(page, "raw")).to_be_focused()
    assert page.evaluate(drafts) == []


def test_a_lost_reply_is_not_taken_for_a_refusal(page, backend, shop):
    def lose_reply(route):
        route.fetch()
        route.abort()

    page.goto(entity_page(shop.orders, tab="lineage"))
    remove_edge(page, "orders", "raw")
    page.route(EDITS, lose_reply, times=1)
    button(page, "Save").click()
    expect(page.get_by_text("Saved: 1 edge changed.")).to_be_visible()
    assert degrees(backend, shop.raw) == {}

    button(page, "Remove the edge with report").click()
    page.route(EDITS, lose_reply, times=2)
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("It is not known whether the edits were saved")
    assert page.get_by_text("Saved: 1 edge changed.").count() == 0

    store(backend, erase(shop.report))
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text(re.compile("Nothing was saved.*does not exist"))


def test_a_double_click_centres_a_node_that_the_panel_comes_to_cover(page, shop):
    page.set_viewport_size({"width": 800, "height": 700})
    page.goto(entity_page(shop.orders, tab="lineage"))
    node(page, "report").dblclick()

    expect(page.get_by_role("heading", level=1)).to_have_text("report")
    expect(page.locator(".edge.remove")).to_have_count(0)


def test_names_are_whole_where_there_is_room_and_health_is_marked_in_words(page, backend, shop):
    long, test = "MONTHLY_WAREHOUSE_MOVEMENTS_WITH_WORKING_MARGINS", new_assertion()
    store(backend, *named(shop.raw, long, "cents"), check(test, shop.orders), run(test, 5, "FAILURE"))
    store(backend, incident(new_incident(), shop.orders))
    drain(backend)
    page.goto(entity_page(shop.orders, tab="lineage", column="amount"))

    expect(node(page, "orders")).to_have_accessible_description(re.compile("1 failing test, 1 open incident"))
    expect(page.locator(".node .badge")).to_have_text(["1 failing test", "1 open incident"])
    cut = "all => all.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.textContent)"
    assert page.locator(".node :is(.name, .kind, .column span)").evaluate_all(cut) == []


def test_time_and_column_go_from_tab_to_tab_and_the_csv_keeps_to_the_filter(page, shop):
    tabs = page.get_by_role("navigation", name="Views of this entity")
    page.goto(entity_page(shop.raw, tab="lineage", open=shop.raw))
    button(page, "Follow cents").click()
    expect(page.locator("path.trail")).to_have_count(2)
    page.get_by_label("As of").fill("2099-01-02T03:04:05")
    expect(page.get_by_text("Lineage as it stood on")).to_be_visible()
    tabs.get_by_role("link", name="Impact").click()
    expect(page.get_by_label("A change to")).to_have_value("cents")
    expect(page.get_by_label("As of")).to_have_value("2099-01-02T03:04:05")

    page.get_by_label("Filter by name or owner").fill("FINANCE")
    expect(page.get_by_role("heading", name="1 of 2 entities downstream")).to_be_visible()
    assert downloaded(page, "Name", "Columns") == [
        ("report", "total"),
        ('Filtered by "FINANCE": 1 of 2.', None),
    ]
    tabs.get_by_role("link", name="Lineage").click()
    expect(page.get_by_text("Following cents of raw")).to_be_visible()
    expect(page.get_by_text("Lineage as it stood on")).to_be_visible()


def test_column_edges_are_edited_by_keyboard_and_mouse_and_outlast_ingestion(page, backend, shop):
    page.goto(entity_page(shop.orders, tab="lineage", column="amount"))
    tab_to(page, button(page, "Its edges"))
    tab_to(page, button(page, "Remove the edge with cents of raw"))
    tab_to(page, button(page, "Add upstream column"))
    tab_to(page, page.get_by_title("Join to tax, (net)"))
    expect(page.get_by_text("1 edge to add, 1 edge to remove")).to_be_visible()

    button(page, "Add upstream column").click()
    button(page, "Columns of raw").click()
    button(page, f"Follow {MARKUP}").click()
    expect(page.locator(".edge.add")).to_have_count(2)
    page.locator(".edge.trail").dispatch_event("click")
    page.get_by_label("Details").get_by_role("button", name="Remove").click()
    button(page, "Save").click()
    expect(page.get_by_text("Saved: 4 edges changed.")).to_be_visible()

    index(backend, reads(shop.orders, shop.raw, ("cents", "amount"), ("cents", "id")))
    amount = column_urn(shop.orders, "amount")
    assert degrees(backend, amount, UP) == {column_urn(shop.raw, it): 1 for it in ("tax, (net)", MARKUP)}
    assert degrees(backend, amount) == {}
    assert degrees(backend, column_urn(shop.raw, "cents")) == {column_urn(shop.orders, "id"): 1}
    page.reload()
    expect(page.locator(".column.followed span:first-child")).to_have_text(["tax, (net)", MARKUP, "amount"])
    assert page.evaluate("() => window.ran") is None


def test_a_jobs_column_edge_cannot_be_removed_and_says_why(page, backend, shop):
    entries = [column_entry([(shop.raw, "cents")], [(shop.orders, "id")])]
    index(
        backend,
        (job("load"), "dataJobInputOutput", job_io([shop.raw], [shop.orders], fineGrainedLineages=entries)),
    )
    page.goto(entity_page(shop.orders, tab="lineage", column="id"))
    button(page, "Its edges").click()

    expect(button(page, "Remove the edge with cents of raw")).to_be_disabled()
    expect(button(page, "Remove the edge with cents of raw")).to_have_attribute(
        "title", re.compile("at its source")
    )


def test_the_past_has_the_names_and_columns_of_then_or_says_that_they_are_gone(page, backend, shop):
    then = moment(backend)
    index(backend, *named(shop.orders, "sales", "amount", "vat"), (shop.raw, "status", {"removed": True}))
    for number in range(3):
        store(backend, *named(shop.report, f"report {number}", f"total_{number}"))
    page.goto(entity_page(shop.orders, tab="lineage", at=then, open=[shop.orders, shop.report], column="id"))

    expect(page.locator(".node .name")).to_have_text(["raw", "orders", "report 0"])
    expect(page.locator(".column span:first-child")).to_have_text(["id", "amount", "total_0"])
    expect(page.locator(".ghost")).to_have_count(0)
    for what in ("names", "columns"):
        expect(page.get_by_text(f"The {what} of that time are no longer kept for report 0.")).to_be_visible()
    button(page, "Stop").click()
    button(page, "Now").click()
    expect(page.locator(".node .name")).to_have_text(["raw", "sales", "report 2"])
    expect(page.locator(".column span:first-child")).to_have_text(["amount", "vat", "total_2"])
    expect(page.get_by_text("no longer kept")).to_have_count(0)

    page.goto(entity_page(shop.orders, tab="impact", at=then, column="id"))
    expect(page.get_by_label("A change to").get_by_role("option")).to_have_text(
        ["Any column", "id", "amount"]
    )
    page.get_by_label("A change to").select_option("amount")
    expect(page.get_by_role("row", name="report 0")).to_contain_text("Certain")
    expect(page.get_by_text("Some names of that time are no longer kept")).to_be_visible()


def test_siblings_share_their_columns_and_are_listed_once_in_impact(page, backend, shop):
    name = unique()
    model, table, chart = dataset(name, "dbt"), dataset(name, "snowflake"), dataset(unique())
    store(
        backend,
        *named(model, "facts", "total", "note"),
        *named(table, "FACTS", "TOTAL", "NOTE", "LOADED"),
        *named(chart, "board", "sum", "caption"),
        (table, "ownership", owners("warehouse")),
        reads(model, shop.report, ("total", "total")),
        reads(table, model, ("total", "TOTAL")),
        reads(chart, table, ("TOTAL", "sum")),
    )
    drain(backend)
    page.goto(entity_page(model, tab="lineage", up=1, open=model, column="total"))
    centre = page.locator(".node.centre")
    expect(centre.locator(".column span:first-child")).to_have_text(["total", "note", "LOADED"])
    expect(page.locator(".node .name")).to_have_text(["raw", "orders", "report", "facts", "board"])
    expect(page.locator("path.trail")).to_have_count(4)

    centre.get_by_role("button", name="Follow note").click()
    expect(page.get_by_text("Following note of facts")).to_be_visible()
    button(page, "Its edges").click()
    button(page, "Add downstream column").click()
    page.get_by_title("Join to caption").click()
    button(page, "Save").click()
    expect(page.get_by_text("Saved: 1 edge changed.")).to_be_visible()
    expect(page.locator("path.trail")).to_have_count(1)
    assert degrees(backend, column_urn(chart, "caption"), UP) == {column_urn(table, "NOTE"): 1}

    shown = "Hops", "URN", "Owners", "Columns"
    page.goto(entity_page(shop.report, tab="impact", column="total"))
    assert downloaded(page, *shown) == [("1", model, "warehouse", "total"), ("2", chart, "", "sum")]
    page.goto(entity_page(model, tab="impact"))
    expect(page.get_by_role("heading", name="1 entity downstream")).to_be_visible()
    assert downloaded(page, *shown) == [("1", chart, "", "")]
    page.goto(entity_page(model, tab="impact", apart=1))
    expect(page.get_by_role("heading", name="2 entities downstream")).to_be_visible()


@pytest.mark.parametrize(("viewport", "scheme"), [(PHONE, "dark"), (DESKTOP, "light")])
def test_both_tabs_are_accessible_and_a_selected_node_stays_in_sight(browser, url, shop, viewport, scheme):
    with watched_page(browser, url, viewport, scheme) as page:
        page.goto(entity_page(shop.orders, tab="lineage", column="id", open=shop.orders))
        remove_edge(page, "orders", "raw")
        expect(node(page, "orders")).to_be_in_viewport(ratio=0.9)
        assert_accessible(page)
        button(page, "Cancel").click()
        button(page, "Follow amount").click()
        expect(page.locator("path.trail")).to_have_count(2)
        button(page, "Its edges").click()
        button(page, "Add upstream column").click()
        assert_accessible(page)

        page.goto(entity_page(shop.raw, tab="impact", column="cents"))
        expect(page.get_by_text("total", exact=True)).to_be_in_viewport()
        assert_accessible(page)
