"""Lineage knows a column by its identity, and shows its URN as it was sent."""

from functools import partial
from importlib import resources

import pytest

from streams.cli.output.lineage_drawing import tree
from streams.model.queries.graph import EdgeFilter, Side
from streams.model.queries.lineage import LineageQuery
from streams.model.urns.columns import node_id
from streams.model.urns.urn import column_urn
from streams.projections.search.display_names import display_name
from streams.service.indexing.verify_edges import verify_edges
from streams.service.lineage import walks
from streams.service.lineage.dangling import dangling_edges
from streams.service.lineage.relationships import relationships, scroll_edges
from tests.support.aspects import column, schema, typed
from tests.support.lineage import DOWN, UP, column_entry, column_lineage, degrees, index, moment, tables
from tests.unit.model.urns.test_identities import PATHS


def feeds(source, target):
    return target[0], "upstreamLineage", column_lineage(column_entry([source], [target]))


@pytest.mark.parametrize(("written", "read"), [(typed("double"), "amount"), ("amount", typed("double"))])
def test_a_column_that_is_spelled_in_two_ways_is_one_node(backend, written, read):
    """Case 25."""
    a, b, c = tables("abc")
    price, amount, total = column_urn(a, "price"), column_urn(b, written), column_urn(c, "total")
    index(
        backend,
        (a, "status", {"removed": False}),
        (b, "schemaMetadata", schema(column(written))),
        feeds((a, "price"), (b, written)),
        feeds((b, read), (c, "total")),
    )
    assert degrees(backend, price) == {amount: 1, total: 2}
    assert degrees(backend, amount) == {total: 1}
    assert degrees(backend, total, UP) == {column_urn(b, read): 1, price: 2}
    graph = walks.lineage_graph(backend, LineageQuery(price, DOWN))
    lines = tree(partial(display_name, backend.model), graph)
    assert [line.plain for line in lines] == [price, f"└── {amount}", f"    └── {total}"]

    page = relationships(backend, [amount], Side.INCOMING, ["DownstreamOf"])[amount]
    assert total in [edge.other_end(amount) for edge in page.relationships]
    [edge] = scroll_edges(backend, EdgeFilter(downstream_of=(amount,))).relationships
    assert (edge.upstream, edge.downstream) == (column_urn(b, read), total)
    assert not [each for each in dangling_edges(backend)[0] if each.relationship.asserted_by in (b, c)]
    assert not list(verify_edges(backend, urns=[a, b, c]))


def test_a_retype_is_no_change_of_lineage(backend):
    a, b = tables("ab")
    query = LineageQuery(column_urn(a, "price"), DOWN)
    index(backend, feeds((a, "price"), (b, typed("int"))))
    before = moment(backend)
    index(backend, feeds((a, "price"), (b, typed("double"))))
    found = walks.diff(backend, query, before)
    assert (found.added, found.removed) == ([], [])
    assert degrees(backend, query.urn, as_of=before) == {column_urn(b, typed("int")): 1}
    assert degrees(backend, column_urn(b, typed("double")), UP, as_of=before) == {query.urn: 1}


@pytest.mark.postgres
def test_the_migration_gives_stored_edges_the_same_identities(backend):
    script = (resources.files("streams.storage.postgres") / "migrations/graph/002_columns.sql").read_text()
    [table] = tables("a")
    urns = [table, *(column_urn(table, path) for path in PATHS)]
    with backend.storage.database.transaction() as tx, tx.transaction(force_rollback=True):
        tx.execute(script[script.index("CREATE FUNCTION pg_temp") : script.index("UPDATE edge")].encode())
        migrated = tx.execute("select pg_temp.node_id(unnest(%s::text[]))", [urns]).fetchall()
    assert [urn for (urn,) in migrated] == list(map(node_id, urns))
