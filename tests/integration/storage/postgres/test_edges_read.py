"""A few edges of a wide node cost a few rows, with or without statistics."""

import pytest

from streams.model.queries.graph import EdgeFilter, Side
from streams.model.queries.lineage import CutOff, Direction, First, LineageQuery, Only, View
from streams.service.lineage.walks import walk_in
from tests.support.samples import dataset
from tests.support.stack import namespace

TOP, HUB, SINK, TAG = dataset("top"), dataset("hub"), dataset("sink"), "urn:li:tag:wide"
UNION, FIRST, LAST = dataset("union"), dataset("t10001"), dataset("t13000")
DOWN, UP = Direction.DOWNSTREAM, Direction.UPSTREAM
# 3,000 tagged tables read the hub and write the sink, and the union reads them. Other tables are deleted.
ROWS = f"""
    create temporary table wide as
    select n, format('{dataset("t%s")}', n) as urn from generate_series(13000, 10001, -1) n;
    insert into asserter overriding system value
    select n, urn, '{{}}' from wide union values (1, '{HUB}', '{{}}'), (2, '{UNION}', '{{}}');
    insert into edge (asserter_id, source, name, flow, destination, since, created_on, aspect)
    select n, urn, kind.*, 1, 1, 'aspect' from wide,
        (values ('DownstreamOf', 1, '{HUB}'), ('Produces', 2, '{SINK}'), ('TaggedWith', 0, '{TAG}')) kind
    union all select 2, '{UNION}', 'DownstreamOf', 1, urn, 1, 1, 'aspect' from wide
    union all select 1, '{HUB}', 'DownstreamOf', 1, '{TOP}', 1, 1, 'aspect';
    insert into deletion select urn || n, true, 1 from wide;
"""
READ = "select sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) from pg_stat_xact_user_tables"


def reached(steps):
    return sorted(step[1] for step in steps)


def page(work, urn, side, *names):
    [found] = work.relationships.pages([urn], side, EdgeFilter(names=names), 0, 1)
    return [edge.other_end(urn) for edge in found]


def second_page(work, **among):
    first = work.relationships.scroll(EdgeFilter(**among), 1, None)
    return [
        it.source for it in work.relationships.scroll(EdgeFilter(**among), 1, first.scroll_id).relationships
    ]


SECOND = [dataset("t10002")]
READS = {
    "downstreams": (lambda work: reached(work.lineage.hop([HUB], DOWN, View(), First(1))), [FIRST]),
    "upstreams": (lambda work: reached(work.lineage.hop([SINK], UP, View(), First(1))), [FIRST]),
    "in the past": (lambda work: reached(work.lineage.hop([HUB], DOWN, View(as_of=9), First(1))), [FIRST]),
    "later": (
        lambda work: reached(work.lineage.hop([HUB], DOWN, View(), First(9, dataset("t12999")))),
        [LAST],
    ),
    "listed": (lambda work: reached(work.lineage.hop([HUB], DOWN, View(), Only((LAST, TOP)))), [LAST]),
    "cut off": (lambda work: walk_in(work, LineageQuery(TOP, DOWN, depth=1)).cut_off, CutOff.DEPTH),
    "tagged": (lambda work: page(work, TAG, Side.INCOMING), [FIRST]),
    "writers": (lambda work: page(work, SINK, Side.INCOMING), [FIRST]),
    "another name": (lambda work: page(work, HUB, Side.INCOMING, "Asserts"), []),
    "the other side": (lambda work: page(work, HUB, Side.OUTGOING), [TOP]),
    "its own": (lambda work: page(work, LAST, Side.OUTGOING, "TaggedWith"), [TAG]),
    "a wide owner's": (lambda work: page(work, UNION, Side.OUTGOING), [FIRST]),
    "none of its own": (lambda work: page(work, UNION, Side.OUTGOING, "TaggedWith"), []),
    "its total": (lambda work: work.relationships.totals([HUB], Side.OUTGOING, EdgeFilter()), [1]),
    "scroll": (lambda work: second_page(work, destinations=(TAG,)), SECOND),
    "lineage scroll": (lambda work: second_page(work, downstream_of=(HUB,), upstream_of=(HUB,)), [FIRST]),
}


@pytest.fixture(scope="module", params=["select", "analyze"])
def storage(services, request):
    with namespace(services, create=False) as backend:
        backend.storage.migrate()
        backend.storage.database.run(lambda tx: tx.execute(ROWS + request.param))
        yield backend.storage


@pytest.mark.parametrize("name", READS)
def test_a_small_answer_reads_few_rows(storage, name):
    read, expected = READS[name]
    with storage.graph_snapshot() as work:
        before = work.scalar(READ)
        assert read(work) == expected
        assert work.scalar(READ) - before < 50


@pytest.mark.parametrize(
    "among",
    [EdgeFilter(sources=(UNION,)), EdgeFilter(upstream_of=(UNION,)), EdgeFilter(destinations=(TAG,))],
)
def test_a_scroll_starts_at_its_position(storage, among):
    with storage.graph_snapshot() as work:
        position = work.relationships.scroll(among, 2999, None).scroll_id
        before = work.scalar(READ)
        [edge] = work.relationships.scroll(among, 1, position).relationships
        assert LAST in (edge.source, edge.destination)
        assert work.scalar(READ) - before < 50


def test_a_total_is_counted_from_the_indexes_alone(storage):
    with storage.database.session() as connection:
        connection.autocommit = True
        connection.execute("vacuum edge")
    with storage.graph_snapshot() as work:
        before = work.scalar(READ)
        assert work.relationships.totals([HUB, SINK, TAG, UNION], Side.INCOMING, EdgeFilter()) == [
            3000
        ] * 3 + [0]
        assert work.scalar(READ) - before < 50
