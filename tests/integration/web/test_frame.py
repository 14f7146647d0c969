"""What every view gets from the frame: its place, drafts, suggestions, exact numbers and time limits."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP, PHONE, assert_accessible, entity_page, watched_page
from tests.support.drafts import start_draft
from tests.support.lineage import store
from tests.support.samples import dataset, schema, upstreams
from tests.support.sites import site_of
from tests.support.stack import drain

WIDE, APPLES, PEARS = (dataset(name) for name in ("wide", "apples", "pears"))
LARGE = 2**63 - 25
SCROLL = "main => main.scrollTop"
# In one go, so that no suggestions can arrive in between.
RETYPE_AND_ENTER = """(text) => {
    const box = Object.assign(document.activeElement, { value: text });
    box.dispatchEvent(new Event('input'));
    box.dispatchEvent(new KeyboardEvent('keydown', { key: 'Enter' }));
}"""


@pytest.fixture(scope="module")
def site(services):
    with site_of(services, []) as site:
        long_text = "\n\n".join(f"# Part {n}" for n in range(5))
        store(
            site.backend,
            (WIDE, "schemaMetadata", schema(*(f"{it}{n:03}" for it in ("kept", "left") for n in range(150)))),
            (WIDE, "datasetProperties", {"description": long_text}),
            (WIDE, "upstreamLineage", upstreams(dataset("source"))),
            (APPLES, "datasetProperties", {"name": "apples", "created": {"time": LARGE}}),
            (APPLES, "datasetProperties", {"name": "apples", "created": {"time": LARGE + 2}}),
            (PEARS, "datasetProperties", {"name": "pears"}),
        )
        drain(site.backend, "search", "graph")
        yield site


@pytest.fixture
def page(browser, site):
    with watched_page(browser, site.url) as page:
        yield page


def refresh(page):
    page.evaluate("import('./static/frame.js').then((frame) => frame.refresh())")


def test_back_reload_and_refresh_keep_the_filter_the_rows_the_scroll_and_the_focus(page):
    page.goto(entity_page(WIDE))
    expect(page.get_by_role("heading", name="Part 4")).to_be_attached()
    page.get_by_label("Filter columns").fill("kept")
    page.get_by_role("button", name="Show more columns").click()
    column = page.get_by_role("link", name="kept130")
    column.focus()
    column.scroll_into_view_if_needed()
    top = page.locator("main").evaluate(SCROLL)
    assert top > 2000

    def expect_place():
        expect(page.get_by_label("Filter columns")).to_have_value("kept")
        expect(column).to_be_focused()
        expect(page.locator("main")).to_have_js_property("scrollTop", top)

    page.keyboard.press("Enter")
    expect(page.locator(".node").first).to_be_visible()
    page.go_back()
    expect_place()
    page.reload()
    expect_place()
    column.evaluate("link => { link.dataset.old = true }")
    refresh(page)
    expect(column).not_to_have_attribute("data-old", "true")
    expect_place()

    # A new visit starts afresh.
    page.get_by_role("link", name="Catalogue").click()
    page.get_by_role("link", name="wide").click()
    expect(page.get_by_label("Filter columns")).to_have_value("")
    assert page.locator("main").evaluate(SCROLL) == 0


def test_history_keeps_a_large_integer_exact_and_an_opened_part_open(page):
    page.goto(entity_page(APPLES, tab="history"))
    expect(page.locator("main del").first).to_contain_text(str(LARGE))
    expect(page.locator("main ins").first).to_contain_text(str(LARGE + 2))

    first_version = page.locator("main details:not([open])").filter(has_text=str(LARGE))
    first_version.locator("summary").click()
    page.reload()
    expect(page.locator("main details[open]").filter(has_text=str(LARGE))).to_have_count(2)


def test_leaving_a_view_asks_before_its_draft_is_dropped(page):
    asked = []
    page.goto("/#/")
    page.get_by_role("link", name="pears").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("pears")
    address, editor = page.url, start_draft(page, "the description of pears")
    editor.press_sequentially("and/or")
    page.evaluate("import('./static/frame.js').then((frame) => { frame.refresh() })")

    for leave in (page.get_by_role("link", name="Pipeline").click, lambda: page.evaluate("history.back()")):
        page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
        with page.expect_event("dialog"):
            leave()
        expect(page).to_have_url(address)
        expect(editor).to_have_value("and/or")
    assert asked == ["You have not saved the description of pears. Leave without saving?"] * 2

    page.once("dialog", lambda dialog: dialog.accept())
    page.evaluate("history.back()")
    expect(page.get_by_role("link", name="apples")).to_be_visible()
    # The dropped draft is not asked about again.
    page.get_by_role("link", name="apples").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("apples")


def test_enter_never_picks_a_suggestion_for_the_previous_text(page):
    page.goto(entity_page(WIDE, tab="lineage"))
    search = page.get_by_role("combobox", name="Search the catalogue")
    search.fill("apples")
    expect(page.get_by_role("option", name="apples")).to_be_visible()
    search.press("ArrowDown")
    page.evaluate(RETYPE_AND_ENTER, "pears")
    expect(page.get_by_role("heading", level=1)).to_contain_text("pears”")

    # Where Enter picks the first suggestion, it waits for those of this text.
    page.go_back()
    page.get_by_role("button", name="Add upstream").first.click()
    page.keyboard.type("apples")
    expect(page.get_by_role("option", name="apples")).to_be_visible()
    page.evaluate(RETYPE_AND_ENTER, "pears")
    expect(page.locator(".node", has_text="pears")).to_be_visible()
    expect(page.locator(".node", has_text="apples")).to_have_count(0)

    # That draft outlives its view, so nothing is asked.
    page.get_by_role("link", name="Catalogue").click()
    expect(page.get_by_role("link", name="apples")).to_be_visible()


def test_a_request_that_hangs_is_noticed_and_then_given_up(page):
    page.clock.install()
    page.route("**/api/web/entity?*", lambda _: None)
    with page.expect_request("**/api/web/entity?*"):
        page.goto(entity_page(PEARS))
    page.clock.fast_forward(11_000)
    expect(page.get_by_text("The server is slow to answer")).to_be_visible()
    page.clock.fast_forward(50_000)
    expect(page.get_by_role("alert")).to_contain_text("did not answer within 60 s")
    expect(page.get_by_text("The server is slow to answer")).to_have_count(0)

    page.unroute_all()
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("pears")


@pytest.mark.parametrize(("viewport", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")])
def test_the_frame_and_the_routes_page_are_accessible(browser, site, viewport, scheme):
    with watched_page(browser, site.url, viewport, scheme) as page:
        page.goto("/#/nowhere")
        expect(page.locator("main")).to_be_focused()
        skip = page.get_by_role("link", name="Skip to the content")
        page.get_by_role("link", name="Metadata Streams").press("Shift+Tab")
        expect(skip).to_be_in_viewport()
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_be_focused()
        assert page.url.endswith("#/nowhere")

        page.keyboard.press("/")
        page.keyboard.type("zzz")
        expect(page.get_by_text("Nothing matches.")).to_be_visible()
        assert page.get_by_role("combobox").bounding_box()["width"] > 300
        assert_accessible(page)

        page.goto("/openapi")
        page.get_by_label("Filter the routes").fill("post truncate")
        page.locator("summary").click()
        assert_accessible(page)
