"""The web page in headless Chromium, against running workers."""

import csv
import re
from datetime import datetime
from operator import itemgetter
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from streams.model.pipeline.records import ChangeType, Origin, propose
from streams.service.read.entities import get_entities
from tests.support.aspects import owners, tags, typed
from tests.support.browser import entity_page, watched_page
from tests.support.kafka import submit
from tests.support.lineage import UP, column_entry, degrees, moment, store
from tests.support.samples import STAMP, dataset, schema, unique, upstreams
from tests.support.stack import eventually

MARKUP = '<script>window.ran = true</script><img src="x" onerror="window.ran = true">'
FORMULA = '=HYPERLINK("x")'


@pytest.fixture(scope="module")
def shop(stack):
    """raw -> orders -> report, and a table with a thousand readers. Only this catalogue has its word."""
    word = unique("w")
    names = ("raw", "orders", "report", "spare", "edited", "hub")
    it = SimpleNamespace(word=word, **{name: dataset(f"{word}.{name}") for name in names})
    it.topic = dataset(f"{word}.clicks", "kafka")
    it.keyed = dataset(unique(), "kafka")
    run = f"urn:li:dataProcessInstance:{word}"

    def copied(source, source_column, target, target_column):
        entry = column_entry([(source, source_column)], [(target, target_column)])
        return target, "upstreamLineage", upstreams(source) | {"fineGrainedLineages": [entry]}

    ended = {"type": "FAILURE", "nativeResultType": "airflow"}
    store(
        stack.backend,
        (it.raw, "schemaMetadata", schema("cents", "note")),
        (it.orders, "schemaMetadata", schema("id", "amount")),
        (it.report, "schemaMetadata", schema("total")),
        (it.orders, "datasetProperties", {"description": "First draft"}),
        (
            it.orders,
            "datasetProperties",
            {"description": MARKUP, "customProperties": {"retention": "30 days"}},
        ),
        (it.orders, "ownership", owners("sales-team")),
        (it.orders, "globalTags", tags("gold")),
        (it.report, "datasetProperties", {"name": FORMULA}),
        (it.report, "ownership", owners("finance")),
        copied(it.raw, "cents", it.orders, "amount"),
        copied(it.orders, "amount", it.report, "total"),
        (it.edited, "upstreamLineage", upstreams(it.topic)),
        (it.keyed, "schemaMetadata", schema(typed("int", "id", key=True), typed("int", "id"))),
        (dataset(f"{unique()}.reader"), "upstreamLineage", upstreams(it.keyed)),
        *((urn, "status", {"removed": False}) for urn in (it.spare, it.topic, it.hub)),
        (run, "dataProcessInstanceProperties", {"name": "nightly load", "created": STAMP}),
        (run, "dataProcessInstanceOutput", {"outputs": [it.orders]}),
        (
            run,
            "dataProcessInstanceRunEvent",
            {"timestampMillis": 65_001, "status": "COMPLETE", "result": ended},
        ),
        (it.hub, "upstreamLineage", upstreams(*(dataset(f"{word}.source{n:04}") for n in range(1000)))),
    )
    stack.wait()
    return it


@pytest.fixture(scope="module")
def page(browser, stack):
    """The app is loaded once; the tests move by address, as a person does."""
    with watched_page(browser, stack.url) as page:
        yield page


def node(page, name):
    return page.get_by_role("group", name="Lineage graph").get_by_role("button", name=name, exact=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def test_a_search_is_narrowed_by_facets_and_leads_to_the_entity(page, shop):
    page.goto("/")
    expect(page.get_by_role("heading", name="Catalogue")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type(shop.word)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=f"Results for “{shop.word}”")).to_be_visible()
    results = page.locator(".results .name")

    page.get_by_role("checkbox", name="Kafka").click()
    expect(results).to_have_text([f"{shop.word}.clicks"])
    page.get_by_role("checkbox", name="Hive").click()
    expect(results).to_have_count(7)
    page.get_by_role("checkbox", name="gold").click()
    expect(results).to_have_text([f"{shop.word}.orders"])

    results.get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{shop.word}.orders")
    for text in ("amount", "sales-team", "gold", "30 days"):
        expect(page.locator(".with-facts")).to_contain_text(text)


def test_a_suggestion_is_chosen_by_keyboard(page, shop):
    page.goto("/#/nowhere")
    expect(page.get_by_text("There is no such page")).to_be_visible()
    page.get_by_role("combobox", name="Search the catalogue").fill(f"{shop.word}.spa")
    expect(page.get_by_role("listbox").get_by_role("option").first).to_contain_text(f"{shop.word}.spare")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")

    expect(page.get_by_role("heading", level=1)).to_have_text(f"{shop.word}.spare")


def test_markup_in_a_description_is_shown_as_text_and_history_gives_the_difference(page, shop):
    page.goto(entity_page(shop.orders))
    expect(page.get_by_text(MARKUP, exact=True)).to_be_visible()
    expect(page.locator("main script, main img")).to_have_count(0)

    page.get_by_role("link", name="History").click()
    expect(page.locator("del")).to_have_text(["First draft"])
    expect(page.locator("ins").get_by_text(MARKUP, exact=True)).to_be_visible()
    assert page.evaluate("() => window.ran") is None


def test_runs_show_their_outcome_and_duration(page, shop):
    page.goto(entity_page(shop.orders, tab="runs"))

    expect(page.get_by_role("row", name="nightly load")).to_contain_text(re.compile("Failure.*1 min 5 s"))


def test_a_column_is_followed_through_and_its_address_can_be_shared(page, shop):
    page.goto(entity_page(shop.raw, tab="lineage", down=1))
    press(page, f"Columns of {shop.word}.raw")
    expect(page.locator(".node")).to_have_count(2)
    press(page, "Follow cents")
    expect(page.locator(".column.followed span:first-child")).to_have_text(["cents", "amount", "total"])

    page.reload()
    expect(page.locator(".column span:first-child")).to_have_text(["cents", "note", "amount", "total"])
    expect(page.locator("path.trail")).to_have_count(2)


def test_hops_expanding_and_recentring_move_through_the_graph(page, shop):
    page.goto(entity_page(shop.report, tab="lineage"))
    expect(page.get_by_role("heading", level=1)).to_have_text(FORMULA)
    expect(node(page, f"{shop.word}.raw")).to_be_visible()
    page.get_by_role("combobox", name="Upstream").select_option("1")
    expect(node(page, f"{shop.word}.raw")).to_have_count(0)
    press(page, f"1 more upstream of {shop.word}.orders")
    expect(node(page, f"{shop.word}.orders")).to_be_focused()

    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Enter")
    press(page, "Centre here")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{shop.word}.raw")


def test_an_edge_is_added_and_another_removed_and_the_past_still_has_the_old_one(page, stack, shop):
    clicks, spare = f"{shop.word}.clicks", f"{shop.word}.spare"
    # The picker counts in seconds.
    before = moment(stack.backend) // 1000 + 1
    page.goto(entity_page(shop.edited, tab="lineage"))
    node(page, f"{shop.word}.edited").click()
    press(page, f"Remove the edge with {clicks}")
    press(page, "Cancel")
    expect(page.locator(".edge.remove")).to_have_count(0)

    press(page, f"Remove the edge with {clicks}")
    press(page, "Add upstream")
    page.keyboard.type(spare)
    page.get_by_role("option", name=spare).click()
    expect(page.get_by_text("1 edge to add, 1 edge to remove")).to_be_visible()
    assert degrees(stack.backend, shop.edited, UP) == {shop.topic: 1}
    eventually(lambda: moment(stack.backend) > before * 1000)
    press(page, "Save")
    expect(page.get_by_text(re.compile(r"Added by hand by System on \d+ \w+ 20\d\d"))).to_be_visible()
    expect(node(page, clicks)).to_have_count(0)
    assert degrees(stack.backend, shop.edited, UP) == {shop.spare: 1}

    local = datetime.fromtimestamp(before, ZoneInfo("Asia/Kolkata"))
    page.get_by_label("As of").fill(local.strftime("%Y-%m-%dT%H:%M:%S").removesuffix(":00"))
    expect(node(page, clicks)).to_be_visible()
    expect(node(page, spare)).to_have_count(0)
    expect(page.get_by_role("button", name="Add upstream").first).to_be_disabled()
    press(page, "Now")
    expect(node(page, spare)).to_be_visible()


def test_siblings_are_one_node_whose_edges_are_edited_at_their_own_ends(page, stack):
    name = unique()
    model, table = dataset(f"{name}.orders", "dbt"), dataset(f"{name}.orders", "postgres")
    reader, spare = dataset(f"{name}.reader"), dataset(f"{name}.spare")
    store(
        stack.backend,
        (table, "upstreamLineage", upstreams(model)),
        (reader, "upstreamLineage", upstreams(table)),
        (spare, "status", {"removed": False}),
    )
    stack.wait()
    page.goto(entity_page(reader, tab="lineage"))
    kinds = node(page, f"{name}.orders").locator(".kind")
    expect(kinds).to_have_text(["dbt + PostgreSQL · Dataset"])
    page.get_by_label("Siblings").select_option("Apart")
    expect(kinds).to_have_text(["dbt · Dataset", "PostgreSQL · Dataset"])
    page.get_by_label("Siblings").select_option("Together")
    expect(page.locator(".edge")).to_have_count(1)

    node(page, f"{name}.orders").click()
    press(page, f"Remove the edge with {name}.reader")
    page.get_by_label("Details").get_by_role("button", name="Add downstream").click()
    page.keyboard.type(f"{name}.spare")
    page.get_by_role("option", name=f"{name}.spare").click()
    expect(page.locator(".edge.add, .edge.remove")).to_have_count(2)
    expect(page.locator(".node")).to_have_count(3)
    press(page, "Save")
    expect(page.get_by_text("Saved: 2 edges changed.")).to_be_visible()
    stack.wait()
    assert degrees(stack.backend, model) == {table: 1, spare: 1}


def test_any_of_a_thousand_neighbours_can_be_found_and_drawn(page, shop):
    page.goto(entity_page(shop.hub, tab="lineage"))
    press(page, f"990 more upstream of {shop.word}.hub")
    expect(page.locator(".node")).to_have_count(11)
    page.keyboard.type("source0777")
    expect(page.get_by_role("checkbox")).to_have_count(1)
    page.get_by_role("checkbox").check()

    expect(node(page, f"{shop.word}.source0777")).to_be_in_viewport()
    expect(page.locator(".edge")).to_have_count(11)


def test_more_neighbours_than_are_counted_are_said_to_be_over_that(page, stack):
    name = unique()
    sources = (dataset(f"{name}.source{n:04}") for n in range(1100))
    store(stack.backend, (dataset(name), "upstreamLineage", upstreams(*sources)))
    stack.wait()
    page.goto(entity_page(dataset(name), tab="lineage"))
    expect(page.get_by_role("button", name=f"Over 990 more upstream of {name}")).to_have_text(">990")
    node(page, name).click()
    expect(page.get_by_role("heading", name="Upstream")).to_contain_text("over 1,000")
    press(page, "Over 990 more…")
    expect(page.get_by_text("The first 50 of over 1,000.")).to_be_visible()
    page.keyboard.type("source1099")
    page.get_by_role("checkbox", name="source1099").check()

    expect(page.get_by_role("button", name=f"Over 989 more upstream of {name}")).to_be_visible()


def test_the_impact_of_a_column_downloads_with_no_formula_in_it(page, shop):
    page.goto(entity_page(shop.raw, tab="impact", column="note"))
    expect(page.get_by_text("Nothing is downstream")).to_be_visible()
    page.get_by_role("combobox", name="A change to").select_option("cents")
    expect(page.get_by_role("row", name=FORMULA)).to_contain_text("finance")
    with page.expect_download() as download:
        press(page, "Download CSV")

    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        shown = itemgetter("Hops", "Name", "Owners", "Columns", "Certainty")
        rows = list(map(shown, csv.DictReader(file)))
    assert rows == [
        ("1", f"{shop.word}.orders", "sales-team", "amount", "certain"),
        ("2", f"'{FORMULA}", "finance", "total", "certain"),
    ]


def test_a_topics_key_and_value_columns_are_both_shown_with_their_possible_impact(page, shop):
    page.goto(entity_page(shop.keyed))
    expect(page.locator(".column-tree tbody")).to_have_text([re.compile("^Keyid"), re.compile("^Valueid")])
    page.goto(entity_page(shop.keyed, tab="impact"))
    page.get_by_role("combobox", name="A change to").select_option(label="id (key)")
    expect(page.get_by_role("row", name=".reader")).to_contain_text("Possible")


def test_the_pipeline_shows_a_rate_while_records_flow(page, stack):
    urn = dataset(unique())
    page.goto("/#/pipeline")
    rate = page.locator("[data-role=writer] dd").first

    def is_moving():
        submit(stack.backend, [propose(urn, "status", {"removed": False})], Origin())
        return re.search("[1-9]", rate.inner_text())

    assert eventually(is_moving, "a rate above zero")
    expect(page.get_by_role("row", name="writer")).to_contain_text("Running")


def test_a_failed_record_shows_its_payload_and_is_replayed(page, stack):
    urn, note = dataset(unique()), unique("note")
    store(stack.backend, (urn, "datasetProperties", {"description": "in the way"}))
    refused = propose(urn, "datasetProperties", {"description": note}, ChangeType.CREATE)
    submit(stack.backend, [refused], Origin())
    stack.wait()
    page.goto("/#/pipeline?cause=already-exists")
    expect(page.locator("[data-role=writer] dd")).to_have_text(
        [re.compile(r"^[\d.,]+$"), re.compile(r"^\d+$"), "1"]
    )
    record = page.get_by_role("article").filter(has_text=urn)
    record.get_by_text("Payload").click()
    expect(record.locator("pre")).to_contain_text(note)

    store(stack.backend, propose(urn, "datasetProperties", None, ChangeType.DELETE))
    record.get_by_role("button", name="Replay").click()
    expect(page.get_by_text("Replayed 1 record")).to_be_visible()
    stack.wait()

    stored = get_entities(stack.backend, [urn])[urn].aspects["datasetProperties"]
    assert stored.value()["description"] == note
    expect(record).to_have_count(0)


def test_a_slip_in_an_address_and_a_silent_server_say_what_to_do(page, shop):
    page.goto(entity_page(shop.orders.replace("orders", "ORDERS")))
    expect(page.get_by_role("alert")).to_contain_text(f"did you mean {shop.orders}?")

    page.context.set_offline(True)
    page.evaluate("address => { location.hash = address }", entity_page(shop.orders)[1:])
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached")
    page.context.set_offline(False)
    press(page, "Try again")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{shop.word}.orders")
