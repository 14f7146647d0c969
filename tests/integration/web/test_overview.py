"""An entity's Overview tab, in a browser and through its routes."""

import re
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect

from streams.model.urns.urn import column_urn
from streams.service.auth.tokens import create_token, parse_grants
from streams.service.read import profile
from tests.support.aspects import column, owners, schema, tags, typed
from tests.support.browser import PHONE, assert_accessible, entity_page, watched_page
from tests.support.graphql import served
from tests.support.lineage import store
from tests.support.samples import STAMP, dataset
from tests.support.sites import Site
from tests.support.stack import drain, namespace

TABLE, NODE = dataset("sales.orders", "snowflake"), dataset("sales.orders", "dbt")
CUSTOMERS, WIDE, TOPIC = dataset("sales.customers"), dataset("sales.wide"), dataset("sales.clicks", "kafka")
SALARIES, UNSENT = dataset("hr.salaries"), dataset("sales.unsent")
DATABASE, SCHEMA = "urn:li:container:database", "urn:li:container:schema"
DASHBOARD, CHART, QUERY = "urn:li:dashboard:(looker,1)", "urn:li:chart:(looker,unsent)", "urn:li:query:1"
HOSTILE = '<img src="x" onerror="window.ran = true">'
SCRIPT = "javascript:window.ran=true"


def foreign_key(name, table):
    ends = {"sourceFields": [column_urn(TABLE, name)], "foreignFields": [column_urn(table, "id")]}
    return {"name": name, "foreignDataset": table, **ends}


def catalogue():
    keys = [foreign_key("BUYER", CUSTOMERS), foreign_key("SELLER", SALARIES)]
    fields = (column(name, "NUMBER") for name in ("ID", "BUYER", "SELLER"))
    paths = (f"part{n // 100}{f'.field{n}' if n % 100 else ''}" for n in range(10_000))
    custom = {"wiki": "https://wiki.example.com/orders", HOSTILE: SCRIPT}
    link = {"url": SCRIPT, "description": HOSTILE, "createStamp": STAMP}
    info = {"title": "Revenue", "description": "", "charts": [CHART], "datasets": [TABLE, SALARIES]}
    return [
        (DATABASE, "containerProperties", {"name": "warehouse"}),
        (SCHEMA, "containerProperties", {"name": "sales"}),
        (SCHEMA, "container", {"container": DATABASE}),
        (TABLE, "container", {"container": SCHEMA}),
        (TABLE, "schemaMetadata", schema(*fields, primaryKeys=["ID"], foreignKeys=keys)),
        (TABLE, "datasetProperties", {"name": "ORDERS", "customProperties": custom}),
        (TABLE, "ownership", owners("ana")),
        (TABLE, "institutionalMemory", {"elements": [link]}),
        (TABLE, "siblings", {"siblings": [NODE], "primary": False}),
        (NODE, "siblings", {"siblings": [TABLE], "primary": True}),
        (
            NODE,
            "datasetProperties",
            {"description": f"One row for **each order**. [Run]({SCRIPT}) {HOSTILE}"},
        ),
        (NODE, "schemaMetadata", schema(column("id", description="The `order` number"))),
        (
            NODE,
            "viewProperties",
            {"viewLogic": "select 1\n" * 30, "viewLanguage": "SQL", "materialized": True},
        ),
        (NODE, "globalTags", tags("gold")),
        (NODE, "ownership", owners("ana")),
        (column_urn(TABLE, "BUYER"), "globalTags", tags("personal")),
        (CUSTOMERS, "schemaMetadata", schema(column("name"), column("id"))),
        (SALARIES, "ownership", owners("ana")),
        (WIDE, "schemaMetadata", schema(*map(column, paths))),
        (
            TOPIC,
            "schemaMetadata",
            schema(column(typed("long", "id"), "id"), column(typed("int", "id", True), "id")),
        ),
        (DASHBOARD, "dashboardInfo", info | {"lastModified": {}}),
        (QUERY, "querySubjects", {"subjects": [{"entity": UNSENT}, {"entity": column_urn(CUSTOMERS, "id")}]}),
        *((dataset(f"sales.t{n:02}"), "globalTags", tags("many")) for n in range(45)),
    ]


@pytest.fixture(scope="module")
def site(services):
    with namespace(services) as backend:
        assert {it.status for it in store(backend, *catalogue())} == {"applied"}
        drain(backend, "graph", "search")
        with served(backend) as url:
            yield Site(backend, url)


@pytest.fixture(scope="module")
def page(browser, site):
    with watched_page(browser, site.url) as page:
        yield page


def link(page, name):
    return page.get_by_role("main").get_by_role("link", name=name, exact=True)


def part(page, title):
    return page.locator("section").filter(has=page.get_by_role("heading", name=re.compile(f"^{title}")))


def test_a_table_and_its_dbt_model_are_one_page_and_can_be_seen_apart(page):
    page.goto(entity_page(TABLE))
    expect(part(page, "Description").locator("strong")).to_have_text("each order")
    expect(page.get_by_role("row", name="Primary key")).to_contain_text(
        re.compile("ID.*NUMBER.*order number")
    )
    expect(page.get_by_role("row", name="BUYER")).to_contain_text("personal")
    expect(link(page, "gold")).to_be_visible()
    expect(link(page, "https://wiki.example.com/orders")).to_have_attribute("rel", re.compile("noopener"))
    expect(part(page, "Links")).to_contain_text(HOSTILE)
    expect(page.locator("main img, main a[href^=javascript]")).to_have_count(0)
    part(page, "Definition").get_by_role("button", name="Show all 30 lines").click()
    expect(page.get_by_role("button", name="Show less")).to_be_focused()
    part(page, "Details").get_by_text("View", exact=True).click()
    expect(part(page, "Details").get_by_role("definition")).to_contain_text(["Yes", "SQL"])
    assert_accessible(page)

    page.get_by_role("navigation", name="Siblings").get_by_role("link", name="Snowflake").click()
    expect(page.get_by_text("It has no description.")).to_be_visible()
    expect(link(page, "gold")).to_have_count(0)
    link(page, "Together").click()
    link(page, "sales.customers.id").click()
    expect(page.locator("tr[aria-current]").get_by_role("link").first).to_have_text("id")
    assert page.evaluate("() => window.ran") is None


def test_what_was_only_mentioned_has_a_page_and_what_has_none_is_no_link(page):
    page.goto(entity_page(TABLE))
    crumbs = page.get_by_role("navigation", name="Breadcrumbs").get_by_role("link")
    expect(crumbs).to_have_text(["Snowflake", "warehouse", "sales"])
    crumbs.first.click()
    expect(part(page, "Assets").get_by_role("link")).to_have_text(["ORDERS"])
    link(page, "ORDERS").click()
    link(page, "ana").click()
    expect(part(page, "Owns").get_by_role("link")).to_have_text(["sales.orders", "hr.salaries"])
    tabs = page.get_by_role("navigation", name="Views of this entity").get_by_role("link")
    expect(tabs).to_have_text(["Overview", "History"])

    page.goto(entity_page(DASHBOARD))
    link(page, "unsent").click()
    expect(part(page, "Part of").get_by_role("link")).to_have_text(["Revenue"])
    page.goto(entity_page(QUERY))
    expect(part(page, "Subjects")).to_contain_text("sales.unsent")
    expect(part(page, "Subjects").get_by_role("link")).to_have_text(["sales.customers.id"])
    page.goto(entity_page(column_urn(CUSTOMERS, "name")))
    expect(page.locator("tr[aria-current]")).to_contain_text("name")


def test_members_go_on_past_the_servers_page(page, monkeypatch):
    monkeypatch.setattr(profile, "MAX_MEMBERS", 25)
    page.goto(entity_page("urn:li:tag:many"))
    expect(page.get_by_role("heading", name="Tagged")).to_contain_text("25 so far")
    page.get_by_role("button", name="Show more").press("Enter")

    expect(part(page, "Tagged").get_by_role("link")).to_have_text([f"sales.t{n:02}" for n in range(45)])
    expect(link(page, "sales.t19")).to_be_focused()


def test_any_of_ten_thousand_columns_is_found_by_keyboard_or_by_address(page):
    names = page.get_by_title("Follow its lineage")
    page.goto(entity_page(WIDE))
    expect(names).to_have_count(100)
    fold = page.get_by_role("button", name="99 fields of part0", exact=True)
    fold.press("Enter")
    expect(names.nth(1)).to_have_text("field1")
    expect(fold).to_be_focused()
    page.get_by_role("searchbox", name="Filter columns").fill("FIELD7777")
    expect(names).to_have_text(["part77", "field7777"])
    expect(page.get_by_text("1 of 10,000 columns")).to_be_visible()

    page.goto(entity_page(WIDE, column="part98.field9876"))
    expect(page.locator("tr[aria-current]")).to_contain_text("field9876")
    expect(page.locator("tr[aria-current]")).to_be_in_viewport()
    assert names.count() <= 100
    page.get_by_role("button", name="Show earlier columns").press("Enter")
    expect(names.first).to_be_focused()
    page.goto(entity_page(WIDE, column="gone"))
    expect(page.get_by_text("It has no column “gone” now.")).to_be_visible()


def test_the_page_fits_a_phone_and_a_topics_key_is_apart_from_its_value(browser, site):
    with watched_page(browser, site.url, PHONE, "dark") as page:
        page.goto(entity_page(TOPIC, column=typed("int", "id", key=True)))
        expect(page.locator(".column-tree tbody")).to_have_text(["Keyidint", "Valueidlong"])
        expect(page.locator("tr[aria-current]")).to_have_text("idint")
        page.goto(entity_page(TABLE))
        expect(page.locator(".markdown strong")).to_be_visible()
        assert page.locator(".sheet").evaluate_all(
            "all => all.every((it) => it.scrollWidth <= it.clientWidth)"
        )
        assert_accessible(page)


def test_a_limited_token_sees_nothing_of_entities_outside_its_patterns(site):
    grants = parse_grants([f"read={it}" for it in (TABLE, CUSTOMERS, DASHBOARD, SCHEMA, "urn:li:corpuser:*")])
    secret = create_token(site.backend, "sales", "sales", grants)[1]
    settings = site.backend.settings.model_copy(update={"api_tokens": True})
    with (
        closing(type(site.backend)(settings)) as backend,
        served(backend) as url,
        httpx.Client(base_url=f"{url}/api/web", headers={"Token": secret}, timeout=120) as client,
    ):
        table, dashboard = (client.get("/entity", params={"urn": urn}) for urn in (TABLE, DASHBOARD))
        owned = client.get("/members", params={"urn": "urn:li:corpuser:ana"})

    for reply in (table, dashboard, owned):
        assert "sales.orders" in reply.text
        assert not re.findall("salaries|dbt|gold|each order|warehouse|database|unsent", reply.text)
    assert table.json()["parents"] == [SCHEMA]
    assert table.json()["columns"][1]["references"] == [column_urn(CUSTOMERS, "id")]
