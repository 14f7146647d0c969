"""The queries for the edges that hold now, of any kind."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from streams.model.queries.graph import EdgeFilter, Flow, Side
from streams.model.queries.lineage import View
from streams.model.urns.columns import node_id
from streams.storage.mysql.graph.groups import FOUND, GROUPS, first_in, found, given, groups_at, in_group
from streams.storage.mysql.graph.keys import Group, Trait
from streams.storage.mysql.graph.terms import END_NAMES, TERMS, deleted_among, in_parts
from streams.storage.mysql.transaction import MysqlTx
from streams.storage.sql.graph.relationships import FAR_END, NAME, Scroll, SqlRelationships
from streams.storage.sql.graph.rows import COLUMNS, DOWNSTREAM, EDGE_COLUMNS, UPSTREAM
from streams.storage.sql.transaction import MAX_ROWS, Row

_BY_OWNER = "edge e force index (by_asserter) where e.asserter_id >= %(id)s"
_BY_VIA = "e.via is null, e.via"


class MysqlRelationships(SqlRelationships):
    tx: MysqlTx
    terms = TERMS

    def _page_rows(
        self, urns: Sequence[str], side: Side, among: EdgeFilter, start: int, count: int
    ) -> Iterable[Row]:
        (shown, parameters), end = self._shown(side, among), min(start + count, MAX_ROWS)
        edges = first_in(self.tx, self._groups_of_page(urns, side, among), shown, parameters, end)
        query = _page("ranked.place", "found.place", f"{NAME}, {FAR_END[side]}", "e.since, e.aspect")
        return self.tx.fetch(query, found(edges) | {"start": start, "limit": end}) if edges else []

    def _totals_from_indexes(self, urns: Sequence[str], among: EdgeFilter) -> dict[str, int]:
        groups = self._groups_of_page(urns, Side.INCOMING, among)
        others = {it.place for it in groups if not it.has(Trait.FROM_ENTITY)}
        totals = self._count([it for it in groups if it.place not in others], "e.asserter_id", "true", {})
        return {urn: totals[place] for place, urn in enumerate(urns) if place not in others}

    def _totals_from_rows(self, urns: Sequence[str], side: Side, among: EdgeFilter) -> list[int]:
        shown, parameters = self._shown(side, among)
        groups, other = self._groups_of_page(urns, side, among), f"unhex(sha2({FAR_END[side]}, 256))"
        totals = self._count(groups, other, f"{{end}} = g.node and {shown}", parameters)
        return [totals[place] for place in range(len(urns))]

    def _scroll_rows(self, scroll: Scroll) -> list[Row]:
        if not scroll.urns:
            return self._next_by_owner(scroll)
        among, position = scroll.among, scroll.parameters

        def start(group: Group) -> Any:
            if group.name != position["name"]:
                return ""
            if _side_of(group) is Side.INCOMING:
                return position["source"]
            return position["destination"] if group.urn == position["source"] else ""

        if among.sources or among.destinations:
            side = Side.OUTGOING if among.sources else Side.INCOMING
            groups = self._groups(_nodes(scroll.urns), side, among)
        else:
            ends = (DOWNSTREAM, among.upstream_of), (UPSTREAM, among.downstream_of)
            groups = [it for end, urns in ends for it in groups_at(self.tx, _nodes(urns), (end, True))]
        groups = [it for it in groups if _is_among(it, among) and it.name >= position["name"]]
        edges = first_in(self.tx, groups, scroll.where, position, position["limit"], start)
        query = _page("e.asserter_id", "false", scroll.order, "e.since")
        return self.tx.fetch(query, position | found(edges) | {"start": 0}) if edges else []

    def _at_either_end(self) -> str:
        selected = f"select {', '.join(EDGE_COLUMNS)} from edge e"
        return " union all ".join(f"{selected} {TERMS.at_node(end, '%(urn)s')}" for end in END_NAMES)

    def _next_by_owner(self, scroll: Scroll) -> list[Row]:
        """Sorts the edges of as few owners as fill the page. Repeats may make that more than it seemed."""
        edges = f"{_BY_OWNER} and {scroll.where}"
        last_owner = f"select e.asserter_id from {edges} order by 1 limit 1 offset %(size)s"
        firsts = f"""
            select 0, e.id from {edges} and e.asserter_id <= %(last)s
            order by {scroll.order}, e.since, {_BY_VIA} limit %(size)s
        """
        in_order = f"select e.asserter_id, {COLUMNS} from {FOUND} {TERMS.WITH_OWNER}"
        size = (limit := scroll.parameters["limit"]) + limit // 8
        while True:
            parameters = scroll.parameters | {"size": min(size, MAX_ROWS)}
            last = self.scalar(last_owner, parameters)
            chosen = self.tx.fetch(firsts, parameters | {"last": last or MAX_ROWS})
            rows: dict[Row, Row] = {}
            for row in self.tx.fetch(in_order, found(chosen)):
                owner_id, source, name, destination = row[:4]
                rows.setdefault((owner_id, name, node_id(source), node_id(destination)), row)
            if last is None or len(rows) >= limit:
                return list(rows.values())[:limit]
            size *= 4

    def _groups_of_page(self, urns: Sequence[str], side: Side, among: EdgeFilter) -> list[Group]:
        deleted = deleted_among(self.tx, nodes := TERMS.urns(urns), View())
        return self._groups([it for it in enumerate(nodes) if not deleted.get(it[1])], side, among)

    def _groups(self, nodes: Sequence[tuple[int, str]], side: Side, among: EdgeFilter) -> list[Group]:
        kinds = [(end, True) for end in END_NAMES]
        if not among.lineage_only:
            kinds.append((DOWNSTREAM if side is Side.OUTGOING else UPSTREAM, False))
        groups = groups_at(self.tx, nodes, *kinds)
        return [it for it in groups if _side_of(it) is side and _is_among(it, among)]

    def _count(
        self, groups: Sequence[Group], other: str, where: str, parameters: dict[str, Any]
    ) -> Counter[int]:
        """Counts for each node the distinct names and values of `other`. `where` has `{end}` for the node."""
        kinds = {kind: number for number, kind in enumerate(sorted({(it.place, it.name) for it in groups}))}
        places = [place for place, _ in kinds]
        # One name's groups may be at both ends, and must be counted together.
        each_end = " union all ".join(
            f"""select g.place, {other} as other from {GROUPS.replace(")s::", f"_{name})s::")}
            straight_join {in_group(end)} where {where.replace("{end}", end)}"""
            for end, name in END_NAMES.items()
        )
        query = f"select place, count(distinct other) from ({each_end}) e group by place"
        by_kind: list[list[Group]] = [[] for _ in kinds]
        for it in groups:
            by_kind[number := kinds[it.place, it.name]].append(it._replace(place=number))
        totals = Counter[int]()
        for _, some in in_parts(by_kind):
            arrays = {
                f"{array}_{name}": values
                for end, name in END_NAMES.items()
                for array, values in given([it for each in some for it in each if it.end == end]).items()
            }
            for number, total in self.tx.fetch(query, parameters | arrays):
                totals[places[number]] += total
        return totals


def _nodes(urns: Sequence[str]) -> list[tuple[int, str]]:
    return list(enumerate(set(TERMS.urns(urns))))


def _side_of(group: Group) -> Side:
    is_source = (group.end == UPSTREAM) == (group.flow == Flow.TO_DESTINATION)
    return Side.OUTGOING if is_source else Side.INCOMING


def _is_among(group: Group, among: EdgeFilter) -> bool:
    return not among.names or group.name in among.names


def _page(first: str, place: str, order: str, preferred: str) -> str:
    """Selects `first` and `COLUMNS` of one found edge at each rank of an order, from `start` to `limit`."""
    return f"""
        select {first}, {COLUMNS} from (
            select {place} as place, e.id,
                dense_rank() over (partition by {place} order by {order}) as number,
                row_number() over (
                    partition by {place}, {order} order by {preferred}, {_BY_VIA}
                ) as repetition
            from {FOUND}
        ) ranked straight_join edge e force index (primary) on e.id = ranked.id {TERMS.WITH_OWNER}
        where repetition = 1 and number > %(start)s and number <= %(limit)s order by place, number
    """
