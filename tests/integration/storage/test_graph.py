from concurrent.futures import ThreadPoolExecutor
from functools import partial

import orjson
import pytest
from msgspec.structs import replace

from streams.model.queries.graph import Edge, EdgeFilter, Flow, Side
from streams.model.queries.lineage import Direction, View
from streams.projections.graph.edge_owner import EdgeOwner, Stamp
from streams.projections.graph.edges import edges_of
from streams.projections.lineage.walks import HIDDEN

A, B, C = (f"urn:li:dataset:(urn:li:dataPlatform:hive,{name},PROD)" for name in "abc")
JOB = "urn:li:dataJob:(urn:li:dataFlow:(airflow,flow,PROD),job)"
LINEAGE, DOWN = "upstreamLineage", Direction.DOWNSTREAM
SECOND = 10**6  # as a revision


def column(table):
    return f"urn:li:schemaField:({table},amount)"


def upstreams(*urns):
    return {"upstreams": [{"dataset": urn, "type": "COPY"} for urn in urns]}


@pytest.fixture
def change(work):
    def change(urn, revision, edit):
        new, known = work.edges.lock({urn: {LINEAGE: revision}})
        work.edges.load([(owner, None) for owner in known])
        [owner] = new + known
        edit(owner)
        owner.mark_applied(LINEAGE, revision)
        work.edges.save([owner])
        work.edges.save_revisions(known)

    return change


@pytest.fixture
def index(change, model):
    def index(urn, value, revision=SECOND, aspect=LINEAGE):
        edges = edges_of(model, urn, aspect, orjson.dumps(value))
        change(urn, revision, lambda owner: owner.set_edges(aspect, edges, Stamp(revision)))

    return index


def reached(steps):
    return sorted(step[1] for step in steps)


def test_an_edge_holds_from_its_start_until_its_end(work, index):
    index(C, upstreams(A), SECOND)
    index(C, upstreams(B), 2 * SECOND)

    views = View(as_of=999), View(as_of=1000), View(as_of=2000), View()
    assert [reached(work.lineage.hop([C], Direction.UPSTREAM, it)) for it in views] == [[], [A], [B], [B]]
    assert [step[:2] for step in work.lineage.hop([A, B], DOWN, View())] == [(1, C)]
    assert [it.relationship.since for it in work.lineage.detailed_hop([B], DOWN, View())] == [2000]
    assert (work.lineage.is_mentioned(A), work.lineage.is_mentioned(JOB)) == (True, False)
    assert {it.urn: it.revisions for it in work.edges.find([A, C])} == {A: {}, C: {LINEAGE: 2 * SECOND}}
    assert (work.edges.scan("", 10, None), work.edges.find_strays("", 10, remove=False)) == ([C], [])


def test_of_those_who_lock_new_owners_at_once_one_finds_each_new(storage, name):
    urns = [f"{name}{number}" for number in range(50)]

    def lock(number):
        return storage.run(lambda work: work.edges.lock({urn: {LINEAGE: number} for urn in urns[number:]}))

    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lock, range(4)))
    finally:
        storage.run(lambda work: work.tx.execute("delete from asserter"))
    assert sorted(it.urn for new, _ in results for it in new) == sorted(urns)
    first = {it.urn: (it.id, {LINEAGE: number}) for number, (new, _) in enumerate(results) for it in new}
    known = [it for _, others in results for it in others]
    assert [(it.id, it.revisions) for it in known] == [first[it.urn] for it in known]
    assert len(known) == 49 + 48 + 47


def test_strays_are_listed_and_removed_a_page_at_a_time(work, index, change):
    index(B, upstreams(A))
    index(C, upstreams(A))
    change(A, SECOND, lambda owner: owner.set_deleted(True, SECOND, hard=False))
    work.tx.execute("delete from asserter")

    assert [work.edges.find_strays(after, 2, remove=False) for after in ("", B, C)] == [[A, B], [C], []]
    assert [work.edges.find_strays("", 2, remove=True) for _ in range(3)] == [[A, B], [C], []]


def test_deleted_and_forbidden_nodes_are_marked_or_left_out(work, index, change):
    index(B, upstreams(A))
    assert reached(work.lineage.hop([A], DOWN, View(patterns=(A,)))) == [HIDDEN]

    change(B, 2 * SECOND, lambda owner: owner.set_deleted(True, 2 * SECOND, hard=False))
    assert work.lineage.hop([A], DOWN, View()) == [(0, B, None, True, False)]

    change(A, 3 * SECOND, lambda owner: owner.erase("datasetKey", 3 * SECOND))
    assert work.lineage.hop([B], Direction.UPSTREAM, View()) == []
    assert work.lineage.hard_deleted([B, A], View()) == {1}
    assert work.relationships.scroll(EdgeFilter(), 10, None).relationships == []
    (referrer,) = work.relationships.referrers(A, (0, ""), 10)
    assert (referrer.urn, referrer.aspect, referrer.relationship) == (B, LINEAGE, "DownstreamOf")
    assert work.relationships.referrers(A, (referrer.owner_id, LINEAGE), 10) == []
    assert work.relationships.referrers(B, (0, ""), 10) == []


def test_the_readers_of_columns_are_found_from_their_table(work, index):
    copied = {"upstreams": [column(A)], "downstreams": [column(B)]}
    value = {"inputDatasets": [A], "outputDatasets": [B], "fineGrainedLineages": [copied]}
    index(JOB, value | {"inputDatasetFields": [column(C)]}, aspect="dataJobInputOutput")
    lineage = work.lineage

    assert column(B) in reached(lineage.column_readers([A], View(), by_entity=False))
    assert B in reached(lineage.column_readers([A], View(), by_entity=True))
    assert reached(lineage.read_columns([A, B], View())) == [column(A)]
    assert reached(lineage.column_outputs([JOB], View())) == [B]
    assert reached(lineage.other_uses([column(C)], View())) == [JOB]


def test_relationships_come_in_pages_and_in_a_scroll(work, index):
    index(B, upstreams(A))
    index(C, upstreams(A))

    [page, empty] = work.relationships.pages([A, B], Side.INCOMING, EdgeFilter(), 1, 5)
    first = work.relationships.scroll(EdgeFilter(), 1, None)
    second = work.relationships.scroll(EdgeFilter(), 1, first.scroll_id)

    assert ([it.source for it in page], empty) == ([C], [])
    assert work.relationships.totals([A, B], Side.INCOMING, EdgeFilter()) == [2, 0]
    assert ([it.source for it in first.relationships + second.relationships], second.scroll_id) == (
        [B, C],
        None,
    )
    edges, last = work.relationships.lineage_after(0, 10)
    assert (len(edges), work.relationships.lineage_after(last, 10)) == (2, ([], None))


@pytest.mark.parametrize("repeat", ["none", "by via nodes", "by aspects"])
def test_a_total_counts_a_repeated_edge_once(work, change, repeat):
    edge = Edge(B, "DownstreamOf", A, Flow.TO_SOURCE)
    stated = {
        "none": {LINEAGE: [edge]},
        "by via nodes": {LINEAGE: [replace(edge, via=f"urn:li:query:{name}") for name in "ab"]},
        "by aspects": {LINEAGE: [edge], "other": [edge]},
    }
    for aspect, edges in stated[repeat].items():
        change(B, SECOND, partial(EdgeOwner.set_edges, aspect=aspect, edges=edges, stamp=Stamp(SECOND, 1)))

    for among in (EdgeFilter(), EdgeFilter(include_soft_deleted=False)):
        assert work.relationships.totals([A], Side.INCOMING, among) == [1]
        assert len(work.relationships.pages([A], Side.INCOMING, among, 0, 5)[0]) == 1
