"""SQL that reads the first edges at a node, in the order of their other ends.

An index keeps a node's edges in groups, by name and flow, and each group in order. The first edges of the
node are among the first of each group. Some groups have no order, and are read whole.
"""

from streams.storage.postgres.graph.sql import KEY_OF, in_index_of, node_keys
from streams.storage.sql.graph.rows import OTHER_END

IS_UNORDERED = "is_unordered(e.destination, e.via)"


def sort_key(urn: str, row: str = "e") -> str:
    """The place that a URN has in the order of a row's group."""
    return f'sort_key({urn}, {row}.destination, {row}.via) COLLATE "C"'


def groups_at_node(end: str, *, only_lineage: bool, groups: str) -> str:
    """Selects the groups of the edges that have the wanted URN at one end, with one probe for each.

    `groups` is a condition on the `name` and `flow` of the group `g`.
    """
    return f"""
        WITH RECURSIVE g (key, id, name, flow, destination, via, is_from_entity) AS (
            SELECT unnest({node_keys("wanted.urn", only_lineage)}), '{-(2**63)}'::int8,
                NULL::text, NULL::int2, NULL::text, NULL::text, NULL::boolean
            UNION ALL SELECT g.key, e.* FROM g, LATERAL (
                SELECT e.group_key, e.name, e.flow, e.destination, e.via,
                    is_from_entity(e.source, e.created_on)
                FROM edge e WHERE {_at_key(end)} AND e.group_key > g.id ORDER BY 1 LIMIT 1
            ) e
        ) SELECT * FROM g WHERE g.name IS NOT NULL AND {groups}
    """


def in_group(end: str) -> str:
    """The condition that an edge is in the group `g`. It compares the node's hash, and not its URN."""
    return f"{_at_key(end)} AND e.group_key = g.id"


def first_at_node(
    end: str,
    *,
    only_lineage: bool,
    groups: str = "true",
    where: str = "true",
    keys: str = ">= ''",
    count: str | None = None,
) -> str:
    """Selects the edges that have the wanted URN at one end, up to the `count`th other end of each group.

    `where` is a condition on the edge `e`, and `keys` compares its `sort_key`.
    """
    key = sort_key(OTHER_END[end])
    edges = f"edge e WHERE {in_group(end)} AND {key} {keys} AND {end} = wanted.urn AND {where}"
    return f"""
        SELECT e.* FROM ({groups_at_node(end, only_lineage=only_lineage, groups=groups)}) g,
        LATERAL ({first_of(edges, f"ORDER BY {key}", count)} OFFSET 0) e
    """


def first_of(edges: str, window: str, count: str | None) -> str:
    """Selects the rows of `edges` that have one of the first `count` values in a window's order."""
    if count is None:
        return f"SELECT e.* FROM {edges}"
    # PostgreSQL stops reading at the first row whose rank is too high.
    return (
        f"SELECT * FROM (SELECT e.*, dense_rank() OVER ({window}) FROM {edges}) e WHERE dense_rank <= {count}"
    )


def _at_key(end: str) -> str:
    return f"{KEY_OF[end]} = g.key AND {in_index_of(end)}"
