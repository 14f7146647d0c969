"""The queries for the edges that hold now, of any kind."""

import base64
from collections.abc import Sequence
from typing import Any

import orjson

from streams.errors import BadRequest
from streams.model.queries.graph import EdgeFilter, EdgeScroll, Flow, Relationship, RelationshipPage, Side
from streams.model.queries.lineage import View
from streams.model.text import printable
from streams.storage.ports.graph import Referrer, Relationships
from streams.storage.postgres.database import Repository
from streams.storage.postgres.graph.sql import (
    COLUMNS,
    DESTINATION_AS_SENT,
    DOWNSTREAM,
    OWNER,
    SOURCE_AS_SENT,
    UPSTREAM,
    WANTED,
    at_node,
    deletion_of,
    node_of,
    read_relationship,
    urn_array,
)
from streams.storage.postgres.patterns import like_patterns

_SCROLL_ORDER = 'e.asserter_id, e.name COLLATE "C", e.source COLLATE "C", e.destination COLLATE "C"'


class PostgresRelationships(Repository, Relationships):
    def pages(
        self, urns: Sequence[str], side: Side, among: EdgeFilter, start: int, count: int
    ) -> list[RelationshipPage]:
        conditions, parameters = _conditions(among)
        other = "destination" if side is Side.OUTGOING else "source"
        query = f"""
            SELECT wanted.place, e.total, e.rank, {COLUMNS} FROM {WANTED}, LATERAL (
                SELECT *, count(*) OVER () AS total, row_number() OVER (ORDER BY name, {other}) AS rank FROM (
                    SELECT DISTINCT ON (e.name, e.{other}) e.* FROM ({_on_side(side, "wanted.urn")}) e
                    WHERE {conditions} AND ({_is_shown(f"e.{other}", among)})
                        AND NOT {_is_erased("wanted.urn")}
                    ORDER BY e.name, e.{other}, e.since, e.aspect
                ) once
            ) e, {OWNER}
            -- The first row comes whatever the page, to carry the total.
            WHERE e.rank = 1 OR e.rank BETWEEN %(first)s AND %(last)s ORDER BY wanted.place, e.rank
        """
        rows = self.tx.execute(
            query, parameters | {"urns": urn_array(urns), "first": start + 1, "last": start + count}
        )
        found: dict[int, RelationshipPage] = {}
        for place, total, rank, *row in rows.fetchall():
            page = found.setdefault(place, RelationshipPage(total, []))
            if start < rank <= start + count:
                page.relationships.append(read_relationship(row))
        return [found.get(place, RelationshipPage(0, [])) for place in range(1, len(urns) + 1)]

    def scroll(self, among: EdgeFilter, count: int, scroll_id: str | None) -> EdgeScroll:
        conditions, parameters = _conditions(among)
        after = dict(zip(("id", "name", "source", "destination"), _read_scroll_id(scroll_id), strict=True))
        edges, urns = _candidates(among)
        query = f"""
            SELECT DISTINCT ON ({_SCROLL_ORDER}) e.asserter_id, {COLUMNS} FROM {edges} e, {OWNER}
            WHERE e.asserter_id >= %(id)s
                AND ({_SCROLL_ORDER}) > (%(id)s, %(name)s, %(source)s, %(destination)s)
                AND {conditions} AND {_is_shown("e.source", among)} AND {_is_shown("e.destination", among)}
            ORDER BY {_SCROLL_ORDER}, e.since, e.via LIMIT %(limit)s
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
        either = " UNION ALL ".join(_on_side(side, "%(urn)s::text") for side in Side)
        query = f"""
            SELECT e.asserter_id, a.urn, e.aspect, e.name FROM (
                SELECT asserter_id, aspect, max(name) AS name FROM ({either}) e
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


def _is_erased(urn: str) -> str:
    return f"EXISTS (SELECT FROM deletion d WHERE {deletion_of('d', urn, View())} AND d.hard)"


def _is_shown(urn: str, among: EdgeFilter) -> str:
    if among.include_soft_deleted:
        return f"NOT {_is_erased(urn)}"
    return f"NOT EXISTS (SELECT FROM deletion d WHERE {deletion_of('d', urn, View())})"


def _on_side(side: Side, urn: str) -> str:
    usual, reversed_ = (DOWNSTREAM, UPSTREAM) if side is Side.OUTGOING else (UPSTREAM, DOWNSTREAM)
    return f"""(
        SELECT * FROM edge e WHERE {at_node(usual, urn)} AND e.flow < {Flow.TO_DESTINATION:d}
        UNION ALL SELECT * FROM edge e WHERE {at_node(reversed_, urn, only_lineage=True)}
            AND e.flow = {Flow.TO_DESTINATION:d}
    )"""


def _candidates(among: EdgeFilter) -> tuple[str, Sequence[str]]:
    """The edges that an index finds for the filter, and the URNs to look up there."""
    if among.sources or among.destinations:
        side = Side.OUTGOING if among.sources else Side.INCOMING
        found, urns = _on_side(side, "wanted.urn"), among.sources or among.destinations
    elif urns := (*among.upstream_of, *among.downstream_of):
        found = f"({' UNION ALL '.join(_on_side(side, 'wanted.urn') for side in Side)})"
    else:
        return "edge", ()
    return f"(SELECT found.* FROM {WANTED}, LATERAL {found} found OFFSET 0)", urns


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
