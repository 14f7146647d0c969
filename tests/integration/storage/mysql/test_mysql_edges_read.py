"""A few edges of a wide node cost a few rows, with or without statistics."""

import pytest

from streams.model.queries.graph import Edge, EdgeFilter, Flow, Side
from streams.model.queries.lineage import First, View
from streams.projections.graph.edge_owner import Stamp
from streams.storage.ports.retention import Tombstone
from tests.support.mysql_rows import answer_and_rows
from tests.support.samples import dataset
from tests.support.stack import namespace
from tests.support.wide_nodes import (
    DOWN,
    FIRST,
    HUB,
    LAST,
    READS,
    SCROLLS,
    SINK,
    TAG,
    TOP,
    UNION,
    page,
    reached,
)

pytestmark = pytest.mark.mysql

TABLES = [dataset(f"t{number}") for number in range(13000, 10000, -1)]
EACH = (
    ("DownstreamOf", HUB, Flow.TO_SOURCE),
    ("Produces", SINK, Flow.TO_DESTINATION),
    ("TaggedWith", TAG, Flow.NONE),
)
EDGES = {urn: [Edge(urn, *it) for it in EACH] for urn in TABLES} | {
    UNION: [Edge(UNION, "DownstreamOf", urn, Flow.TO_SOURCE) for urn in TABLES],
    HUB: [Edge(HUB, "DownstreamOf", TOP, Flow.TO_SOURCE)],
}
MORE_READS = {
    "a whole hop": (lambda work: reached(work.lineage.hop([TOP], DOWN, View())), [HUB]),
    "columns": (lambda work: work.lineage.column_readers([HUB], View(), by_entity=True), []),
    "a mention": (lambda work: [work.lineage.is_mentioned(it) for it in (TAG, dataset("no"))], [True, False]),
    "an owner": (lambda work: work.edges.load([(it, None) for it in work.edges.find([LAST])]), 1),
    "by owner": (
        lambda work: [it.source for it in work.relationships.scroll(EdgeFilter(), 1, None).relationships],
        [HUB],
    ),
    "referrers": (lambda work: [it.urn for it in work.relationships.referrers(LAST, (0, ""), 5)], [UNION]),
    "recent": (lambda work: [it[1] for it in work.recent.edges_into([HUB], 0, None)], [TOP]),
    "a tombstone": (lambda work: work.tombstones.unneeded([Tombstone(1, it, 1) for it in (TOP, TAG)]), []),
    "a filtered page": (lambda work: page(work, HUB, Side.INCOMING, "DownstreamOf", "Other"), [FIRST]),
}
FEW = 300


@pytest.fixture(scope="module")
def loaded(services):
    with namespace(services, create=False) as backend:
        backend.storage.migrate()
        for table in ("edge", "deletion", "asserter"):
            backend.storage.read(
                lambda work, it=table: work.tx.execute(f"alter table {it} stats_auto_recalc = 0")
            )
        with backend.storage.unit_of_work() as work:
            owners, _ = work.edges.lock({urn: {} for urn in [*EDGES, *(f"{it}2" for it in TABLES)]})
            for owner in owners:
                owner.set_edges("aspect", EDGES.get(owner.urn, []), Stamp(1, 1))
                owner.set_deleted(owner.urn not in EDGES, 1, hard=True)
            work.edges.save(owners)
        yield backend.storage


@pytest.fixture(
    scope="module", params=["do 0", "analyze table edge, deletion, asserter"], ids=["new", "analyzed"]
)
def storage(loaded, request):
    loaded.read(lambda work: work.tx.execute(request.param))
    return loaded


@pytest.fixture
def work(storage):
    with storage.graph_snapshot() as work:
        # Otherwise the entries that the engine itself passes over are not counted.
        work.tx.execute("set optimizer_switch = 'index_condition_pushdown=off'")
        yield work


@pytest.mark.parametrize("name", READS | MORE_READS)
def test_a_small_answer_reads_few_rows(work, name):
    read, expected = (READS | MORE_READS)[name]
    answer, rows = answer_and_rows(work, read)
    assert answer == expected
    assert rows < FEW


@pytest.mark.parametrize("among", SCROLLS)
def test_a_scroll_starts_at_its_position(work, among):
    position = work.relationships.scroll(among, 2999, None).scroll_id
    [edge], rows = answer_and_rows(
        work, lambda work: work.relationships.scroll(among, 1, position).relationships
    )
    assert LAST in (edge.source, edge.destination)
    assert rows < FEW


def test_a_wide_node_among_many_starts_at_its_position(work):
    urns, later = [*TABLES[:20], HUB], First(9, dataset("t12999"))
    steps, rows = answer_and_rows(work, lambda work: work.lineage.hop(urns, DOWN, View(), later))
    assert [step[:2] for step in steps] == [*((place, UNION) for place in range(20)), (20, LAST)]
    assert rows < 5 * FEW


def test_deleting_an_entity_reads_no_other_deletions(storage):
    def delete(work):
        _, [owner] = work.edges.lock({HUB: {}})
        owner.set_deleted(True, 2, hard=False)
        work.edges.save([owner])
        work.edges.save_revisions([owner])
        return work.edges.find([HUB])[0].deleted_since

    with storage.unit_of_work(discard=True) as work:
        deleted_since, rows = answer_and_rows(work, delete)
    assert deleted_since == {False: 2}
    assert rows < FEW


def test_a_total_reads_no_deletion_for_each_edge(work):
    totals, rows = answer_and_rows(
        work, lambda work: work.relationships.totals([TAG], Side.INCOMING, EdgeFilter())
    )
    assert totals == [3000]
    assert rows < 3 * 3000 + FEW
