"""The web page and its routes with tokens on."""

from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect

from streams.service.auth.tokens import create_token, parse_grants, revoke_token
from tests.support.aspects import owners
from tests.support.browser import entity_page, watched_page
from tests.support.graphql import served
from tests.support.lineage import column_entry, store
from tests.support.samples import dataset, schema, unique, upstreams
from tests.support.stack import drain, namespace

SALES = "urn:li:dataset:*,sales.*"
ORDERS, REPORT, SPARE = (dataset(f"sales.{name}") for name in ("orders", "report", "spare"))
SALARIES, PAYROLL = dataset("hr.salaries"), dataset("hr.payroll")


@pytest.fixture(scope="module")
def backend(services):
    with namespace(services, api_tokens=True) as backend:
        columns = [column_entry([(ORDERS, "id"), (SALARIES, "id")], [(REPORT, "id")])]
        store(
            backend,
            *((urn, "schemaMetadata", schema("id")) for urn in (ORDERS, REPORT, SPARE, SALARIES)),
            (REPORT, "upstreamLineage", upstreams(ORDERS, SALARIES) | {"fineGrainedLineages": columns}),
            (PAYROLL, "upstreamLineage", upstreams(REPORT)),
        )
        drain(backend, "search", "graph")
        yield backend


@pytest.fixture(scope="module")
def url(backend):
    with served(backend) as url:
        yield url


def token(backend, *privileges, name=None):
    name = name or unique()
    return create_token(backend, name, name, parse_grants(privileges))[1]


@pytest.fixture(scope="module")
def sales(backend, url):
    secret = token(backend, f"read={SALES}", f"edit-lineage={SALES}", name="sales-team")
    with closing(httpx.Client(base_url=f"{url}/api/web", headers={"Token": secret}, timeout=120)) as client:
        yield client


def test_a_reader_signs_in_is_told_why_editing_is_off_and_is_asked_again_once_revoked(browser, backend, url):
    secret = token(backend, "read", name="viewer")
    with watched_page(browser, url) as page:
        page.goto(entity_page(REPORT, tab="lineage"))
        page.get_by_label("Token").fill("mst_wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("unknown or has been revoked")
        page.get_by_label("Token").fill(f" {secret} ")
        page.keyboard.press("Enter")

        expect(page.locator(".node")).to_have_count(4)
        expect(page.get_by_role("button", name="Add upstream")).to_be_disabled()
        expect(page.get_by_text("your token lacks the edit-lineage privilege")).to_be_visible()

        revoke_token(backend, "viewer")
        page.get_by_role("link", name="History").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_limited_token_finds_nothing_outside_its_patterns(sales):
    picture = {"urn": REPORT, "column": "id", "pin": [SALARIES], "expand_up": [SALARIES]}
    replies = [
        sales.get("/search"),
        sales.get("/suggestions", params={"q": "sal"}),
        sales.post("/lineage", json=picture),
        sales.get("/neighbours", params={"urn": REPORT, "direction": "UPSTREAM"}),
        sales.post("/lineage", json=picture | {"at": 2**42}),
        sales.get("/impact", params={"urn": ORDERS}),
        sales.get("/impact", params={"urn": ORDERS, "format": "csv"}),
    ]

    assert [("sales." in reply.text, "hr." in reply.text) for reply in replies] == [(True, False)] * 7
    assert {node["up"]["hidden"] + node["down"]["hidden"] for node in replies[2].json()["nodes"]} == {0}


def test_a_sibling_outside_the_patterns_adds_no_column_owner_or_reader(backend, sales):
    source, table, model = dataset("sales.source"), dataset("sales.paired"), dataset("hr.paired", "dbt")
    store(
        backend,
        (table, "upstreamLineage", upstreams(source)),
        (table, "schemaMetadata", schema("id")),
        (table, "siblings", {"siblings": [model], "primary": False}),
        (model, "siblings", {"siblings": [table], "primary": True}),
        (model, "schemaMetadata", schema("id", "hr.column")),
        (model, "ownership", owners("hr.owner")),
        (dataset("sales.of_the_model"), "upstreamLineage", upstreams(model)),
    )
    drain(backend, "graph")

    for at in ({}, {"at": 2**42}):
        columns, own = (sales.get(path, params={"urn": table, **at}) for path in ("/columns", "/impact"))
        above = sales.get("/impact", params={"urn": source, **at})
        trail = sales.post("/lineage", json={"urn": table, "column": "id", **at})
        assert [it["name"] for it in columns.json()["columns"]] == ["id"]
        assert (own.json()["results"], [it["urn"] for it in above.json()["results"]]) == ([], [table])
        assert not any("hr." in reply.text for reply in (own, above, trail))


def test_a_limited_token_is_refused_outside_its_patterns(sales):
    outside = {"urn": SALARIES, "direction": "DOWNSTREAM"}
    paths = (
        "entity",
        "members",
        "runs",
        "history",
        "neighbours",
        "impact",
        "columns",
        "status",
        "failures",
        "failures/1",
        f"replays/{0:032}",
    )
    replies = [
        *(sales.get(path, params=outside) for path in paths),
        sales.post("/lineage", json={"urn": SALARIES}),
        sales.post("/lineage", json={"urn": REPORT, "column": "id", "column_of": SALARIES}),
        sales.post("/lineage/edits", json={"remove": [{"upstream": SALARIES, "downstream": REPORT}]}),
        sales.post("/failures/replay", json={"ids": [1]}),
    ]

    assert [reply.status_code for reply in replies] == [403] * len(replies)


def test_a_manual_edge_names_the_actor_of_the_token(sales):
    saved = sales.post("/lineage/edits", json={"add": [{"upstream": SPARE, "downstream": ORDERS}]})
    (edge,) = sales.post("/lineage", json={"urn": SPARE, "down": 1}).json()["edges"]
    sales.post("/lineage/edits", json={"remove": [{"upstream": SPARE, "downstream": ORDERS}]})

    assert saved.json() == {"changed": 1, "in_graph": True}
    assert (edge["manual"], edge["actor"]) == (True, "urn:li:corpuser:sales-team")


def test_the_files_need_no_token_are_cached_by_tag_and_are_only_the_pages_own(url):
    page = httpx.get(url)
    again = httpx.get(url, headers={"If-None-Match": page.headers["etag"]})

    assert (page.status_code, again.status_code) == (200, 304)
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert httpx.get(f"{url}/static/..%2Ferrors.py").status_code == 404


def test_an_answer_that_the_limit_narrowed_says_so_everywhere(sales, browser, url):
    """Only the hidden payroll table reads the report."""
    asked = f'input: {{urn: "{ORDERS}", direction: DOWNSTREAM}}'
    query = f"""{{
        searchAcrossLineage({asked}) {{ isNarrowed isPartial }}
        impact(input: {{urn: "{ORDERS}", column: "id"}}) {{ isNarrowed }}
        report: dataset(urn: "{REPORT}") {{ lineage(input: {{direction: DOWNSTREAM}}) {{ isNarrowed }} }}
        orders: dataset(urn: "{ORDERS}") {{ lineage(input: {{direction: DOWNSTREAM}}) {{ isNarrowed }} }}
    }}"""
    assert sales.post(f"{url}/api/graphql", json={"query": query}).json()["data"] == {
        "searchAcrossLineage": {"isNarrowed": True, "isPartial": True},
        "impact": {"isNarrowed": True},
        "report": {"lineage": {"isNarrowed": True}},
        "orders": {"lineage": {"isNarrowed": False}},
    }
    assert "may be incomplete" in sales.get("/impact", params={"urn": ORDERS, "format": "csv"}).text
    assert sales.get("/impact", params={"urn": SPARE}).json()["warnings"] == []
    with watched_page(browser, url) as page:
        page.goto(entity_page(REPORT, tab="impact"))
        page.get_by_label("Token").fill(sales.headers["Token"])
        page.keyboard.press("Enter")
        expect(page.get_by_text("This list may be incomplete")).to_be_visible()
        page.get_by_role("link", name="Lineage").click()
        expect(page.get_by_text("This may be incomplete")).to_be_visible()


@pytest.mark.parametrize("path", ["/entity", "/impact"])
def test_a_hint_names_only_an_entity_that_the_token_may_read(backend, sales, path):
    store(backend, (dataset("SALES.secret"), "schemaMetadata", schema("id")))

    hidden, shown = (sales.get(path, params={"urn": dataset(it)}) for it in ("sales.secret", "sales.ORDERS"))

    assert (hidden.status_code, "SALES.secret" in hidden.text) == (404, False)
    assert f"did you mean {ORDERS}?" in shown.text
