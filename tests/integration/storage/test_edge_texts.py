"""An edge's ends are compared exactly and ordered by code points, however long they are."""

import pytest

from streams.model.queries.graph import Edge, EdgeFilter, Flow, Side
from streams.model.queries.lineage import Direction, First, Only, View
from streams.projections.graph.edge_owner import Stamp
from streams.storage.ports.retention import Tombstone
from tests.support.samples import dataset

OWNER, OTHER, UP = dataset("owner"), dataset("other"), Direction.UPSTREAM
# The long ones differ only after all that an index can hold.
ENDS = sorted(
    "urn:li:tag:" + name
    for name in (
        "a",
        "A",
        "a ",
        "á",
        "a\t",
        "o'\\\"",
        "%s",
        "\uffff",
        "😀",
        *("😀" * 16_372 + it for it in "ab😀"),
    )
)


def state(work, urn, edges=(), aspect="aspect", revision=1000):
    new, known = work.edges.lock({urn: {}})
    work.edges.load([(owner, None) for owner in known])
    [owner] = new + known
    owner.set_edges(aspect, edges, Stamp(revision, 1))
    work.edges.save([owner])


def erase(work, urn):
    [owner], _ = work.edges.lock({urn: {}})
    owner.erase("key", 1000)
    work.edges.save([owner])


def reads(source, destination, name="DownstreamOf", **more):
    return Edge(source, name, destination, Flow.TO_SOURCE, **more)


def reached(steps):
    return [step[1] for step in steps]


def scrolled(work, among, count):
    pages = [work.relationships.scroll(among, count, None)]
    while pages[-1].scroll_id:
        pages.append(work.relationships.scroll(among, count, pages[-1].scroll_id))
    return [it for page in pages for it in page.relationships]


@pytest.fixture
def wide(work):
    state(work, OWNER, [reads(OWNER, end) for end in reversed(ENDS)])
    return work


def test_each_end_has_only_its_own_edges(wide):
    assert wide.lineage.hop(ENDS, Direction.DOWNSTREAM, View()) == [
        (place, OWNER, None, False, False) for place in range(len(ENDS))
    ]
    assert wide.relationships.totals([*ENDS, ENDS[-1][:-1]], Side.INCOMING, EdgeFilter()) == [1] * len(
        ENDS
    ) + [0]
    for end in ENDS:
        assert reached(wide.lineage.hop([OWNER], UP, View(), Only((end,)))) == [end]
        assert [it.urn for it in wide.relationships.referrers(end, (0, ""), 5)] == [OWNER]


def test_neighbours_pages_and_scrolls_go_by_code_points(wide):
    assert reached(wide.lineage.hop([OWNER], UP, View())) == ENDS
    assert wide.relationships.totals([OWNER], Side.OUTGOING, EdgeFilter()) == [len(ENDS)]
    for place, (before, end) in enumerate(zip(["", *ENDS], ENDS, strict=False)):
        assert reached(wide.lineage.hop([OWNER], UP, View(), First(1, before)))[0] == end
        [page] = wide.relationships.pages([OWNER], Side.OUTGOING, EdgeFilter(), place, 1)
        assert [it.destination for it in page] == [end]
    for among in (EdgeFilter(), EdgeFilter(sources=(OWNER,)), EdgeFilter(upstream_of=(OWNER,))):
        assert [it.destination for it in scrolled(wide, among, 2)] == ENDS


def test_a_node_with_many_names_has_the_first_of_each(work):
    names = [f"Name{number}" for number in range(7)]
    state(work, OWNER, [reads(OWNER, dataset(f"{name}.{it}"), name) for name in names for it in "ab"])

    [page] = work.relationships.pages([OWNER], Side.OUTGOING, EdgeFilter(), 0, 99)
    assert [it.name for it in page] == sorted(names * 2)
    assert reached(work.lineage.hop([OWNER], UP, View(), First(1, dataset("Name3.a"))))[0] == dataset(
        "Name3.b"
    )


def test_of_an_edges_repeats_one_with_a_via_node_is_first_and_they_fill_no_page(work):
    vias = [None, *(f"urn:li:query:{number:02}" for number in range(20))]
    state(work, OWNER, [reads(OWNER, ENDS[0], via=via) for via in vias])
    state(work, OTHER, [reads(OTHER, ENDS[0])])

    assert [step[2] for step in work.lineage.hop([OWNER], UP, View())] == [*vias[1:], None]
    [page] = work.relationships.pages([ENDS[0]], Side.INCOMING, EdgeFilter(), 0, 2)
    assert [(it.source, it.via) for it in page] == [(OTHER, None), (OWNER, vias[1])]
    assert [(it.source, it.via) for it in scrolled(work, EdgeFilter(), 1)] == [
        (OWNER, vias[1]),
        (OTHER, None),
    ]


@pytest.mark.parametrize("path", ["plain", "f(a,g(b,c))", "é" * 16_000 + "(a,b)"], ids=len)
def test_a_column_shares_its_parents_deletion_and_keeps_its_tombstone(work, path):
    table = dataset("é😀")
    column = f"urn:li:schemaField:({table},{path})"
    state(work, OWNER, [reads(OWNER, column)])
    assert reached(work.lineage.read_columns([table], View())) == [column]
    erase(work, table)

    assert work.lineage.hop([OWNER], UP, View()) == []
    assert work.lineage.hard_deleted([OWNER, column], View()) == {1}
    assert work.relationships.totals([OWNER], Side.OUTGOING, EdgeFilter()) == [0]
    needed, unneeded = Tombstone(1, table, 1), Tombstone(2, OTHER, 1)
    assert work.tombstones.unneeded([needed, unneeded]) == [unneeded]


def test_edges_that_began_together_come_by_their_ends_and_then_their_aspects(work):
    for aspect in ("open", "later", "b", "a"):
        state(work, OWNER, [reads(OWNER, OTHER)], aspect)
    for aspect, revision in (("later", 3000), ("b", 2000), ("a", 2000)):
        state(work, OWNER, [], aspect, revision)

    assert [it[-1] for it in work.recent.edges_into([OWNER], 0, None)] == ["a", "b", "later", "open"]
