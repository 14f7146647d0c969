"""Reads the first edges at a node, in the order of their other ends.

An index keeps a node's edges in groups, and each group in order. The first edges of the node are among the
first of each group. Some groups have no order, and are read whole.

Inside a join, MySQL can start at a key but not after one. What starts after a key is a query of its own.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from streams.storage.mysql.dialect import respelt
from streams.storage.mysql.graph.keys import ORDERED_LENGTH, Group, node_key
from streams.storage.mysql.graph.terms import END_NAMES, in_parts, index_at
from streams.storage.mysql.transaction import MysqlTx
from streams.storage.sql.graph.rows import OTHER_END
from streams.storage.sql.transaction import Row

# Opening the tables of a union takes time in the square of their number.
_UNION_BYTES = 16 * 1024
# The table `g`, of which `given` makes the parameters.
GROUPS = """
    unnest(%(places)s::int8[], %(nodes)s::text[], %(keys)s::int8[], %(groups)s::text[])
    g (place, node, node_key, edge_group)
"""
# The edges `e` that `first_in` or `listed_in` found, and the `found.place` of each one's node.
FOUND = """
    unnest(%(places)s::int8[], %(ids)s::int8[]) found (place, id)
    straight_join edge e force index (primary) on e.id = found.id
"""


def groups_at(tx: MysqlTx, nodes: Iterable[tuple[int, str]], end: str, *, is_lineage: bool) -> list[Group]:
    """Lists the groups at one end of numbered nodes, from both sides of the index, with a probe for each."""
    column = _key(end)
    at_key = f"select edge_group from {_indexed(end)} where {column} = k.node_key"
    outermost = f"""
        select k.node_key, low.edge_group, high.edge_group from unnest(%s::int8[]) k (node_key),
        lateral ({at_key} order by {column}, edge_group limit 1) low,
        lateral ({at_key} order by {column} desc, edge_group desc limit 1) high
    """
    between = f"""
        select %(key)s, min(edge_group), max(edge_group) from {_indexed(end)}
        where {column} = %(key)s and edge_group > %(low)s and edge_group < %(high)s
    """
    keyed = [(place, urn, node_key(urn) + is_lineage) for place, urn in nodes]
    stored: dict[int, set[str]] = {key: set() for _, _, key in keyed}
    rows = tx.fetch(outermost, [list(stored)]) if stored else []
    while rows:
        for key, low, high in rows:
            stored[key] |= {low, high} - {None}
        gaps = [{"key": key, "low": low, "high": high} for key, low, high in rows if low != high]
        rows = _for_each(tx, between, gaps)
    return [Group(place, urn, end, key, it) for place, urn, key in keyed for it in stored[key]]


def first_in(
    tx: MysqlTx,
    groups: Sequence[Group],
    where: str,
    parameters: Mapping[str, Any],
    count: int,
    start: Callable[[Group], str] = lambda _: "",
) -> list[Row]:
    """Finds the edges that meet a condition, up to each group's `count`th other end from its start.

    It gives the place of the node and the id of the edge.
    """
    rows, parameters = list[Row](), {**parameters, "count": count}
    for end, some in by_end([it for it in groups if not it.order_of(start(it))]):
        firsts = _first_orders(end, "g.node_key", "g.edge_group", f"{end} = g.node and {where}")
        query = f"""
            select g.place, e.id from {GROUPS} straight_join lateral ({firsts}) firsts
            straight_join {in_group(end)} and {_order(end)} = firsts.sorted where {end} = g.node and {where}
        """
        rows += tx.fetch(query, parameters | given(some))
    for end, some in by_end([it for it in groups if it.order_of(start(it))]):
        here = f"{end} = %(node)s and {where}"
        firsts = _first_orders(end, "%(key)s", "%(group)s", f"{_order(end)} >= %(from)s and {here}")
        query = f"""
            select %(place)s, e.id from ({firsts}) firsts
            straight_join {in_group(end, "%(key)s", "%(group)s")} and {_order(end)} = firsts.sorted
            where {here}
        """
        each = (
            {
                "place": it.place,
                "node": it.urn,
                "key": it.key,
                "group": it.stored,
                "from": it.order_of(start(it)),
            }
            for it in some
        )
        rows += _for_each(tx, query, [parameters | it for it in each])
    return rows


def listed_in(
    tx: MysqlTx, groups: Sequence[Group], where: str, parameters: Mapping[str, Any], others: Sequence[str]
) -> list[Row]:
    """Finds, as `first_in` does, the edges whose other end is listed."""
    rows = list[Row]()
    for end, some in by_end(groups):
        query = f"""
            select g.place, e.id from {GROUPS} straight_join unnest(%(orders)s::text[]) listed (sorted)
            straight_join {in_group(end)} and {_order(end)} = listed.sorted
            where {end} = g.node and {OTHER_END[end]} = any(%(others)s) and {where}
        """
        for _, listed in in_parts(list(set(others))):
            orders = list({"", *(it[:ORDERED_LENGTH] for it in listed)})
            rows += tx.fetch(query, {**parameters, **given(some), "others": listed, "orders": orders})
    return rows


def in_group(end: str, key: str = "g.node_key", group: str = "g.edge_group", clause: str = "on") -> str:
    """Joins the edges `e` of a group. It compares the node's hash, and not its URN."""
    return f"{_indexed(end)} {clause} {_key(end)} = {key} and e.edge_group = {group}"


def by_end(groups: Sequence[Group]) -> Iterator[tuple[str, Sequence[Group]]]:
    """Yields groups that one statement can read, with the end at which they are."""
    for end in END_NAMES:
        yield from ((end, some) for _, some in in_parts([it for it in groups if it.end == end]))


def given(groups: Sequence[Group]) -> dict[str, Any]:
    places, nodes, _, keys, stored = zip(*groups, strict=True) if groups else [()] * 5
    return {"places": places, "nodes": nodes, "keys": keys, "groups": stored}


def found(rows: Sequence[Row]) -> dict[str, Any]:
    """Makes the parameters of `FOUND`."""
    return {"places": [place for place, _ in rows], "ids": [id for _, id in rows]}


def _indexed(end: str) -> str:
    return f"edge e {index_at(end)}"


def _key(end: str) -> str:
    return f"e.{END_NAMES[end]}_key"


def _order(end: str) -> str:
    return f"e.{END_NAMES[OTHER_END[end]]}_order"


def _first_orders(end: str, key: str, group: str, where: str) -> str:
    # Inside a join, MySQL takes the order from the index only if that is named from its first column.
    index = f"{_key(end)}, e.edge_group, {_order(end)}"
    return f"""
        select {_order(end)} as sorted from {in_group(end, key, group, "where")} and {where}
        group by {index} order by {index} limit %(count)s
    """


def _for_each(tx: MysqlTx, query: str, parameters: Sequence[Mapping[str, Any]]) -> list[Row]:
    """Runs a query with each set of parameters, many in one statement."""
    statement, rows, waiting, size = respelt(query), list[Row](), list[bytes](), 0
    for number, each in enumerate(parameters, start=1):
        waiting.append(statement.bind(each))
        size += len(waiting[-1])
        if size > _UNION_BYTES or number == len(parameters):
            tx.queue(b" union all ".join(waiting), takes_locks=False)
            rows += tx.send()
            waiting, size = [], 0
    return rows
