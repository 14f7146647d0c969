"""Reads the first edges at a node, in the order of their other ends.

An index keeps a node's edges in groups, and each group in order. The first edges of the node are among the
first of each group. Some groups have no order, and are read whole.

Inside a join, MySQL can start at a key but not after one. A group that starts late may get its own query.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, starmap
from typing import Any

from streams.storage.mysql.graph.keys import ORDERED_LENGTH, Group, node_key
from streams.storage.mysql.graph.terms import END_NAMES, in_parts, index_at
from streams.storage.mysql.transaction import MysqlTx
from streams.storage.sql.graph.rows import OTHER_END
from streams.storage.sql.transaction import FEW_ROWS, Parameters, Row

# Passing over so many edges costs less than a query for their group alone.
_WIDE = 64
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


def groups_at(tx: MysqlTx, nodes: Sequence[tuple[int, str]], *kinds: tuple[str, bool]) -> list[Group]:
    """Lists the groups of numbered nodes. Each kind is an end, and whether the edges there are lineage.

    Each round probes for the first and the last of a node's groups that are yet unknown.
    """
    keyed = [
        (place, urn, end, node_key(urn) + is_lineage) for place, urn in nodes for end, is_lineage in kinds
    ]
    stored: dict[tuple[str, int], set[str]] = {(end, key): set() for _, _, end, key in keyed}
    keys = {end: [key for at, key in stored if at == end] for end in END_NAMES}
    rows = tx.fetch_together(((_outermost(end), {"end": end, "keys": it}) for end, it in keys.items() if it))
    while rows:
        for end, key, low, high in rows:
            stored[end, key] |= {low, high} - {None}
        gaps = (
            {"end": end, "key": key, "low": low, "high": high} for end, key, low, high in rows if low != high
        )
        rows = tx.fetch_together((_between(gap["end"]), gap) for gap in gaps)
    return [Group(place, urn, end, key, it) for place, urn, end, key in keyed for it in stored[end, key]]


def first_in(
    tx: MysqlTx,
    groups: Sequence[Group],
    where: str,
    parameters: Mapping[str, Any],
    count: int,
    start: Callable[[Group], str] = lambda _: "",
) -> list[Row]:
    """Finds the edges that meet a condition, up to each group's `count`th other end.

    It gives the place of the node and the id of the edge. No edge before a group's `start` may meet the
    condition.
    """
    late = [it for it in groups if it.order_of(start(it))]
    apart = set(late if len(late) <= FEW_ROWS else _wide(tx, late))
    parameters = {**parameters, "count": count}

    def joined(end: str, some: Sequence[Group]) -> tuple[str, Parameters]:
        here = f"{end} = g.node and {where}"
        query = f"""
            select g.place, e.id from {GROUPS}
            straight_join lateral ({_first_orders(end, "g.node_key", "g.edge_group", here)}) firsts
            straight_join {in_group(end)} and {_order(end)} = firsts.sorted where {here}
        """
        return query, {**parameters, **given(some)}

    def alone(it: Group) -> tuple[str, Parameters]:
        end, here = it.end, f"{it.end} = %(urn)s and {where}"
        firsts = _first_orders(end, "%(key)s", "%(stored)s", f"{_order(end)} >= %(from)s and {here}")
        query = f"""
            select %(place)s, e.id from ({firsts}) firsts
            straight_join {in_group(end, "%(key)s", "%(stored)s")} and {_order(end)} = firsts.sorted
            where {here}
        """
        return query, {**parameters, **it._asdict(), "from": it.order_of(start(it))}

    together = by_end([it for it in groups if it not in apart])
    return tx.fetch_together(chain(starmap(joined, together), map(alone, apart)))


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


def _outermost(end: str) -> str:
    at_key = f"select edge_group from {_indexed(end)} where {_key(end)} = k.node_key"
    return f"""
        select %(end)s, k.node_key, low.edge_group, high.edge_group
        from unnest(%(keys)s::int8[]) k (node_key),
        lateral ({at_key} order by {_key(end)}, edge_group limit 1) low,
        lateral ({at_key} order by {_key(end)} desc, edge_group desc limit 1) high
    """


def _between(end: str) -> str:
    return f"""
        select %(end)s, %(key)s, min(edge_group), max(edge_group) from {_indexed(end)}
        where {_key(end)} = %(key)s and edge_group > %(low)s and edge_group < %(high)s
    """


def _wide(tx: MysqlTx, groups: Sequence[Group]) -> Iterator[Group]:
    for end, some in by_end(groups):
        query = f"""
            select g.place from {GROUPS},
            lateral (select 1 from {in_group(end, clause="where")} limit 1 offset {_WIDE}) beyond
        """
        yield from (some[at] for (at,) in tx.fetch(query, given(some) | {"places": list(range(len(some)))}))
