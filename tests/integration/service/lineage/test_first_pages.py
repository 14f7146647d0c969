"""A read that stops early gives the beginning of what the whole read gives, whatever the graph holds."""

import random
from itertools import product
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from streams.model.queries.graph import EdgeFilter, Side
from streams.model.queries.lineage import Direction, LineageQuery, View
from streams.model.queries.search import Criterion, SearchRequest
from streams.model.urns.urn import column_urn
from streams.projections.lineage.lineage_map import MapRequest
from streams.service.lineage.lineage_map import drawn_neighbours, lineage_map
from streams.service.lineage.lineage_search import LineageSearch
from streams.service.lineage.neighbours import neighbours
from streams.service.lineage.relationships import relationships, scroll_edges
from tests.support.aspects import tags
from tests.support.lineage import DOWN, UP, erase, index, job, job_io, moment
from tests.support.samples import dataset
from tests.support.stack import drain, namespace

ALL = 1000
TOP, HUB, SINK, STAGED = map(dataset, ("top", "hub", "sink", "staged"))
REMOVED = {"removed": True}


def reads(urn, *sources, **more):
    return urn, "upstreamLineage", {"upstreams": [{"dataset": it, "type": "COPY", **more} for it in sources]}


@pytest.fixture(scope="module")
def graph(services):
    """A hub with every kind of neighbour, a table that reads most of them, and a job on an edge."""
    chance = random.Random(1)
    leaves = [dataset(f"{chance.choice('aBéz')}{number}") for number in range(40)]
    jobs = [job(f"j{number}") for number in range(6)]
    # An index holds only the start of a URN, which these share.
    unseen = [dataset("x" * 600 + name) for name in "dacb"]
    twice = [{"dataset": HUB, "type": "COPY", "query": f"urn:li:query:{name}"} for name in "ab"]
    chance.shuffle(leaves)
    with namespace(services) as backend:
        index(
            backend,
            reads(HUB, TOP, HUB),
            *(reads(leaf, HUB) for leaf in leaves[:30]),
            *(reads(leaf, HUB, query=f"urn:li:query:{n % 2}") for n, leaf in enumerate(leaves[30:35])),
            *(reads(leaf, HUB, properties={"source": "UI"}) for leaf in leaves[35:]),
            *((each, "dataJobInputOutput", job_io([HUB, leaves[0]], [SINK])) for each in jobs),
            # Two edges to the hub are one relationship.
            (leaves[0], "upstreamLineage", {"upstreams": twice}),
            (column_urn(leaves[0], "id"), "globalTags", tags("mixed")),
            *((leaf, "globalTags", tags("mixed")) for leaf in (TOP, HUB)),
            reads(SINK, *leaves[5:], *unseen),
            *((leaf, "globalTags", tags("wide")) for leaf in leaves),
            *(reads(dataset(f"staged.{name}"), STAGED) for name in "abcdefgh"),
        )
        before = moment(backend)
        leaves.sort()
        staged = {"upstreams": [STAGED], "downstreams": [dataset("staged.z")]}
        staged |= {"upstreamType": "DATASET", "downstreamType": "FIELD"}
        index(
            backend,
            *((urn, "status", REMOVED) for urn in (*leaves[2:9], *sorted(jobs)[:4])),
            *map(erase, leaves[9:14]),
            *(reads(leaf, TOP) for leaf in leaves[14:17]),
            (leaves[0], "siblings", {"siblings": [leaves[-1]], "primary": False}),
            (leaves[-1], "siblings", {"siblings": [leaves[0]], "primary": True}),
            (job("stage"), "dataJobInputOutput", job_io([], [], fineGrainedLineages=[staged])),
        )
        drain(backend, "search")
        patterns = (TOP, HUB, SINK, STAGED, *leaves[1::2])
        views = [View(), View(as_of=before), View(patterns=patterns), View(start=before)]
        yield SimpleNamespace(backend=backend, leaves=leaves, views=views, patterns=patterns)


@pytest.mark.parametrize(("urn", "direction"), [(HUB, DOWN), (SINK, UP)])
def test_neighbours_and_their_totals(graph, monkeypatch, urn, direction):
    monkeypatch.setattr("streams.service.lineage.neighbours._SPARE", 0)
    monkeypatch.setattr("streams.service.lineage.drawn_graph._CANDIDATES", 1)
    for view, separate in product(graph.views, (False, True)):
        whole = neighbours(graph.backend, [urn], direction, view, separate, ALL)[urn]
        drawn = drawn_neighbours(graph.backend, view, urn, direction, None)
        for count in (1, 7, len(whole.neighbours) - 2):
            first = neighbours(graph.backend, [urn, TOP], direction, view, separate, max(count, 1))[urn]
            assert (first.neighbours, first.total) == (whole.neighbours[: max(count, 1)], whole.total)
        assert drawn_neighbours(graph.backend, view, urn, direction, 3) == drawn[:3]


@pytest.mark.parametrize(
    ("urn", "direction", "degrees"),
    [(TOP, DOWN, "1+"), (TOP, DOWN, "2"), (SINK, UP, "1+"), (STAGED, DOWN, "1+")],
)
def test_a_search_by_page_and_by_scroll(graph, monkeypatch, urn, direction, degrees):
    monkeypatch.setattr("streams.service.lineage.lineage_search._SPARE", (1, 4))
    request = SearchRequest(filter=[[Criterion("degree", [degrees])]])

    def placed(results):
        return [(each.degree, each.urn, each.paths) for each in results]

    for view in graph.views[:3]:

        def search(whole, view=view):
            return LineageSearch(graph.backend, LineageQuery(urn, direction, view=view), request, whole=whole)

        expected, scrolled, scroll_id = search(True).matches, [], ""
        assert placed(search(False).page(2, 3)) == placed(expected[2:5])
        assert search(True).total() == len(expected)
        while scroll_id is not None:
            page, scroll_id = search(False).scroll(6, scroll_id)
            scrolled += page
        assert placed(scrolled) == placed(expected)


@pytest.mark.parametrize(
    ("urn", "side"),
    [
        (SINK, Side.OUTGOING),
        *((it, Side.INCOMING) for it in (HUB, SINK, STAGED, "urn:li:tag:wide", "urn:li:tag:mixed")),
    ],
)
@pytest.mark.parametrize("deleted", [False, True])
def test_relationships_by_page_and_by_scroll(graph, urn, side, deleted):
    for patterns in (None, (urn, *graph.patterns)):
        among = EdgeFilter(include_soft_deleted=deleted, patterns=patterns)
        at_urn = [
            edge
            for edge in scroll_edges(graph.backend, among, ALL).relationships
            if urn == (edge.source if side is Side.OUTGOING else edge.destination)
        ]
        expected = sorted(at_urn, key=lambda edge: (edge.name, edge.other_end(urn)))
        for start in range(0, len(expected) + 9, 9):
            page = relationships(graph.backend, [urn], side, (), start, 9, deleted, patterns)[urn]
            assert (page.relationships, page.total) == (expected[start : start + 9], len(expected))
        ends = {"sources" if side is Side.OUTGOING else "destinations": (urn,)}
        assert scrolled(graph.backend, replace(among, **ends)) == expected


def test_a_scroll_of_lineage_both_ways_from_several_nodes(graph):
    urns = (HUB, SINK, graph.leaves[-1])
    every = scroll_edges(graph.backend, EdgeFilter(lineage_only=True), ALL).relationships
    expected = [edge for edge in every if edge.upstream in urns or edge.downstream in urns]

    found = scrolled(graph.backend, EdgeFilter(lineage_only=True, upstream_of=urns, downstream_of=urns))

    assert found == sorted(expected, key=lambda edge: (edge.name, edge.source, edge.destination))


def scrolled(backend, among):
    found, scroll_id = [], ""
    while scroll_id is not None:
        page = scroll_edges(backend, among, 7, scroll_id)
        found, scroll_id = found + page.relationships, page.scroll_id
    return found


def test_a_picture_has_every_edge_between_its_nodes_and_counts_the_rest(graph, monkeypatch):
    def picture(view):
        found = lineage_map(
            graph.backend, MapRequest(HUB, {UP: 1, DOWN: 2}, pinned=graph.leaves[-3::2]), view
        )
        return found.nodes, {(edge.upstream, edge.downstream) for edge in found.edges}

    monkeypatch.setattr("streams.service.lineage.drawn_graph._CANDIDATES", 2)
    for view in graph.views[:3]:
        nodes, edges = picture(view)
        for urn, direction in product((HUB, SINK), Direction):
            around = set(drawn_neighbours(graph.backend, view, urn, direction, None))
            drawn = {edge[direction is DOWN] for edge in edges if edge[direction is UP] == urn}
            assert (drawn, nodes[urn][direction].hidden) == (around & nodes.keys(), len(around - drawn))
            assert not nodes[urn][direction].more

    monkeypatch.setattr("streams.service.lineage.drawn_graph.MAX_COUNTED", 20)
    nodes, edges = picture(View())
    assert nodes[HUB][DOWN].more
    assert nodes[HUB][DOWN].hidden == 20 - sum(upstream == HUB for upstream, _ in edges)
    manual = neighbours(graph.backend, [HUB], DOWN, separate_siblings=True)[HUB].neighbours
    assert set() < {each.urn for each in manual if each.relationship.is_manual} <= nodes.keys()
