from functools import partial
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from streams.cli.output.lineage_drawing import dot, mermaid, tree
from streams.model.queries.lineage import CutOff, Direction, LineageGraph, LineageQuery
from streams.projections.lineage.walks import walk
from streams.projections.search.display_names import display_name
from streams.storage.sql.graph.rows import read_relationship

JOB = "urn:li:dataJob:(urn:li:dataFlow:(airflow,daily,prod),load)"


def walked(edges, start="a", **options):
    """Each edge is (upstream, downstream), or (upstream, downstream, via)."""

    def hop(frontier):
        return [
            (place, edge[1], (*edge, None)[2], False, False)
            for place, urn in enumerate(frontier)
            for edge in edges
            if edge[0] == urn
        ]

    return walk(LineageQuery(start, Direction.DOWNSTREAM, **options), hop)


def drawn(edges):
    rows = [(down, "DownstreamOf", up, 1, None, down, "", 0, *[None] * 5) for up, down in edges]
    return LineageGraph(walked(edges), [read_relationship(row) for row in rows])


@given(st.lists(st.tuples(st.sampled_from("abcdef"), st.sampled_from("abcdef"))), st.integers(1, 6))
def test_degrees_are_shortest_distances_and_a_cut_off_walk_says_so(edges, depth):
    distances = {"a": 0}
    for distance in range(1, 7):
        distances = {down: distance for up, down in edges if up in distances} | distances
    found = walked(edges, depth=depth)
    assert [(each.degree, each.urn) for each in found.results] == sorted(
        (distance, urn) for urn, distance in distances.items() if 0 < distance <= depth
    )
    assert found.cut_off == (CutOff.DEPTH if max(distances.values()) > depth else None)
    for each in found.results:
        assert (each.path[0], each.path[-1], len(each.path)) == ("a", each.urn, each.degree + 1)
        assert set(pairwise(each.path)) <= set(edges)


def test_a_via_node_adds_no_degree_and_is_not_expanded():
    found = walked(["abq", "qx", "bc"])
    assert [(each.degree, "".join(each.path)) for each in found.results] == [
        (1, "aqb"),
        (1, "aq"),
        (2, "aqbc"),
    ]


def test_limits_cut_the_walk_off_and_say_so():
    fan = ["ab", "ac", "ad"]
    assert (len(walked(fan, limit=2).results), walked(fan, limit=2).cut_off) == (2, CutOff.LIMIT)
    assert walked(fan, limit=3).cut_off is None
    narrow = walked([*fan, "be"], per_node_limit=1)
    assert ([each.urn for each in narrow.results], narrow.truncated_children) == (["b", "e"], {"a"})


def test_an_ignored_type_adds_no_degree():
    edges = [("a", JOB), (JOB, "b"), "bc"]
    found = walked(edges, ignore_as_hops={"dataJob": ()})
    assert [(each.urn, each.degree, each.ignored_as_hop) for each in found.results] == [
        ("b", 1, False),
        (JOB, 1, True),
        ("c", 2, False),
    ]
    assert walked(edges, ignore_as_hops={"dataJob": ("urn:li:dataPlatform:airflow",)}) == found
    assert walked(edges, ignore_as_hops={"dataJob": ("urn:li:dataPlatform:spark",)}) == walked(edges)


def test_a_tree_opens_each_node_once(model):
    assert [
        line.plain for line in tree(partial(display_name, model), drawn(["ab", "ac", "bd", "cd", "da"]))
    ] == [
        "a",
        "├── b",
        "│   └── d",
        "│       └── a  (cycle)",
        "└── c",
        "    └── d  (shown elsewhere)",
    ]


def test_names_cannot_break_out_of_a_drawing(model):
    edges = drawn([("a", 'urn:li:dataset:(urn:li:dataPlatform:s3,x"]<b>\\,PROD)')]).edges
    assert '  n1["x#34;]#60;b#62;\\<br/>s3 dataset"]' in list(
        mermaid(partial(display_name, model), "a", edges)
    )
    assert any(
        line.startswith(r'  n1 [label="x\"]<b>\\\ns3 dataset",')
        for line in dot(partial(display_name, model), "a", edges)
    )


def test_a_job_that_stood_on_one_edge_is_still_walked_through_when_another_reaches_it():
    edges = {"a": [("b", JOB)], "b": [(JOB, None)], JOB: [("c", None)]}

    def hop(urns):
        return [(n, far, via, False, False) for n, urn in enumerate(urns) for far, via in edges.get(urn, ())]

    found = walk(LineageQuery("a", Direction.DOWNSTREAM), hop)
    assert [(each.urn, each.degree) for each in found.results] == [("b", 1), (JOB, 2), ("c", 3)]
