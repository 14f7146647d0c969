import csv
import io
from types import SimpleNamespace

import pytest

from streams.api.http.spreadsheet import safe_csv
from streams.model.queries.lineage import Direction, Neighbour
from streams.projections.lineage.lineage_map import FAN_OUT, MAX_NODES, MapRequest, choose
from streams.projections.views.summary import summary_of

UP, DOWN = Direction.UPSTREAM, Direction.DOWNSTREAM


def cell_of(text):
    return next(csv.reader(io.StringIO(safe_csv([[text]]).decode("utf-8-sig"), newline="")))[0]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "＝1", "\tx"])
def test_a_cell_that_could_start_a_formula_is_marked_as_text(text):
    assert cell_of(text) == f"'{text}"


def test_a_formula_after_another_locales_separator_is_marked_too():
    assert cell_of("a;=1\n@b") == "a;'=1\n'@b"


@pytest.mark.parametrize("text", ["", "a-b", 'say "x", y', "größe=1"])
def test_an_ordinary_cell_is_unchanged(text):
    assert cell_of(text) == text


def chosen(pairs, manual=(), up=2, down=2, **options):
    edges = [SimpleNamespace(upstream=a, downstream=b, is_manual=(a, b) in manual) for a, b in pairs]

    def neighbours_of(urns, direction):
        near, far = ("downstream", "upstream") if direction is UP else ("upstream", "downstream")
        return {
            urn: [
                Neighbour(getattr(edge, far), edge, False, True)
                for edge in edges
                if getattr(edge, near) == urn
            ]
            for urn in urns
        }

    return choose(MapRequest("centre", {UP: up, DOWN: down}, **options), neighbours_of)


def test_a_wide_node_shows_its_first_neighbours_with_manual_and_pinned_ones_and_counts_the_rest():
    found = chosen([("centre", f"n{n:03}") for n in range(100)], {("centre", "n099")}, pinned=["n050"])

    assert set(found.nodes) == {"centre", "n099", "n050", *(f"n{n:03}" for n in range(FAN_OUT - 1))}
    assert found.nodes["centre"][DOWN].hidden == 100 - FAN_OUT - 1


def test_expansions_chain_in_any_order_and_a_cycle_ends():
    pairs = [("centre", "a"), ("a", "b"), ("b", "c"), ("c", "centre"), ("x", "b")]

    found = chosen(pairs, up=0, down=1, expanded={UP: ["b"], DOWN: ["c", "b", "a"]})

    assert {(edge.upstream, edge.downstream) for edge in found.edges} == set(pairs)


def test_a_large_graph_is_cut_to_size_in_both_directions_and_what_is_left_out_is_counted():
    def tree(root):
        names = [f"{root}{n}" for n in range(1000)]
        return [(names[n // 10 - 1] if n >= 10 else "centre", name) for n, name in enumerate(names)]

    found = chosen([*tree("d"), *((b, a) for a, b in tree("u"))], up=5, down=5)

    assert MAX_NODES <= len(found.nodes) < MAX_NODES + FAN_OUT
    assert {"u9", "d9"} <= set(found.nodes)
    assert found.nodes["d9"][DOWN].hidden == 10


@pytest.mark.parametrize(
    ("urn", "name", "platform"),
    [
        ("urn:li:dataset:(urn:li:dataPlatform:hive,db.t,PROD)", "db.t", "urn:li:dataPlatform:hive"),
        ("urn:li:dataJob:(urn:li:dataFlow:(airflow,dag,prod),task)", "task", "urn:li:dataPlatform:airflow"),
        ("urn:li:dataFlow:(airflow,dag,prod)", "dag", "urn:li:dataPlatform:airflow"),
        ("urn:li:corpuser:etl", "etl", None),
        ("not a urn", "not a urn", None),
    ],
)
def test_an_entity_that_was_never_ingested_is_named_from_its_urn(model, urn, name, platform):
    card = summary_of(model, urn, None)

    assert (card.name, card.platform, card.exists) == (name, platform, False)
