"""The queries for the edges that hold now, of any kind."""

from collections.abc import Iterable, Sequence
from typing import Any

from streams.model.queries.graph import EdgeFilter, Flow, Side
from streams.model.queries.lineage import View
from streams.storage.postgres.graph.ordered import first_at_node, groups_at_node, in_group, sort_key
from streams.storage.postgres.graph.sql import OWNER, STORED, TERMS, found_by_owner, urn_array
from streams.storage.sql.graph.relationships import FAR_END, NAME, Scroll, SqlRelationships, conditions_of
from streams.storage.sql.graph.rows import COLUMNS, DOWNSTREAM, UPSTREAM, WANTED
from streams.storage.sql.transaction import Row, look_up_named

_IS_ERASED = TERMS.is_deleted("entity_of(wanted.urn)", View(), only_hard=True)


class PostgresRelationships(SqlRelationships):
    terms = TERMS

    def _page_rows(
        self, urns: Sequence[str], side: Side, among: EdgeFilter, start: int, count: int
    ) -> Iterable[Row]:
        edges, parameters = self._shown_on_side(side, among, "%(end)s")
        order = f"{NAME}, {FAR_END[side]}"
        query = f"""
            SELECT wanted.place - 1, {COLUMNS} FROM {WANTED}, LATERAL (
                SELECT DISTINCT ON ({order}) * FROM {edges} ORDER BY {order}, e.since, e.aspect, e.via
                OFFSET %(start)s LIMIT %(count)s
            ) e, {OWNER} ORDER BY wanted.place, {order}
        """
        wanted = {"urns": urn_array(urns), "start": start, "count": count, "end": start + count}
        return look_up_named(self.tx, query, parameters | wanted)

    def _totals_from_indexes(self, urns: Sequence[str], among: EdgeFilter) -> dict[str, int]:
        ends = _ends(Side.INCOMING, _groups(among))
        groups = " UNION ALL ".join(
            f"SELECT {place} AS place, * FROM ({groups_at_node(end, only_lineage=only, groups=those)}) g"
            for place, (end, only, those) in enumerate(ends)
        )
        in_groups = [
            f"FROM edge e WHERE g.place = {place} AND {in_group(end)}"
            for place, (end, _, _) in enumerate(ends)
        ]
        entries = " + ".join(f"(SELECT count(*) {each})" for each in in_groups)
        owners = " UNION ALL ".join(f"(SELECT e.asserter_id {each} OFFSET 0)" for each in in_groups)
        # An owner can repeat an edge in another group, through another via node, or in another spelling.
        query = f"""
            SELECT (
                WITH g AS ({groups}), kind AS (
                    SELECT name, count(*) > 1 OR bool_or(via IS NOT NULL OR is_unordered(destination, via))
                        AS may_repeat
                    FROM g GROUP BY name
                )
                SELECT CASE WHEN {_IS_ERASED} THEN 0
                    WHEN NOT EXISTS (SELECT FROM g WHERE NOT is_from_entity) THEN (
                        SELECT coalesce(sum(CASE WHEN may_repeat THEN (
                            SELECT count(DISTINCT asserter_id) FROM g, LATERAL ({owners}) e
                            WHERE g.name = kind.name
                        ) ELSE (SELECT {entries} FROM g WHERE g.name = kind.name) END), 0)::bigint FROM kind
                    ) END
            ) FROM {WANTED} ORDER BY wanted.place
        """
        rows = look_up_named(self.tx, query, conditions_of(TERMS, among)[1] | {"urns": urn_array(urns)})
        return {urn: total for urn, (total,) in zip(urns, rows, strict=True) if total is not None}

    def _totals_from_rows(self, urns: Sequence[str], side: Side, among: EdgeFilter) -> list[int]:
        edges, parameters = self._shown_on_side(side, among, None)
        query = f"""
            SELECT (SELECT count(*) FROM (SELECT DISTINCT {NAME}, {FAR_END[side]} FROM {edges}) once)
            FROM {WANTED} ORDER BY wanted.place
        """
        return [total for (total,) in self.tx.execute(query, parameters | {"urns": urn_array(urns)})]

    def _scroll_rows(self, scroll: Scroll) -> list[Row]:
        edges = (
            _next_at_nodes(scroll.among, scroll.where)
            if scroll.urns
            else f"edge e, {OWNER} WHERE e.asserter_id >= %(id)s AND {scroll.where}"
        )
        query = f"""
            SELECT DISTINCT ON ({scroll.order}) e.asserter_id, {COLUMNS} FROM {edges}
            ORDER BY {scroll.order}, e.since, e.via LIMIT %(limit)s
        """
        return self.tx.execute(query, scroll.parameters | {"urns": urn_array(scroll.urns)}).fetchall()

    def _at_either_end(self) -> str:
        either = " UNION ALL ".join(_on_side(side) for side in Side)
        return f"SELECT e.* FROM (SELECT %(urn)s::text AS urn) wanted, LATERAL ({either}) e"

    def _shown_on_side(self, side: Side, among: EdgeFilter, count: str | None) -> tuple[str, dict[str, Any]]:
        """What follows FROM, for the edges of a page or of its total, and the parameters."""
        shown, parameters = self._shown(side, among)
        return f"({_on_side(side, _groups(among), shown, count=count)}) e WHERE NOT {_IS_ERASED}", parameters


def _ends(side: Side, groups: str) -> list[tuple[str, bool, str]]:
    """Says where a side's edges are indexed: at which end, whether only as lineage, and in which groups."""
    usual, reversed_ = (DOWNSTREAM, UPSTREAM) if side is Side.OUTGOING else (UPSTREAM, DOWNSTREAM)
    return [
        (usual, False, f"g.flow < {Flow.TO_DESTINATION:d} AND {groups}"),
        (reversed_, True, f"g.flow = {Flow.TO_DESTINATION:d} AND {groups}"),
    ]


def _on_side(
    side: Side, groups: str = "true", where: str = "true", keys: str = ">= ''", count: str | None = None
) -> str:
    """Selects the edges on one side of the wanted node. The other arguments are those of `first_at_node`."""
    parts = [
        first_at_node(end, only_lineage=only_lineage, groups=those, where=where, keys=keys, count=count)
        for end, only_lineage, those in _ends(side, groups)
    ]
    if side is Side.OUTGOING:
        parts.append(f"SELECT * FROM edge e WHERE {found_by_owner('wanted.urn')} AND {where}")
    return _union(parts)


def _union(parts: Sequence[str]) -> str:
    return " UNION ALL ".join(f"SELECT {STORED} FROM ({part}) e" for part in parts)


def _groups(among: EdgeFilter) -> str:
    named = "g.name = ANY (%(names)s::text[])" if among.names else "true"
    return f"{named} AND g.flow > 0" if among.lineage_only else named


def _next_at_nodes(among: EdgeFilter, where: str) -> str:
    """What follows FROM, for a scroll's next edges at the URNs that its filter names."""
    groups = f'{_groups(among)} AND g.name COLLATE "C" >= %(name)s'

    def keys(other_end_is_source: str) -> str:
        start = f"""CASE WHEN g.name <> %(name)s THEN '' WHEN {other_end_is_source} THEN %(source)s
            WHEN wanted.urn = %(source)s THEN %(destination)s ELSE '' END"""
        return f">= {sort_key(start, 'g')}"

    if among.sources or among.destinations:
        side = Side.OUTGOING if among.sources else Side.INCOMING
        edges = _on_side(side, groups, where, keys("false" if among.sources else "true"), "%(limit)s")
    else:
        ends = (DOWNSTREAM, "below", Flow.TO_DESTINATION), (UPSTREAM, "above", Flow.TO_SOURCE)
        edges = _union(
            [
                first_at_node(
                    end,
                    only_lineage=True,
                    groups=f"{groups} AND wanted.urn = ANY (%({urns})s::text[])",
                    where=where,
                    keys=keys(f"g.flow = {incoming:d}"),
                    count="%(limit)s",
                )
                for end, urns, incoming in ends
            ]
        )
    return f"{WANTED}, LATERAL ({edges}) e, {OWNER}"
