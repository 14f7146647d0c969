"""A dbt model and its table as one node, in `streams lineage` and in the web page's picture."""

import json
from contextlib import closing, nullcontext
from itertools import pairwise
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from streams.api.app import create_app
from streams.cli.main import build_app
from streams.model.queries.lineage import LineageQuery
from streams.model.urns.urn import column_urn
from streams.service.auth.tokens import create_token, parse_grants
from streams.service.backend import Backend
from streams.service.lineage.walks import lineage_graph
from tests.support.lineage import DOWN, column_entry, index, tables
from tests.support.samples import dataset, schema, unique, upstreams
from tests.support.statements import note_statements


def pair(name):
    return dataset(name, "dbt"), dataset(name, "postgres")


@pytest.fixture(scope="module")
def shop(backend):
    """raw feeds both model and table. The table feeds `next`'s pair, and the model a report."""
    name = unique()
    it = SimpleNamespace(name=name, raw=dataset(f"{name}.raw"), report=dataset(f"{name}.report"))
    it.model, it.table = pair(f"{name}.orders")
    it.next_model, it.next_table = pair(f"{name}.next")
    copied = {"fineGrainedLineages": [column_entry([(it.model, "id")], [(it.table, "id")])]}
    index(
        backend,
        (it.model, "schemaMetadata", schema("id")),
        (it.model, "upstreamLineage", upstreams(it.raw)),
        (it.table, "upstreamLineage", upstreams(it.model, it.raw) | copied),
        (it.next_model, "upstreamLineage", upstreams(it.table)),
        (it.next_table, "upstreamLineage", upstreams(it.next_model)),
        (it.report, "upstreamLineage", upstreams(it.model)),
    )
    return it


@pytest.fixture
def command(backend, monkeypatch):
    monkeypatch.setattr("streams.bootstrap.open_backend", lambda: nullcontext(backend))

    def run(*arguments):
        result = CliRunner().invoke(build_app(), ["lineage", *arguments], env={"COLUMNS": "400"})
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


@pytest.fixture(scope="module")
def http(backend):
    with TestClient(create_app(backend), base_url="http://localhost") as http:
        yield http


def ends(answer):
    return {(edge["upstream"], edge["downstream"]) for edge in answer["edges"]}


def between_groups(it):
    return {(it.raw, it.model), (it.raw, it.table), (it.table, it.next_model), (it.model, it.report)}


def test_the_command_gives_a_group_as_one_result_and_its_edges_with_their_own_ends(command, shop):
    found = command(shop.raw, "--json")
    assert [(it["urn"], it["degree"], it.get("siblings")) for it in found["results"]] == [
        (shop.model, 1, [shop.table]),
        (shop.next_model, 2, [shop.next_table]),
        (shop.report, 2, None),
    ]
    assert (found["total"], ends(found)) == (3, between_groups(shop))
    apart = command(shop.raw, "--json", "--separate-siblings")
    assert (apart["total"], len(apart["edges"])) == (5, 6)


def test_the_start_has_the_edges_of_its_siblings(command, shop):
    found = command(shop.table, "--json", "--depth=1")
    assert [it["urn"] for it in found["results"]] == [shop.next_model, shop.report]
    assert (found["siblings"], found["cut_off"]) == ([shop.model], None)


def test_the_drawings_have_one_node_for_a_group(command, shop):
    assert command(shop.raw).splitlines() == [
        shop.raw,
        f"└── {shop.model}  (with postgres dataset {shop.name}.orders)",
        f"    ├── {shop.next_model}  (with postgres dataset {shop.name}.next)",
        f"    └── {shop.report}",
    ]
    assert command(shop.next_table, "--direction=up").splitlines() == [
        f"{shop.next_table}  (with dbt dataset {shop.name}.next)",
        f"└── {shop.model}  (with postgres dataset {shop.name}.orders)",
        f"    └── {shop.raw}",
    ]
    drawn = command(shop.raw, "--format=mermaid")
    assert (drawn.count("<br/>"), drawn.count("-->")) == (4, 3)


def test_a_column_and_a_diff_keep_siblings_apart(command, shop):
    found = command(shop.model, "--column=id", "--json")
    assert [it["urn"] for it in found["results"]] == [column_urn(shop.table, "id")]
    assert len(command(shop.raw, "--diff=1h ago", "--json")["added"]) == 6


def test_a_walk_that_meets_no_sibling_takes_one_more_query_however_long(backend, shop, monkeypatch):
    chain = tables("abcdefgh")
    index(backend, *((below, "upstreamLineage", upstreams(above)) for above, below in pairwise(chain)))
    note_statements(monkeypatch, calls := [])

    def walked(merged):
        calls.clear()
        return lineage_graph(backend, LineageQuery(chain[0], DOWN, merge_siblings=merged)), len(calls)

    (apart, few), (merged, more) = walked(False), walked(True)
    assert merged == apart and len(chain) <= few == more - 1


def picture(http, urn, headers=None, **given):
    found = http.post("/api/web/lineage", json={"urn": urn, **given}, headers=headers).json()
    return found, {node["urn"]: [it["urn"] for it in node["siblings"]] for node in found["nodes"]}


def test_the_picture_has_a_node_for_a_group_and_every_edge_between_groups(http, shop):
    found, nodes = picture(http, shop.table, up=1, down=1, pin=[shop.next_table])
    assert nodes == {
        shop.table: [shop.model],
        shop.raw: [],
        shop.next_model: [shop.next_table],
        shop.report: [],
    }
    assert ends(found) == between_groups(shop)
    assert not any(node[side]["hidden"] for node in found["nodes"] for side in ("up", "down"))
    assert {shop.model, shop.next_table} <= found["summaries"].keys()


def test_a_group_counts_once_among_the_hidden_and_is_expanded_by_any_member(http, shop):
    found, _ = picture(http, shop.raw, down=0)
    assert found["nodes"][0]["down"]["hidden"] == 1
    assert len(picture(http, shop.raw, down=1, expand_down=[shop.table])[1]) == 4


def test_the_picture_keeps_siblings_apart_only_on_request(http, shop):
    for given in ({}, {"column": "id"}):
        found, nodes = picture(http, shop.model, separate_siblings=True, **given)
        assert (shop.model, shop.table) in ends(found) and not any(nodes.values())
        assert picture(http, shop.model, **given)[1][shop.model] == [shop.table]


def test_a_wide_group_counts_and_lists_each_neighbouring_group_once(backend, http, monkeypatch):
    name = unique()
    (model, table), readers = pair(f"{name}.hub"), [pair(f"{name}.r{n:02}") for n in range(15)]
    changes = [(table, "upstreamLineage", upstreams(model))]
    for its_model, its_table in readers:
        changes += [
            (its_model, "upstreamLineage", upstreams(model)),
            (its_table, "upstreamLineage", upstreams(its_model, table, model)),
        ]
    index(backend, *changes)
    monkeypatch.setattr("streams.service.lineage.drawn_graph._CANDIDATES", 2)

    def hub():
        found, nodes = picture(http, table, down=1)
        assert (len(nodes), len(found["edges"])) == (11, 30)
        return found["nodes"][0]["down"]

    assert hub() == {"hidden": 5, "expanded": True, "more": False}
    listed = http.get("/api/web/neighbours", params={"urn": table, "direction": DOWN}).json()
    assert [it["urn"] for it in listed["results"]] == [its_model for its_model, _ in readers]
    monkeypatch.setattr("streams.service.lineage.drawn_graph.MAX_COUNTED", 15)
    assert not hub()["more"]
    monkeypatch.setattr("streams.service.lineage.drawn_graph.MAX_COUNTED", 14)
    assert hub()["more"]


def test_a_token_sees_no_sibling_that_it_may_not_read_and_is_told_which_it_may_edit(backend, shop):
    with (
        closing(Backend(backend.settings.model_copy(update={"api_tokens": True}))) as guarded,
        TestClient(create_app(guarded), base_url="http://localhost") as http,
    ):

        def seen_with(*grants):
            _, secret = create_token(guarded, unique(), "urn:li:corpuser:ann", parse_grants(grants))
            return picture(http, shop.table, {"Authorization": f"Bearer {secret}"})

        found, nodes = seen_with(f"read={shop.table}", f"read={shop.report}")
        assert nodes == {shop.table: []} and shop.model not in json.dumps(found)
        centre = seen_with("read", f"edit-lineage={shop.table}")[0]["nodes"][0]
        assert centre["editable"] and centre["siblings"] == [{"urn": shop.model, "editable": False}]
