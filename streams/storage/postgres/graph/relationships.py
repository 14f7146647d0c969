"""The queries for the edges that hold now, of any kind."""

import base64
from collections.abc import Sequence
from typing import Any

import orjson

from streams.errors import BadRequest
from streams.model.queries.graph import EdgeFilter, EdgeScroll, Flow, Relationship, Side
from streams.model.queries.lineage import View
from streams.model.text import printable
from streams.storage.ports.graph import Referrer, Relationships
from streams.storage.postgres.graph.ordered import first_at_node, groups_at_node, in_group, sort_key
from streams.storage.postgres.graph.sql import (
    COLUMNS,
    DESTINATION_AS_SENT,
    DOWNSTREAM,
    OWNER,
    SOURCE_AS_SENT,
    STORED,
    UPSTREAM,
    WANTED,
    deletion_of,
    found_by_owner,
    node_of,
    read_relationship,
    urn_array,
)
from streams.storage.postgres.transaction import PostgresRepository
from streams.storage.sql.patterns import like_patterns
from streams.storage.sql.transaction import look_up_named

_NAME, _SOURCE, _DESTINATION = (f'e.{part} COLLATE "C"' for part in ("name", "source", "destination"))
_OTHER_END = {Side.OUTGOING: _DESTINATION, Side.INCOMING: _SOURCE}
# A scroll's order, which is that of the index it reads, and the position in it that a scroll id gives.
_BY_OWNER = (
    f"e.asserter_id, {_NAME}, {_SOURCE}, {_DESTINATION}",
    "%(id)s, %(name)s, %(source)s, %(destination)s",
)
_BY_ENDS = (
    f"{_NAME}, {_SOURCE}, {_DESTINATION}, e.asserter_id",
    "%(name)s, %(source)s, %(destination)s, %(id)s",
)


class PostgresRelationships(PostgresRepository, Relationships):
    def pages(
        self, urns: Sequence[str], side: Side, among: EdgeFilter, start: int, count: int
    ) -> list[list[Relationship]]:
        edges, parameters = _shown_on_side(side, among, "%(end)s")
        order = f"{_NAME}, {_OTHER_END[side]}"
        query = f"""
            SELECT wanted.place - 1, {COLUMNS} FROM {WANTED}, LATERAL (
                SELECT DISTINCT ON ({order}) * FROM {edges} ORDER BY {order}, e.since, e.aspect, e.via
                OFFSET %(start)s LIMIT %(count)s
            ) e, {OWNER} ORDER BY wanted.place, {order}
        """
        wanted = {"urns": urn_array(urns), "start": start, "count": count, "end": start + count}
        pages: list[list[Relationship]] = [[] for _ in urns]
        for place, *row in look_up_named(self.tx, query, parameters | wanted):
            pages[place].append(read_relationship(row))
        return pages

    def totals(self, urns: Sequence[str], side: Side, among: EdgeFilter) -> list[int]:
        is_plain = side is Side.INCOMING and among == EdgeFilter(names=among.names)
        totals = self._totals_from_indexes(urns, among) if is_plain else {}
        if rest := [urn for urn in urns if urn not in totals]:
            totals.update(zip(rest, self._totals_from_rows(rest, side, among), strict=True))
        return [totals[urn] for urn in urns]

    def _totals_from_indexes(self, urns: Sequence[str], among: EdgeFilter) -> dict[str, int]:
        """Counts the incoming edges of the nodes at which all of them come from their owners."""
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
                SELECT CASE WHEN {_is_deleted("wanted.urn", only_hard=True)} THEN 0
                    WHEN NOT EXISTS (SELECT FROM g WHERE NOT is_from_entity) THEN (
                        SELECT coalesce(sum(CASE WHEN may_repeat THEN (
                            SELECT count(DISTINCT asserter_id) FROM g, LATERAL ({owners}) e
                            WHERE g.name = kind.name
                        ) ELSE (SELECT {entries} FROM g WHERE g.name = kind.name) END), 0)::bigint FROM kind
                    ) END
            ) FROM {WANTED} ORDER BY wanted.place
        """
        rows = look_up_named(self.tx, query, _conditions(among)[1] | {"urns": urn_array(urns)})
        return {urn: total for urn, (total,) in zip(urns, rows, strict=True) if total is not None}

    def _totals_from_rows(self, urns: Sequence[str], side: Side, among: EdgeFilter) -> list[int]:
        edges, parameters = _shown_on_side(side, among, None)
        query = f"""
            SELECT (SELECT count(*) FROM (SELECT DISTINCT {_NAME}, {_OTHER_END[side]} FROM {edges}) once)
            FROM {WANTED} ORDER BY wanted.place
        """
        return [total for (total,) in self.tx.execute(query, parameters | {"urns": urn_array(urns)})]

    def scroll(self, among: EdgeFilter, count: int, scroll_id: str | None) -> EdgeScroll:
        conditions, parameters = _conditions(among)
        after = dict(zip(("id", "name", "source", "destination"), _read_scroll_id(scroll_id), strict=True))
        urns = among.sources or among.destinations or (*among.upstream_of, *among.downstream_of)
        order, last_seen = _BY_ENDS if urns else _BY_OWNER
        where = f"""({order}) > ({last_seen})
            AND {conditions} AND {_is_shown("e.source", among)} AND {_is_shown("e.destination", among)}"""
        edges = (
            _next_at_nodes(among, where)
            if urns
            else f"edge e, {OWNER} WHERE e.asserter_id >= %(id)s AND {where}"
        )
        query = f"""
            SELECT DISTINCT ON ({order}) e.asserter_id, {COLUMNS} FROM {edges}
            ORDER BY {order}, e.since, e.via LIMIT %(limit)s
        """
        rows = self.tx.execute(
            query, parameters | after | {"urns": urn_array(urns), "limit": count + 1}
        ).fetchall()
        relationships = [read_relationship(row[1:]) for row in rows[:count]]
        if len(rows) <= count:
            return EdgeScroll(relationships, None)
        last = relationships[-1]
        position = orjson.dumps(
            [rows[count - 1][0], last.name, node_of(last.source), node_of(last.destination)]
        )
        return EdgeScroll(relationships, base64.urlsafe_b64encode(position).decode())

    def referrers(self, urn: str, after: tuple[int, str], limit: int) -> list[Referrer]:
        either = " UNION ALL ".join(_on_side(side) for side in Side)
        query = f"""
            SELECT e.asserter_id, a.urn, e.aspect, e.name FROM (
                SELECT asserter_id, aspect, max(name) AS name
                FROM (SELECT %(urn)s::text AS urn) wanted, LATERAL ({either}) e
                WHERE %(sent)s IN ({SOURCE_AS_SENT}, {DESTINATION_AS_SENT})
                    AND (asserter_id, aspect) > (%(id)s, %(aspect)s)
                    AND asserter_id IS DISTINCT FROM (SELECT id FROM asserter WHERE urn = %(sent)s)
                GROUP BY 1, 2 ORDER BY 1, 2 LIMIT %(limit)s
            ) e, {OWNER} ORDER BY 1, 3
        """
        wanted = {
            "urn": node_of(urn),
            "sent": printable(urn),
            "id": after[0],
            "aspect": after[1],
            "limit": limit,
        }
        return [Referrer(*row) for row in self.tx.execute(query, wanted)]

    def lineage_after(self, owner_id: int, count: int) -> tuple[list[Relationship], int | None]:
        query = "SELECT max(id) FROM (SELECT id FROM asserter WHERE id > %s ORDER BY id LIMIT %s) page"
        last = self.scalar(query, [owner_id, count])
        rows = self.tx.execute(
            f"SELECT {COLUMNS} FROM edge e, {OWNER}"
            " WHERE e.asserter_id > %s AND e.asserter_id <= %s AND e.flow > 0",
            [owner_id, last],
        )
        return [read_relationship(row) for row in rows.fetchall()], last


def _is_deleted(urn: str, *, only_hard: bool) -> str:
    # OFFSET 0 keeps it one probe, where a join could read every deletion.
    deletion = f"{deletion_of('d', urn, View())}{' AND d.hard' if only_hard else ''}"
    return f"EXISTS (SELECT FROM deletion d WHERE {deletion} OFFSET 0)"


def _is_shown(urn: str, among: EdgeFilter) -> str:
    return f"NOT {_is_deleted(urn, only_hard=among.include_soft_deleted)}"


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


def _shown_on_side(side: Side, among: EdgeFilter, count: str | None) -> tuple[str, dict[str, Any]]:
    """What follows FROM, for the edges of a page or of its total, and the parameters."""
    conditions, parameters = _conditions(among)
    other = "e.destination" if side is Side.OUTGOING else "e.source"
    edges = _on_side(side, _groups(among), f"{conditions} AND {_is_shown(other, among)}", count=count)
    return f"({edges}) e WHERE NOT {_is_deleted('wanted.urn', only_hard=True)}", parameters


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


def _conditions(among: EdgeFilter) -> tuple[str, dict[str, Any]]:
    lists = {
        "names": ("e.name", among.names),
        "sources": ("e.source", among.sources),
        "destinations": ("e.destination", among.destinations),
        "source_types": (
            "lower(split_part(e.source, ':', 3))",
            [each.lower() for each in among.source_types],
        ),
        "destination_types": (
            "lower(split_part(e.destination, ':', 3))",
            [each.lower() for each in among.destination_types],
        ),
    }
    conditions = [
        f"{column} = ANY (%({name})s::text[])" for name, (column, values) in lists.items() if values
    ]
    parameters: dict[str, Any] = {name: list(map(node_of, values)) for name, (_, values) in lists.items()}
    if among.lineage_only or among.upstream_of or among.downstream_of:
        conditions.append("e.flow > 0")
    if among.upstream_of or among.downstream_of:
        conditions.append(f"({DOWNSTREAM} = ANY (%(below)s::text[]) OR {UPSTREAM} = ANY (%(above)s::text[]))")
        parameters["below"] = list(map(node_of, among.upstream_of))
        parameters["above"] = list(map(node_of, among.downstream_of))
    if among.patterns is not None:
        conditions += [
            f"{end} LIKE ANY (%(patterns)s::text[])" for end in (SOURCE_AS_SENT, DESTINATION_AS_SENT)
        ]
        parameters["patterns"] = like_patterns(among.patterns)
    return " AND ".join(conditions) or "true", parameters


def _read_scroll_id(scroll_id: str | None) -> tuple[int, str, str, str]:
    if not scroll_id:
        return 0, "", "", ""
    try:
        id, name, source, destination = orjson.loads(base64.urlsafe_b64decode(scroll_id))
        return int(id), printable(name), printable(source), printable(destination)
    except (ValueError, TypeError, AttributeError):
        raise BadRequest("scrollId is not one that a scroll over relationships returned") from None
