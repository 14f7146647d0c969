"""The page that lists the API's routes."""

from playwright.sync_api import expect

from tests.support.browser import watched_page
from tests.support.graphql import served


def test_the_routes_can_be_browsed_without_a_token_or_another_host(browser, new_backend):
    with served(new_backend(api_tokens=True)) as url, watched_page(browser, url) as page:
        for address in ("/api/gms/openapi/", "/openapi"):
            page.goto(address)
            expect(page.get_by_role("heading", name="restli/search")).to_be_visible()
        # A docstring's angle brackets stay text.
        expect(page.get_by_text('"<aspect>"').first).to_be_visible()

        page.get_by_label("Filter the routes").fill("post truncate")
        route = page.locator("details")
        expect(route).to_have_count(1)
        route.locator("summary").click()
        expect(route.locator("pre")).to_contain_text("endTimeMillis: integer")
        expect(route.locator("pre")).to_contain_text("dryRun?: boolean")
        expect(route.locator("p")).to_contain_text("needs delete")
