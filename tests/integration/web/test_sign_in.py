"""Signing in and out, with an edit in progress and with several tabs."""

import pytest
from playwright.sync_api import expect

from streams.service.auth.tokens import create_token, parse_grants, revoke_token
from tests.support.browser import PHONE, assert_accessible, entity_page, watched_page
from tests.support.drafts import start_draft
from tests.support.lineage import store
from tests.support.samples import dataset, schema, unique
from tests.support.sites import site_of
from tests.support.stack import eventually

ORDERS = dataset("orders")
# Stands for an editor's save: a POST, whose outcome is kept for the test to read.
SAVE = """import('./static/core/api.js').then(({ post }) => {
    window.saved = post('markdown', { texts: ['x'] }).then(() => 'sent', (error) => error.message)
})"""


@pytest.fixture(scope="module")
def site(services):
    with site_of(services, [], api_tokens=True) as site:
        store(site.backend, (ORDERS, "schemaMetadata", schema("id")))
        yield site


def token(site, actor, name=None):
    return create_token(site.backend, name or unique(), actor, parse_grants(["read"]))[1]


def sign_in(page, secret, stay=False):
    page.get_by_label("Stay signed in").set_checked(stay)
    page.get_by_label("Token").fill(secret)
    page.keyboard.press("Enter")


def expect_actor(page, actor):
    signed_in = f"Signed in as urn:li:corpuser:{actor}"
    expect(page.get_by_role("button", name="Sign out")).to_have_attribute("title", signed_in)
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_token_revoked_during_an_edit_is_explained_and_the_edit_goes_on(browser, site):
    with watched_page(browser, site.url, PHONE, "dark") as page:
        page.goto(entity_page(ORDERS))
        sign_in(page, token(site, "ann", "first"))
        expect(page.get_by_role("link", name="id", exact=True)).to_be_visible()
        editor = start_draft(page, "the description of orders")
        editor.fill("Half a sentence")

        revoke_token(site.backend, "first")
        page.evaluate(SAVE)
        form = page.get_by_role("dialog")
        expect(form).to_contain_text("has expired or has been revoked. Your unsaved edit is kept")
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            assert_accessible(page)
        for _ in range(2):
            page.keyboard.press("Escape")
        sign_in(page, token(site, "ann", "second"))
        assert page.evaluate("window.saved") == "sent"
        expect(editor).to_be_focused()

        # What one person began is not sent in the name of another.
        revoke_token(site.backend, "second")
        page.evaluate(SAVE)
        sign_in(page, token(site, "bob"))
        assert "signed in as urn:li:corpuser:bob, so this was not sent" in page.evaluate("window.saved")
        expect_actor(page, "bob")

        with page.expect_event("dialog") as asked:
            page.once("dialog", lambda dialog: dialog.dismiss())
            page.get_by_role("button", name="Sign out").click()
        assert asked.value.message == "You have not saved the description of orders. Sign out without saving?"
        expect(editor).to_have_value("Half a sentence")
        page.once("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Sign out").click()
        expect(form).to_contain_text("This server needs a token")
        expect(form).not_to_contain_text("revoked")


def test_each_tab_keeps_its_own_sign_in(browser, site):
    with watched_page(browser, site.url) as ann:
        bob, also_ann = ann.context.new_page(), ann.context.new_page()
        for tab in (ann, bob):
            tab.goto(entity_page(ORDERS))
            expect(tab.get_by_label("Token")).to_be_focused()
        sign_in(ann, token(site, "ann"), stay=True)
        expect_actor(ann, "ann")

        sign_in(bob, "mst_wrong")
        expect(bob.get_by_role("alert")).to_contain_text("unknown")
        sign_in(bob, token(site, "bob"))
        expect_actor(bob, "bob")
        bob.get_by_role("button", name="Sign out").click()
        expect(bob.get_by_label("Token")).to_be_visible()
        also_ann.goto(entity_page(ORDERS))
        expect_actor(also_ann, "ann")

        # A remembered token is signed out in every tab that uses it.
        also_ann.get_by_role("button", name="Sign out").click()
        expect(ann.get_by_role("dialog")).to_contain_text("You signed out in another tab")

        sign_in(ann, token(site, "ann", "remembered"), stay=True)
        expect_actor(ann, "ann")
        sign_in(bob, token(site, "bob"), stay=True)
        expect_actor(bob, "bob")
        eventually(lambda: ann.evaluate("sessionStorage.getItem('metadata-streams.token')"))
        ann.reload()
        expect_actor(ann, "ann")

        revoke_token(site.backend, "remembered")
        ann.reload()
        expect(ann.get_by_role("dialog")).to_contain_text("Your token has expired or has been revoked")
