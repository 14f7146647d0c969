"""A few edges of a wide node cost a few rows, with or without statistics."""

import pytest

from streams.model.queries.graph import EdgeFilter, Side
from tests.support.samples import dataset
from tests.support.stack import namespace
from tests.support.wide_nodes import HUB, LAST, READS, SCROLLS, SINK, TAG, TOP, UNION

pytestmark = pytest.mark.postgres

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


@pytest.mark.parametrize("among", SCROLLS)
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
