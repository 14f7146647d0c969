"""A steward's work in the browser."""

import pytest
from playwright.sync_api import expect

from streams.local.demo import shop
from streams.service.auth.tokens import create_token, parse_grants
from streams.service.read.entities import get_entities
from tests.support.browser import DESKTOP, PHONE, assert_accessible, entity_page, watched_page
from tests.support.corpus import corpus_folder
from tests.support.graphql import served
from tests.support.lineage import store
from tests.support.samples import dataset, schema
from tests.support.sites import load
from tests.support.stack import drain, namespace

HOSTILE = '<img src=x onerror="alert(1)">'


def definition(name, kind, **more):
    value = {
        "qualifiedName": name.lower(),
        "displayName": name,
        "valueType": f"urn:li:dataType:datahub.{kind}",
        "entityTypes": [f"urn:li:entityType:datahub.{it}" for it in ("dataset", "schemaField")],
    }
    return f"urn:li:structuredProperty:{name.lower()}", "propertyDefinition", value | more


@pytest.fixture(scope="module")
def site(demo_site):
    allowed = [{"value": {"string": it}} for it in ("Gold", "Silver")]
    store(
        demo_site.backend,
        definition("Tier", "string", allowedValues=allowed),
        definition("Regions", "string", allowedValues=allowed, cardinality="MULTIPLE"),
        definition("Retention", "number"),
        definition("Reviewed", "date"),
        definition("Team", "urn", typeQualifier={"allowedTypes": ["urn:li:entityType:datahub.corpGroup"]}),
        (
            dataset("legacy"),
            "ownership",
            {"owners": [{"owner": "urn:li:corpuser:jdoe", "type": "DATAOWNER"}]},
        ),
    )
    drain(demo_site.backend)
    return demo_site


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def editor(page, opener, check=False):
    press(page, opener)
    return opened(page, check)


def opened(page, check=False):
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("button.primary")).to_be_visible()
    if check:
        assert_accessible(page)
    return dialog


def choose(dialog, text, option=None):
    dialog.locator("input[role=combobox]").fill(text)
    dialog.get_by_role("option", name=option or text).first.click()


def save(dialog, label="Save"):
    press(dialog, label)
    expect(dialog.page.locator("#notice p")).to_be_visible()


def facts(page):
    return page.get_by_role("complementary")


def test_a_steward_edits_each_fact_by_mouse_and_undoes_one(browser, site):
    with watched_page(browser, site.url) as page:
        page.goto(entity_page(shop.REFUNDS.urn))
        dialog = editor(page, "Edit description")
        dialog.get_by_role("textbox").fill(f"Money **returned**. {HOSTILE}")
        expect(dialog.get_by_label("Preview").locator("strong")).to_have_text("returned")
        assert_accessible(page)
        save(dialog)
        expect(page.locator("main strong")).to_have_text("returned")

        choose(dialog := editor(page, "Edit tags"), "certified")
        choose(dialog, HOSTILE, "Create the tag")
        assert_accessible(page)
        save(dialog)
        choose(dialog := editor(page, "Edit terms"), "Chargeback", "Create the term")
        save(dialog)
        choose(dialog := editor(page, "Edit domain"), "Returns", "Create the domain")
        save(dialog)
        dialog = editor(page, "Edit owners", check=True)
        dialog.get_by_label("Add as").select_option(label="Data steward")
        choose(dialog, "jdoe")  # who was only mentioned
        save(dialog)

        dialog = editor(page, "Edit links", check=True)
        dialog.get_by_label("Address").fill("javascript:alert(1)")
        dialog.get_by_label("Label").fill("Runbook")
        press(dialog, "Save")
        expect(dialog.get_by_role("alert")).to_contain_text("begins with https://")
        dialog.get_by_label("Address").fill("https://wiki.example/refunds")
        save(dialog)

        dialog = editor(page, "Edit structured properties")
        for name in ("Tier", "Regions", "Retention", "Reviewed", "Team"):
            dialog.get_by_label("Property to add").select_option(label=name)
            press(dialog, "Add")
        dialog.get_by_role("combobox", name="Tier").select_option("Gold")
        for box in dialog.get_by_role("checkbox").all():
            box.check()
        dialog.get_by_role("spinbutton", name="Retention").fill("30.5")
        dialog.locator("input[type=date]").fill("2026-03-01")
        choose(dialog, "finance", "Finance Analytics")
        assert_accessible(page)
        save(dialog)
        shown = ["certified", HOSTILE, "Chargeback", "Returns", "jdoeData steward", "Runbook", "Tier: Gold"]
        for text in (*shown, "Gold, Silver", "30.5", "2026-03-01", "Team: Finance Analytics"):
            expect(facts(page)).to_contain_text(text)
        expect(facts(page)).not_to_contain_text("Sales")

        dialog = editor(page, "Deprecate", check=True)
        dialog.get_by_label("Note").fill("Use the orders")
        choose(dialog, "stg_orders")
        save(dialog, "Deprecate")
        expect(page.locator("main .banner.warn")).to_contain_text("Replaced by stg_orders")
        dialog = editor(page, "Raise an incident", check=True)
        dialog.get_by_label("Title").fill("Refunds are late")
        save(dialog, "Raise")
        expect(page.get_by_role("heading", level=1)).to_contain_text("1 open incident")
        page.get_by_role("link", name="Health").click()
        editor(page, "Resolve Refunds are late", check=True).get_by_role("textbox").fill("Restarted")
        save(page.get_by_role("dialog"), "Resolve")
        expect(page.get_by_text("No incident is open.")).to_be_visible()

        page.get_by_role("link", name="History").click()
        expect(page.locator(".said", has_text="Added the owner jdoe as data steward.")).to_be_visible()
        assert not [text for text in page.locator(".said").all_inner_texts() if "urn:li:" in text]
        press(page, "Undo: Added the term Chargeback.")
        expect(page.locator(".said").first).to_have_text("Removed the term Chargeback.")
        press(page, "Undo: Added the term Chargeback.")
        expect(page.locator(".problem", has_text="taken back already")).to_be_visible()
        assert_accessible(page)
        expect(page.locator("main img")).to_have_count(0)


def test_a_steward_edits_a_column_by_keyboard_on_a_phone(browser, site):
    with watched_page(browser, site.url, PHONE, "dark") as page:
        page.goto(entity_page(shop.REFUNDS.urn))
        opener, keys = page.get_by_role("button", name="Edit column amountCents"), page.keyboard
        row = page.locator(".column-row", has=opener)

        def open_item(steps):
            expect(opener).to_be_focused()
            for key in ("Enter", *["ArrowDown"] * steps, "Enter"):
                keys.press(key)
            return opened(page, check=True)

        opener.focus()
        open_item(0)
        keys.press("Control+a")
        keys.type("In euros / cents")
        page.once("dialog", lambda asked: asked.dismiss())
        keys.press("Escape")
        keys.press("Control+Enter")
        expect(row).to_contain_text("In euros / cents")

        dialog = open_item(1)
        keys.type("pii")
        keys.press("Enter")
        expect(dialog.get_by_role("button", name="Remove pii")).to_be_visible()
        keys.press("Enter")
        expect(row).to_contain_text("pii")

        open_item(5)
        keys.type("Use net")
        keys.press("Control+Enter")
        expect(row).to_contain_text("Deprecated")

        dialog = open_item(1)
        for key in ("Shift+Tab", "Enter", "Control+Enter"):
            keys.press(key)
        expect(row).not_to_contain_text("pii")
        open_item(6)
        keys.press("Escape")
        expect(opener).to_be_focused()


def test_the_second_of_two_writers_sees_both_texts_and_chooses(browser, site):
    with watched_page(browser, site.url) as first, watched_page(browser, site.url, PHONE) as second:
        for page, text in ((first, "One row an order."), (second, "Has test orders too.")):
            page.goto(entity_page(shop.ORDERS.urn))
            editor(page, "Edit description").get_by_role("textbox").fill(text)
        save(first.get_by_role("dialog"))
        press(dialog := second.get_by_role("dialog"), "Save")
        expect(dialog.locator(".conflict pre")).to_have_text("One row an order.")
        expect(dialog.get_by_role("textbox")).to_have_value("Has test orders too.")
        assert_accessible(second)
        press(dialog, "Use both")
        save(dialog)
        expect(second.locator("main .markdown p")).to_have_text(["One row an order.", "Has test orders too."])


def test_a_lost_reply_keeps_the_draft_and_saving_again_makes_no_second_term(browser, site):
    def lose_reply(route):
        route.fetch()
        route.abort()

    with watched_page(browser, site.url) as page:
        page.goto(entity_page(shop.CUSTOMERS.urn))
        choose(dialog := editor(page, "Edit terms"), "Churn", "Create the term")
        page.route("**/api/graphql", lose_reply, times=1)
        press(dialog, "Save")
        expect(dialog.get_by_role("alert")).to_contain_text("may have been saved")
        save(dialog)
        expect(facts(page)).to_contain_text("Churn")
        found = page.request.get("/api/web/choices?kind=terms&q=Churn").json()["results"]
        assert [each["name"] for each in found] == ["Churn"]


def test_several_entities_lose_a_label_and_get_a_domain_and_a_deprecation_at_once(browser, site):
    urns = [dataset(f"bulk.{name}") for name in ("first", "second")]
    store(
        site.backend,
        (urns[0], "globalTags", {"tags": [{"tag": "urn:li:tag:stale"}]}),
        (urns[1], "domains", {"domains": ["urn:li:domain:old", "urn:li:domain:older"]}),
    )
    drain(site.backend)
    with watched_page(browser, site.url) as page:
        page.goto("/#/search?q=bulk")
        page.get_by_role("checkbox", name="Select the page").check()
        expect(dialog := editor(page, "Tags", check=True)).to_contain_text("on 1 of 2")
        press(dialog, "Remove stale")
        save(dialog)
        choose(dialog := editor(page, "Domain"), "older")
        save(dialog)
        save(editor(page, "Deprecation"), "Deprecate")
        expect(page.locator("main .badge", has_text="Deprecated")).to_have_count(2)
    for entity in get_entities(site.backend, urns, ["globalTags", "domains"]).values():
        assert not entity.values().get("globalTags", {}).get("tags")
        assert entity.values()["domains"]["domains"] == ["urn:li:domain:older"]


def test_a_dbt_models_owner_is_removed_from_its_tables_page_and_stays_removed(browser, site):
    golden = corpus_folder("datahub") / "dbt" / "dbt_enabled_with_schemas_mces_golden.json"
    load(site.backend, [golden])
    with watched_page(browser, site.url, PHONE) as page:
        page.goto(entity_page(dataset("pagila.public.actor", "postgres")))
        dialog = editor(page, "Edit owners", check=True)
        dialog.get_by_role("button", name="Remove").click()
        save(dialog)
        load(site.backend, [golden])
        page.reload()
        expect(facts(page).locator("section", has_text="Owners")).to_have_text("OwnersNone")
        page.get_by_role("link", name="History").click()
        expect(page.locator(".history h2").first).to_contain_text("of the dbt")
        assert_accessible(page)
        page.get_by_role("button", name="Undo: Removed the owner").click()
        expect(page.locator(".said").first).to_contain_text("Added the owner")


@pytest.fixture(scope="module")
def guarded(services):
    with namespace(services, api_tokens=True) as backend, served(backend) as url:
        store(
            backend,
            *((dataset(name), "schemaMetadata", schema("id")) for name in ("sales.orders", "hr.salaries")),
        )
        drain(backend)
        yield backend, url


def test_a_token_gets_only_the_controls_that_it_may_use_and_history_names_its_actor(browser, guarded):
    backend, url = guarded

    def sign_in(page, actor, *privileges):
        page.goto(entity_page(dataset("sales.orders")))
        page.get_by_label("Token").fill(create_token(backend, actor, actor, parse_grants(privileges))[1])
        page.keyboard.press("Enter")

    with watched_page(browser, url, DESKTOP) as page:
        sign_in(page, "sales-team", "read", "write=urn:li:dataset:*,sales.*")
        editor(page, "Edit description").get_by_role("textbox").fill("Orders")
        save(page.get_by_role("dialog"))
        expect(page.get_by_role("button", name="Raise an incident")).to_have_count(0)
        expect(editor(page, "Edit tags").get_by_role("combobox")).to_have_accessible_name("Find a tag")
        press(page, "Cancel")
        page.get_by_role("link", name="History").click()
        expect(page.locator(".history > li").first).to_contain_text("sales-team")
        expect(page.get_by_role("button", name="Undo")).to_have_count(1)
        page.goto(entity_page(dataset("hr.salaries")))
        expect(facts(page)).to_contain_text("may not write this entity")
        expect(page.get_by_role("button", name="Edit")).to_have_count(0)

    with watched_page(browser, url) as page:
        sign_in(page, "reader", "read")
        expect(facts(page)).to_contain_text("lacks the write privilege")
        expect(page.get_by_role("button", name="Edit")).to_have_count(0)
        page.get_by_role("link", name="History").click()
        expect(page.locator(".said").first).to_have_text("Added the description: “Orders”.")
        expect(page.get_by_role("button", name="Undo")).to_have_count(0)
